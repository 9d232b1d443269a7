//! What the recorded cases cannot show: changes to the model, needs, and what it does not know.

use super::*;
use crate::context::Cluster;
use crate::testing::{NOW, call, object, pod, pods_of, reference, spread, workload};
use serde_json::{Value, json};

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

/// `node-N`, with two CPUs, in zone `a` or `b` by turns.
fn nodes(count: usize) -> Vec<Value> {
    let node = |index: usize| {
        let name = format!("node-{index}");
        let labels = json!({HOST: name, ZONE: if index.is_multiple_of(2) { "a" } else { "b" }});
        json!({"metadata": {"name": name, "labels": labels}, "status": {"allocatable": {"cpu": 2, "pods": 10}}})
    };
    (0..count).map(node).collect()
}

fn web(replicas: i64, spec: Value) -> Value {
    let mut set = workload("ReplicaSet", "web", replicas);
    set["spec"]["template"]["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    set
}

fn cpu(amount: &str) -> Value {
    json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": amount}}}]})
}

fn anti_affinity(term: Value) -> Value {
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn even(policy: &str) -> Value {
    json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": policy,
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]})
}

/// The set's pods, dealt out over the nodes.
fn context(set: &Value, node_count: usize) -> Value {
    let mut pods = pods_of(set);
    pods.iter_mut()
        .enumerate()
        .for_each(|(i, pod)| pod["spec"]["nodeName"] = format!("node-{}", i % node_count).into());
    json!({"now": NOW, "nodes": nodes(node_count), "pods": pods, "owners": [set], "spreads": []})
}

fn with_model(context: &Value, test: impl FnOnce(&mut Scheduler<'_>)) {
    let (text, arena) = (context.to_string(), Arena::new());
    let cluster: Cluster<'_> = crate::json::read(&text).unwrap();
    test(&mut Scheduler::new(&cluster, &arena).unwrap());
}

fn accepting(scheduler: &mut Scheduler<'_>, template: TemplateId) -> Vec<String> {
    scheduler.fit(template).unwrap().nodes.iter().map(|node| scheduler.node_name(*node).into()).collect()
}

/// Cordons `node-0`, removes its first pod, and gives that pod's replacement.
fn evict_first(scheduler: &mut Scheduler<'_>) -> Replacement {
    scheduler.cordon(NodeId::at(0));
    scheduler.remove(PodId::at(0));
    scheduler.replacement(PodId::at(0)).unwrap()
}

fn new_pod(spec: Value) -> Value {
    let mut pod = pod("new", &web(1, spec));
    pod["spec"]["nodeName"].take();
    pod
}

#[test]
fn a_cordoned_node_stays_a_domain_unless_taints_are_honoured_or_it_is_lost() {
    for (policy, expected) in [("Ignore", &[][..]), ("Honor", &["node-1"])] {
        with_model(&context(&web(4, even(policy)), 2), |scheduler| {
            let template = evict_first(scheduler).template;
            assert_eq!(accepting(scheduler, template), expected);
            scheduler.lose(NodeId::at(0));
            assert_eq!(accepting(scheduler, template), ["node-1"]);
        });
    }
}

#[test]
fn a_terminating_pod_keeps_its_room() {
    with_model(&context(&web(2, cpu("1")), 1), |scheduler| {
        scheduler.terminate(PodId::at(0));
        let template = scheduler.replacement(PodId::at(0)).unwrap().template;
        assert_eq!(scheduler.refusal(template, NodeId::at(0)).unwrap(), Some(Rule::NodeResourcesFit));
        scheduler.remove(PodId::at(0));
        assert_eq!(scheduler.refusal(template, NodeId::at(0)).unwrap(), None);
    });
}

#[test]
fn a_spare_is_a_host_of_its_own_and_goes_with_a_rollback() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST});
    with_model(&context(&web(2, anti_affinity(term)), 2), |scheduler| {
        let template = evict_first(scheduler).template;
        let before = scheduler.checkpoint();
        for _ in 0..2 {
            assert_eq!(accepting(scheduler, template), [""; 0]);
            let spare = scheduler.add_spare(NodeId::at(1));
            assert_eq!(accepting(scheduler, template), ["node-1-spare-1"]);
            scheduler.add(template, Some(spare));
            assert_eq!(scheduler.fit(template).unwrap().refused.count(Rule::InterPodAffinity), 2);
            scheduler.rollback(before);
        }
    });
}

