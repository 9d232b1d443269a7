//! Deletions under a PodDisruptionBudget.

use super::{Disruption, admit, pdb_deletion::PROTECT};
use crate::model::{Decision, Operation, Reason, Settings};
use crate::testing::{NOW, budget, cluster, object, owned_by, pods_of, view, with_ready, workload};
use Reason::{DisruptionBudgetExhausted as Exhausted, NoBudget, OwnerScalingDown, WithinBudget};
use serde_json::{Value, json};

fn pdb(name: &str, mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "db"}});
    let mut pdb = object("policy/v1", "PodDisruptionBudget", name, spec);
    pdb["metadata"]["annotations"] = json!({PROTECT: "DELETE"});
    pdb
}

fn decide(pod: &Value, operation: Operation, slots: Value, settings: &Settings) -> Decision {
    admit(&Disruption { pod: &view(pod), operation, user: "" }, &cluster(slots), settings, true).unwrap()
}

/// Deletes the first pod.
fn delete(pods: &[Value], owners: &[&Value], budgets: &[&Value]) -> Decision {
    decide(
        &pods[0],
        Operation::Delete,
        json!({"pods": pods, "owners": owners, "budgets": budgets}),
        &Settings::default(),
    )
}

fn db() -> (Value, Vec<Value>) {
    let db = workload("StatefulSet", "db", 3);
    (db.clone(), pods_of(&db))
}

#[test]
fn the_annotation_comes_before_the_setting_and_a_bad_value_protects() {
    let (db, pods) = db();
    for (value, is_on_for_all, expected) in [
        (None, false, NoBudget),
        (None, true, Exhausted),
        (Some(" delete "), false, Exhausted),
        (Some("EVICT,DELETE"), false, Exhausted),
        (Some("EVICT"), true, NoBudget),
        (Some("EVICT,UPDATE"), false, Exhausted),
        (Some(""), false, Exhausted),
    ] {
        let mut guard = pdb("a", json!({"minAvailable": 3}));
        guard["metadata"]["annotations"] = value.map_or(json!({}), |value| json!({PROTECT: value}));
        let settings = Settings { pdbs_protect_deletions: is_on_for_all, ..Settings::default() };
        let slots = json!({"pods": pods, "owners": [db], "budgets": [guard]});
        assert_eq!(decide(&pods[0], Operation::Delete, slots.clone(), &settings).reason, expected, "{value:?}");
        assert_eq!(decide(&pods[0], Operation::Evict, slots.clone(), &settings).reason, NoBudget);
        assert_eq!(decide(&pods[0], Operation::Update, slots, &settings).reason, NoBudget);
    }
}

#[test]
fn a_reservation_changes_only_what_an_eviction_would() {
    let ((db, pods), mut guard) = (db(), pdb("a", json!({"maxUnavailable": 2})));
    guard["status"] = json!({
        "observedGeneration": 0, "disruptionsAllowed": 3, "currentHealthy": 9, "desiredHealthy": 6, "expectedPods": 9,
        "disruptedPods": {"gone": NOW, "db-1": "2026-06-01T11:58:00Z"}, "conditions": [{"type": "DisruptionAllowed"}], "new": 1,
    });
    let effects = serde_json::to_value(delete(&pods, &[&db], &[&guard]).effects).unwrap();
    let mut expected = guard["status"].clone();
    (expected["disruptionsAllowed"], expected["disruptedPods"]) = (1.into(), json!({"gone": NOW, "db-0": NOW}));
    assert_eq!((&effects[0]["status"], &effects[0]["target"]["resourceVersion"]), (&expected, &json!("1")));
}

#[test]
fn an_eviction_holds_its_slot_and_a_stored_slot_proves_nothing() {
    let ((db, pods), mut guard) = (db(), pdb("a", json!({"maxUnavailable": 1})));
    guard["status"] =
        json!({"observedGeneration": 1, "disruptionsAllowed": 1, "disruptedPods": {"db-1": "2026-06-01T11:58:30Z"}});
    assert_eq!(delete(&pods, &[&db], &[&guard]).reason, Exhausted);
    guard["status"]["disruptedPods"] = json!({"db-0": NOW});
    assert_eq!(delete(&pods, &[&db], &[&guard]).reason, Reason::AlreadyReserved);
}

#[test]
fn a_pod_under_two_needs_a_slot_in_both() {
    let ((db, pods), loose) = (db(), pdb("a", json!({"minAvailable": 1})));
    assert_eq!(delete(&pods, &[&db], &[&loose, &pdb("b", json!({"minAvailable": 2}))]).effects.len(), 2);
    let refused = delete(&pods, &[&db], &[&loose, &pdb("b", json!({"minAvailable": 3}))]);
    assert_eq!((refused.reason, refused.effects.len()), (Exhausted, 0));
}

