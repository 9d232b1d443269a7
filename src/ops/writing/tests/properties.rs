//! No interleaving exceeds a budget or a cap. `PROPTEST_CASES=2000` tries more of them.

use super::api_server::name_of;
use super::simulation::Simulation;
use crate::model::{Reason, Time};
use crate::rules::spread::Placement;
use crate::testing::{budget, deletion, eviction, object, pod, pods_of, reference, spread, with_ready, workload};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng, TestRunner};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Runs a simulation for each generated input, and checks that together they met each of `situations` often.
fn for_all<Input: std::fmt::Debug>(
    inputs: impl Strategy<Value = Input>,
    situations: &[&str],
    simulate: impl Fn(Input, TestRng) -> Simulation,
) {
    let cases = std::env::var("PROPTEST_CASES").map_or(24, |cases| cases.parse().unwrap());
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let totals = RefCell::new(BTreeMap::<&str, u32>::new());
    let run = TestRunner::new(config).run(&inputs.prop_perturb(|input, random| (input, random)), |(input, random)| {
        simulate(input, random)
            .counts
            .into_iter()
            .for_each(|(what, n)| *totals.borrow_mut().entry(what).or_default() += n);
        Ok(())
    });
    assert!(run.is_ok(), "{}", run.unwrap_err());
    let totals = totals.into_inner();
    assert!(situations.iter().all(|what| totals.get(what).is_some_and(|count| *count > 30)), "{totals:?}");
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

fn pods_where(simulation: &Simulation, holds: impl Fn(&Value) -> bool) -> Vec<Value> {
    simulation.api.objects("Pod").into_iter().filter(holds).collect()
}

/// Asks to evict, delete or update the pod. Once allowed, it is down until an unready successor has started.
fn disrupt(
    simulation: &mut Simulation,
    pod: Value,
    may_update: bool,
    before: impl FnOnce(&mut Simulation, Reason) + 'static,
) {
    let mut successor = with_ready(pod.clone(), false);
    let request = match simulation.between(0, if may_update { 2 } else { 1 }) {
        0 => eviction(name_of(&pod)),
        1 => deletion(&pod),
        _ => {
            let mut update = deletion(&pod);
            (update["operation"], update["object"]) = ("UPDATE".into(), pod.clone());
            update["object"]["spec"]["containers"][0]["image"] = format!("app:{}", simulation.serial()).into();
            update
        }
    };
    if request["operation"] != "UPDATE" {
        successor["metadata"]["name"] = format!("next-{}", simulation.serial()).into();
    }
    simulation.admit(request, move |simulation, decision| {
        if simulation.api.get("Pod", name_of(&pod)) != Some(&pod) {
            return;
        }
        before(simulation, decision.reason);
        simulation.count("disruptions");
        if name_of(&successor) != name_of(&pod) {
            simulation.api.delete(&pod);
        }
        simulation.api.put(successor.clone());
        simulation.after(5000, 30_000, move |simulation| drop(simulation.api.put(with_ready(successor, true))));
    });
}

fn web_under(replicas: i64, limits: &[usize]) -> Vec<Value> {
    let web = workload("ReplicaSet", "web", replicas);
    let budgets = limits.iter().enumerate().map(|(index, limit)| match index {
        0 => budget("by-target", json!({"targetRef": reference(&web), "maxUnavailable": limit})),
        _ => budget("by-selector", json!({"selector": web["spec"]["selector"], "maxUnavailable": limit})),
    });
    budgets.chain(pods_of(&web)).chain([web.clone()]).collect()
}

#[test]
fn no_interleaving_exceeds_a_budget() {
    let inputs = (3..=9_i64, prop::collection::vec(1..=3_usize, 1..=2));
    for_all(inputs, &["disruptions", "conflicts", "at the limit"], |(replicas, limits), random| {
        let mut simulation = Simulation::new(random, web_under(replicas, &limits));
        // No pod turns ready during its own disruption, so requests are made for ready pods.
        simulation.every(0, 700, |simulation| {
            simulation
                .pick(pods_where(simulation, is_ready))
                .into_iter()
                .for_each(|pod| disrupt(simulation, pod, true, |_, _| ()));
        });
        simulation.run(120, |simulation| {
            let (down, limit) = (pods_where(simulation, |pod| !is_ready(pod)).len(), *limits.iter().min().unwrap());
            assert!(down <= limit, "{down} pods are down");
            if down == limit {
                simulation.count("at the limit");
            }
        });
        simulation
    });
}

/// Kubernetes' controller for the PodDisruptionBudget `web`. It counts the pods as they were a while ago.
fn sync_pdb(simulation: &mut Simulation, pods: &[Value], replicas: i64, limit: i64) {
    let mut pdb = simulation.api.get("PodDisruptionBudget", "web").unwrap().clone();
    let mut reserved = pdb["status"]["disruptedPods"].as_object().cloned().unwrap_or_default();
    let is_young = |since: &Value| simulation.now < Time::parse(since.as_str().unwrap()).unwrap().0 + 120_000;
    reserved.retain(|name, since| is_young(since) && pods.iter().any(|pod| name_of(pod) == name));
    let healthy = pods.iter().filter(|pod| is_ready(pod) && !reserved.contains_key(name_of(pod))).count() as i64;
    let status = json!({"disruptedPods": reserved, "disruptionsAllowed": (healthy - (replicas - limit)).max(0)});
    if pdb["status"] != status {
        pdb["status"] = status;
        simulation.api.put(pdb);
    }
}

/// The API server's part of an eviction. False if it refuses.
fn spend_pdb(simulation: &mut Simulation, pod: &Value) -> bool {
    let mut pdb = simulation.api.get("PodDisruptionBudget", "web").unwrap().clone();
    let Some(slots) = pdb["status"]["disruptionsAllowed"].as_i64().filter(|slots| *slots > 0) else { return false };
    pdb["status"]["disruptionsAllowed"] = (slots - 1).into();
    pdb["status"]["disruptedPods"][name_of(pod)] = Time(simulation.now).floor().to_string().into();
    simulation.api.put(pdb);
    true
}

#[test]
fn no_mix_of_deletions_and_evictions_exceeds_a_pod_disruption_budget() {
    let situations = ["deletions", "evictions", "conflicts", "at the limit"];
    for_all((4..=9_i64, 1..=3_i64), &situations, |(replicas, limit), random| {
        let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": limit});
        let mut pdb = object("policy/v1", "PodDisruptionBudget", "web", spec);
        pdb["metadata"]["annotations"] = json!({"podballast.dev/protect": "DELETE"});
        let mut simulation = Simulation::new(random, [web_under(replicas, &[]), vec![pdb]].concat());
        let (seen, old) =
            (Rc::new(RefCell::new(simulation.api.objects("Pod"))), Rc::new(RefCell::new(BTreeSet::new())));
        let (watched, known) = (seen.clone(), old.clone());
        simulation.every(0, 3000, move |simulation| {
            *watched.borrow_mut() = simulation.api.objects("Pod");
            known.borrow_mut().extend(watched.borrow().iter().map(|pod| name_of(pod).to_owned()));
        });
        simulation.every(0, 700, move |simulation| sync_pdb(simulation, &seen.borrow(), replicas, limit));
        simulation.every(0, 900, move |simulation| {
            let pods = pods_where(simulation, |pod| is_ready(pod) && old.borrow().contains(name_of(pod)));
            let Some(pod) = simulation.pick(pods) else { return };
            let replace = |simulation: &mut Simulation, pod: Value, what| {
                if simulation.api.get("Pod", name_of(&pod)).is_some() {
                    let mut successor = with_ready(pod.clone(), false);
                    successor["metadata"]["name"] = format!("next-{}", simulation.serial()).into();
                    simulation.api.delete(&pod);
                    simulation.api.put(successor.clone());
                    simulation.after(500, 6000, |simulation| drop(simulation.api.put(with_ready(successor, true))));
                    simulation.count(what);
                }
            };
            if simulation.chance(50) {
                simulation.admit(deletion(&pod), move |simulation, _| replace(simulation, pod, "deletions"));
            } else if spend_pdb(simulation, &pod) {
                simulation.after(0, 1500, move |simulation| replace(simulation, pod, "evictions"));
            }
        });
        simulation.run(150, |simulation| {
            let down = pods_where(simulation, |pod| !is_ready(pod)).len() as i64;
            assert!(down <= limit, "{down} pods are down");
            if down == limit {
                simulation.count("at the limit");
            }
        });
        simulation
    });
}

#[test]
fn a_failure_or_a_tighter_limit_counts_after_five_seconds() {
    for_all((6..=12_i64, 2..=4_usize), &["disruptions", "beside a failed pod"], |(replicas, limit), random| {
        let mut simulation = Simulation::new(random, web_under(replicas, &[limit]));
        // When each pod failed by itself, and each limit with the time until which it held.
        let failed = Rc::new(RefCell::new(BTreeMap::<String, i64>::new()));
        let limits = Rc::new(RefCell::new(vec![(limit, i64::MAX)]));
        let (failing, changing) = (failed.clone(), limits.clone());
        simulation.every(5000, 30_000, move |simulation| {
            let Some(pod) = simulation.pick(pods_where(simulation, is_ready)) else { return };
            failing.borrow_mut().insert(name_of(&pod).into(), simulation.now);
            simulation.api.put(with_ready(pod.clone(), false));
            simulation.after(25_000, 40_000, move |simulation| drop(simulation.api.put(pod)));
        });
        simulation.every(10_000, 40_000, move |simulation| {
            let (mut budget, limit) =
                (simulation.api.objects("PodUnavailableBudget").remove(0), simulation.between(1, 4));
            budget["spec"]["maxUnavailable"] = limit.into();
            budget["metadata"]["generation"] = (simulation.serial() + 1).into();
            simulation.api.put(budget);
            changing.borrow_mut().last_mut().unwrap().1 = simulation.now;
            changing.borrow_mut().push((limit as usize, i64::MAX));
        });
        simulation.every(0, 2000, move |simulation| {
            let Some(pod) = simulation.pick(pods_where(simulation, is_ready)) else { return };
            let (failed, limits) = (failed.clone(), limits.clone());
            disrupt(simulation, pod, false, move |simulation, reason| {
                let (earliest, failed_at) =
                    (simulation.now - 5000, |pod: &Value| failed.borrow().get(name_of(pod)).copied());
                let down =
                    pods_where(simulation, |pod| !is_ready(pod) && failed_at(pod).is_none_or(|at| at < earliest));
                let limit =
                    limits.borrow().iter().filter(|(_, until)| *until >= earliest).map(|(limit, _)| *limit).max();
                // A retry passes on the slot that it was given before.
                assert!(Some(down.len()) < limit || reason == Reason::AlreadyReserved, "{} pods were down", down.len());
                if down.iter().any(|pod| failed_at(pod).is_some()) {
                    simulation.count("beside a failed pod");
                }
            });
        });
        simulation.run(180, |_| ());
        simulation
    });
}

#[test]
fn no_interleaving_takes_too_many_of_a_group_or_pods_of_two_zones_or_an_unready_pod_of_an_unmet_budget() {
    let options = (prop::sample::select(&["owner", "label:app"]), prop::sample::select(&["IfBudgetMet", "Charge"]));
    let inputs = (1..=3_usize, 1..=3_usize, any::<bool>(), options);
    for_all(inputs, &["disruptions", "conflicts", "unready"], |(sets, limit, is_zoned, (per, unready)), random| {
        let selector = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
        let mut all = budget("all", json!({"selector": selector, "maxUnavailable": limit}));
        all["metadata"]["annotations"] =
            json!({"podballast.dev/budget-per": per, "podballast.dev/unready-pods": unready});
        if is_zoned {
            all["metadata"]["annotations"]["podballast.dev/one-at-a-time"] = "zone".into();
        }
        let mut objects = vec![all];
        for zone in 0..3 {
            let mut node = object("v1", "Node", &format!("node-{zone}"), json!({}));
            (node["metadata"]["labels"], node["metadata"]["namespace"]) =
                (json!({"zone": zone.to_string()}), "".into());
            objects.push(node);
        }
        // One pod too many is down for good in the last set, if there are several.
        let unmet = (sets > 1).then(|| format!("db{}", sets - 1));
        for set in (0..sets).map(|set| workload("StatefulSet", &format!("db{set}"), 6)) {
            for (index, mut pod) in pods_of(&set).into_iter().enumerate() {
                pod["spec"]["nodeName"] = format!("node-{}", index % 3).into();
                objects.push(with_ready(pod, unmet.as_deref() != Some(name_of(&set)) || index > limit));
            }
            objects.push(set);
        }
        let mut simulation = Simulation::new(random, objects);
        let cut_off = pods_where(&simulation, |pod| !is_ready(pod));
        simulation.every(0, 700, move |simulation| {
            let Some(pod) = simulation.pick(pods_where(simulation, |pod| is_ready(pod) || cut_off.contains(pod)))
            else {
                return;
            };
            let was_ready = is_ready(&pod);
            if !was_ready {
                simulation.count("unready");
            }
            disrupt(simulation, pod, false, move |_, _| assert!(was_ready, "an unready pod went"));
        });
        simulation.run(60, |simulation| {
            for app in (0..sets).map(|set| format!("db{set}")).filter(|app| Some(app) != unmet.as_ref()) {
                let down =
                    pods_where(simulation, |pod| !is_ready(pod) && pod["metadata"]["labels"]["app"] == app.as_str());
                assert!(down.len() <= limit, "{} pods of {app} are down", down.len());
                let zones: BTreeSet<_> = down.iter().map(|pod| pod["spec"]["nodeName"].as_str()).collect();
                assert!(!is_zoned || zones.len() <= 1, "two zones of {app} are down");
            }
        });
        simulation
    });
}

#[test]
fn no_interleaving_overfills_a_subset() {
    for_all([1..=3_usize, 1..=3], &["conflicts", "at the cap"], |[a, b], random| {
        let web = workload("ReplicaSet", "web", 10);
        let subsets = json!([{"name": "a", "maxReplicas": a}, {"name": "b", "maxReplicas": b}, {"name": "c"}]);
        let zones = spread("zones", json!({"targetRef": reference(&web), "subsets": subsets}));
        let mut simulation = Simulation::new(random, vec![web.clone(), zones]);
        simulation.every(0, 1200, move |simulation| {
            if simulation.api.objects("Pod").len() <= 12 {
                create(simulation, &web);
            }
        });
        // A place is free from the moment its pod's deletion is admitted, even if something else then denies that.
        let released = Rc::new(RefCell::new(BTreeSet::new()));
        let releasing = released.clone();
        simulation.every(0, 1500, move |simulation| {
            let Some(pod) = simulation.pick(simulation.api.objects("Pod")) else { return };
            releasing.borrow_mut().insert(name_of(&pod).to_owned());
            simulation.admit(deletion(&pod), move |simulation, _| simulation.api.delete(&pod));
        });
        simulation.run(120, |simulation| {
            for ((subset, cap), revision) in
                [("a", a), ("b", b)].into_iter().flat_map(|one| [(one, "old"), (one, "new")])
            {
                let holders = pods_where(simulation, |pod| {
                    let placement = pod["metadata"]["annotations"][Placement::ANNOTATION].as_str().unwrap_or("");
                    placement.contains(&format!(r#""subset":"{subset}""#))
                        && pod["metadata"]["labels"]["pod-template-hash"] == revision
                        && !released.borrow().contains(name_of(pod))
                });
                assert!(holders.len() <= cap, "subset {subset} has {} pods of revision {revision}", holders.len());
                if holders.len() == cap {
                    simulation.count("at the cap");
                }
            }
        });
        simulation
    });
}

/// Half of the pods leave their name to the API server.
fn create(simulation: &mut Simulation, owner: &Value) {
    let name = format!("web-{}", simulation.serial());
    let mut pod = pod(if simulation.chance(50) { &name } else { "" }, owner);
    pod["metadata"]["labels"]["pod-template-hash"] = if simulation.chance(50) { "old" } else { "new" }.into();
    let request = json!({"uid": format!("create-{name}"), "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": "shop", "object": pod});
    simulation.admit(request, move |simulation, decision| {
        crate::model::patch::apply(&mut pod, &decision.patch);
        pod["metadata"]["name"] = name.into();
        simulation.api.put(pod);
    });
}