/// A model that keeps its counts through every change must agree with one that first counts after them.
#[test]
fn kept_counts_equal_fresh_ones() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": ZONE});
    let change = |scheduler: &mut Scheduler<'_>, seed: u64, step: u64| {
        let draw = |what: &str| crate::model::hash::of(&[what, &seed.to_string(), &step.to_string()]) as usize;
        let (node, pod) = (NodeId::at(draw("node") % 4), PodId::at(draw("pod") % 6));
        match draw("change") % 7 {
            0 => scheduler.cordon(node),
            1 => scheduler.uncordon(node),
            2 => scheduler.terminate(pod),
            3 => scheduler.remove(pod),
            4 => drop(scheduler.add_spare(node)),
            5 => scheduler.lose(node),
            _ if scheduler.nodes().any(|present| present == node) => scheduler.bind(pod, node),
            _ => {}
        }
    };
    for spec in [even("Honor"), even("Ignore"), anti_affinity(term), cpu("1")] {
        let context = context(&web(6, spec), 4);
        for seed in 0..50 {
            let mut answers = Vec::new();
            for counts_first in [true, false] {
                with_model(&context, |scheduler| {
                    if counts_first {
                        let (template, start) =
                            (scheduler.replacement(PodId::at(0)).unwrap().template, scheduler.checkpoint());
                        scheduler.fit(template).unwrap();
                        scheduler.add(template, Some(NodeId::at(1)));
                        (100..110).for_each(|step| change(scheduler, seed, step));
                        scheduler.rollback(start);
                    }
                    (0..8).for_each(|step| change(scheduler, seed, step));
                    let template = scheduler.replacement(PodId::at(0)).unwrap().template;
                    let mut nodes = accepting(scheduler, template);
                    nodes.sort();
                    answers.push((nodes, scheduler.fit(template).unwrap().refused));
                });
            }
            assert_eq!(answers[0], answers[1], "seed {seed}");
        }
    }
}