#[test]
fn beside_kruise_only_the_pod_disruption_budget_has_a_say() {
    let (db, pods) = db();
    let strict = budget("db", json!({"selector": db["spec"]["selector"], "maxUnavailable": 0}));
    let slots = json!({"pods": pods, "owners": [db], "budgets": [strict, pdb("db", json!({"maxUnavailable": 1}))]});
    let alone = Settings { applies_pdbs_alone: true, ..Settings::default() };
    assert_eq!(decide(&pods[0], Operation::Delete, slots.clone(), &alone).reason, WithinBudget);
    assert_eq!(decide(&pods[0], Operation::Delete, slots, &Settings::default()).reason, Reason::BudgetExhausted);
}

#[test]
fn an_owner_may_scale_down_recreate_or_be_deleted() {
    let ((mut db, pods), guard) = (db(), pdb("a", json!({"minAvailable": 3})));
    let mut deleted = db.clone();
    deleted["metadata"]["deletionTimestamp"] = NOW.into();
    assert_eq!(delete(&pods, &[&deleted], &[&guard]).reason, OwnerScalingDown);
    let gone = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "namespace": "shop", "name": "db"});
    for limit in [json!({"minAvailable": 3}), json!({"maxUnavailable": 0}), json!({"minAvailable": "100%"}), json!({})]
    {
        let slots = json!({"pods": pods, "notFound": [gone], "budgets": [pdb("a", limit)]});
        assert_eq!(decide(&pods[0], Operation::Delete, slots, &Settings::default()).reason, OwnerScalingDown);
    }
    db["spec"]["replicas"] = 2.into();
    assert_eq!(delete(&pods, &[&db], &[&guard]).reason, OwnerScalingDown);
    assert_eq!(delete(&pods[1..], &[&db], &[&guard]).reason, Exhausted);

    let mut deployment = workload("Deployment", "db", 3);
    let mut old = owned_by(workload("ReplicaSet", "db", 3), &deployment);
    let pods = pods_of(&old);
    old["spec"]["replicas"] = 0.into();
    assert_eq!(delete(&pods, &[&deployment, &old], &[&guard]).reason, Exhausted);
    deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    assert_eq!(delete(&pods, &[&deployment, &old], &[&guard]).reason, OwnerScalingDown);
}

#[test]
fn an_unready_pod_is_held_only_if_the_spec_says_so() {
    let (db, pods) = db();
    let with = |policy: Value, unready: usize| {
        let pods =
            Vec::from_iter(pods.iter().enumerate().map(|(index, pod)| with_ready(pod.clone(), index >= unready)));
        delete(&pods, &[&db], &[&pdb("a", json!({"minAvailable": 2, "unhealthyPodEvictionPolicy": policy}))]).allowed
    };
    assert!(with(Value::Null, 3) && with("AlwaysAllow".into(), 3) && with("IfHealthyBudget".into(), 1));
    assert!(!with("IfHealthyBudget".into(), 2));
}

#[test]
fn the_total_is_the_controllers_scale_and_one_without_a_scale_still_rolls() {
    let guard = pdb("a", json!({"maxUnavailable": 1}));
    let operator = object("example.com/v1", "Database", "all", json!({"replicas": 9}));
    let db = owned_by(db().0, &operator);
    assert_eq!(delete(&pods_of(&db), &[&db], &[&guard]).reason, WithinBudget);

    let mut agents = workload("DaemonSet", "db", 3);
    agents["status"] = json!({"desiredNumberScheduled": 3});
    let pods = pods_of(&agents);
    assert_eq!(delete(&pods, &[&agents], &[&guard]).reason, WithinBudget);
    assert_eq!(delete(&pods[1..], &[&agents], &[&guard]).reason, Exhausted);
}

#[test]
fn a_whole_number_minimum_needs_no_owner_that_the_host_cannot_read() {
    let mut set = workload("PodSet", "db", 3);
    set["apiVersion"] = "example.com/v1".into();
    let pods = pods_of(&set);
    let unmet =
        json!({"slot": "owners", "namespace": "shop", "apiVersion": "example.com/v1", "kind": "PodSet", "name": "db"});
    for (minimum, expected) in [(2, WithinBudget), (3, Exhausted)] {
        let slots = json!({"pods": pods, "unmet": [unmet], "budgets": [pdb("a", json!({"minAvailable": minimum}))]});
        assert_eq!(decide(&pods[0], Operation::Delete, slots, &Settings::default()).reason, expected);
    }
}