fn spread_over_zones(strategy: Value) -> Value {
    let set = web(2, cpu("100m"));
    let term = |zone| json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    let subsets = json!([
        {"name": "a", "maxReplicas": 1, "requiredNodeSelector": term("a")},
        {"name": "b", "requiredNodeSelector": term("b"), "patch": {"spec": cpu("2")}},
    ]);
    let mut context = context(&set, 2);
    context["spreads"] =
        json!([spread("web", json!({"targetRef": reference(&set), "subsets": subsets, "scheduleStrategy": strategy}))]);
    for (pod, zone) in context["pods"].as_array_mut().unwrap().iter_mut().zip(["a", "b"]) {
        let placement = json!({"name": "web", "subset": zone}).to_string();
        pod["metadata"]["annotations"] = json!({"apps.kruise.io/matched-workloadspread": placement});
        let required = json!({"nodeSelectorTerms": [term(zone)]});
        pod["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    }
    context["pods"][1]["spec"]["containers"] = cpu("2")["containers"].take();
    context
}

#[test]
fn a_replacement_takes_the_first_subset_with_room_without_what_its_old_one_gave_it() {
    let mut context = spread_over_zones(json!({}));
    context["nodes"][0]["status"]["allocatable"]["cpu"] = 1.into();
    with_model(&context, |scheduler| {
        scheduler.remove(PodId::at(1));
        let same = scheduler.replacement(PodId::at(1)).unwrap();
        assert_eq!((accepting(scheduler, same.template), same.fallbacks.len()), (vec!["node-1".into()], 0));
        scheduler.remove(PodId::at(0));
        let moved = scheduler.replacement(PodId::at(1)).unwrap().template;
        assert_eq!(scheduler.subset(moved), Some("subset a of WorkloadSpread shop/web"));
        assert_eq!(accepting(scheduler, moved), ["node-0"]);
        scheduler.add(moved, None);
        let next = scheduler.replacement(PodId::at(0)).unwrap().template;
        assert_eq!(scheduler.subset(next), Some("subset b of WorkloadSpread shop/web"));
    });
}

#[test]
fn an_adaptive_spread_falls_back_on_later_subsets() {
    with_model(
        &spread_over_zones(json!({"type": "Adaptive", "adaptive": {"rescheduleCriticalSeconds": 30}})),
        |scheduler| {
            scheduler.remove(PodId::at(1));
            scheduler.remove(PodId::at(0));
            let Replacement { template, fallbacks } = evict_first(scheduler);
            assert_eq!(accepting(scheduler, template), [""; 0]);
            assert_eq!(fallbacks.iter().map(|next| accepting(scheduler, *next)).collect::<Vec<_>>(), [["node-1"]]);
        },
    );
}

#[test]
fn volumes_and_namespaces_are_asked_for_only_when_they_matter() {
    let mut context = context(&web(1, json!({})), 2);
    let answer =
        |spec: &Value, context: &Value| call("fit", &json!({"pod": new_pod(spec.clone()), "context": context}));
    let selecting = |app| {
        let namespaces = json!({"matchLabels": {"team": "red"}});
        anti_affinity(
            json!({"labelSelector": {"matchLabels": {"app": app}}, "namespaceSelector": namespaces, "topologyKey": HOST}),
        )
    };
    assert_eq!(answer(&selecting("absent"), &context)["ok"]["nodes"], json!(["node-0", "node-1"]));
    assert_eq!(answer(&selecting("web"), &context)["needs"][0]["slot"], "namespaces");
    context["namespaces"] = json!([]);
    assert_eq!(answer(&selecting("web"), &context)["ok"]["unknowns"][0]["reason"], "InputIncomplete");

    let mounting = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    assert_eq!(answer(&mounting, &context)["needs"][0]["slot"], "claims");
    context["claims"] = json!([]);
    assert_eq!(answer(&mounting, &context)["ok"]["refused"], json!({"VolumeBinding": 2}));
    context["claims"] = json!([object("v1", "PersistentVolumeClaim", "data", json!({"storageClassName": "disk"}))]);
    assert_eq!(answer(&mounting, &context)["needs"][0]["slot"], "volumes");
    for (mode, nodes) in [("Immediate", 0), ("WaitForFirstConsumer", 2)] {
        context["volumes"] = json!([{"kind": "StorageClass", "metadata": {"name": "disk"}, "volumeBindingMode": mode}]);
        let fit = &answer(&mounting, &context)["ok"];
        assert_eq!(
            (fit["nodes"].as_array().unwrap().len(), &fit["unknowns"][0]["reason"]),
            (nodes, &json!("UnboundClaim"))
        );
    }
}

#[test]
fn what_is_not_modelled_is_said() {
    let context = context(&web(2, cpu("1")), 1);
    let mut urgent = cpu("1");
    urgent["priority"] = 10.into();
    for (spec, reason) in [
        (json!({"schedulerName": "volcano"}), json!("OtherScheduler")),
        (json!({"schedulingGates": [{"name": "quota"}]}), json!("SchedulingGates")),
        (json!({"resourceClaims": [{"name": "gpu"}]}), json!("ResourceClaims")),
        (json!({"volumes": [{"name": "scratch", "ephemeral": {}}]}), json!("UnboundClaim")),
        (urgent, json!("Preemption")),
        (cpu("1"), Value::Null),
    ] {
        assert_eq!(
            call("fit", &json!({"pod": new_pod(spec), "context": context}))["ok"]["unknowns"][0]["reason"],
            reason
        );
    }
}

#[test]
fn a_pod_that_is_being_shrunk_holds_what_it_has_now() {
    let mut context = context(&web(1, cpu("1")), 1);
    context["pods"][0]["status"]["containerStatuses"] =
        json!([{"name": "app", "resources": {"requests": {"cpu": "2"}}}]);
    let answer = call("fit", &json!({"pod": new_pod(cpu("1")), "context": context}));
    assert_eq!(answer["ok"]["refused"], json!({"NodeResourcesFit": 1}));
}

#[test]
fn a_bad_quantity_is_an_error_that_says_where() {
    let answer = call("fit", &json!({"pod": new_pod(cpu("lots")), "context": {"nodes": [], "pods": []}}));
    assert_eq!(answer["error"]["path"], "pod.spec.containers[0].resources.requests.cpu");
}
