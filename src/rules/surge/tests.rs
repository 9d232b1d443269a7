//! The real `admit` and `reconcile`, against a model of a Deployment's controllers, in every order that a seed gives.

use crate::model::surge::{REQUESTED, STARTED, SURGE};
use crate::model::{SECOND, Time};
use crate::testing::{self, NOW, budget, call, eviction, object, owned_by, reference, with_ready, workload};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy)]
enum Move {
    /// A drain tries to evict the pod at this position.
    Evict(usize),
    /// The controller plans from a view that is this many moves old, and makes that many of its writes before it dies.
    Reconcile(usize, usize),
    RunReplicaSets,
    TurnReady(usize),
    Wait(i64),
    Scale(i64),
    /// With whether the new pods can start.
    Roll(bool),
    Uninstall,
    DeleteWorkload,
}

struct World {
    now: Time,
    version: u64,
    deployment: Option<Value>,
    /// The newest is last.
    sets: Vec<Value>,
    pods: Vec<Value>,
    budget: Value,
    is_installed: bool,
    can_start: Vec<bool>,
    views: Vec<Value>,
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

fn is_owned_by(pod: &Value, owner: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
}

fn replicas(workload: &Value) -> i64 {
    workload["spec"]["replicas"].as_i64().unwrap()
}

impl World {
    fn new(scale: i64, max_surge: i64, is_pdb: bool, limit: usize) -> Self {
        let mut deployment = workload("Deployment", "web", scale);
        deployment["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": max_surge}});
        let mut spec = [json!({"minAvailable": scale}), json!({"minAvailable": "100%"}), json!({"maxUnavailable": 0})]
            [limit]
            .clone();
        let mut guard = if is_pdb {
            spec["selector"] = deployment["spec"]["selector"].clone();
            object("policy/v1", "PodDisruptionBudget", "web", spec)
        } else {
            spec["targetRef"] = reference(&deployment);
            budget("web", spec)
        };
        guard["metadata"]["annotations"] = json!({SURGE: "true"});
        let sets = vec![owned_by(template_of("web-0", scale), &deployment)];
        let (now, pods, views) = (Time::parse(NOW).unwrap(), Vec::new(), Vec::new());
        let deployment = Some(deployment);
        let mut world = Self {
            now,
            version: 1,
            deployment,
            sets,
            pods,
            budget: guard,
            is_installed: true,
            can_start: vec![true],
            views,
        };
        world.run_replica_sets();
        (0..scale as usize).for_each(|index| world.turn_ready(index));
        world
    }

    fn context(&self) -> Value {
        let owners = Vec::from_iter(self.deployment.iter().chain(&self.sets));
        json!({"now": self.now, "pods": self.pods, "owners": owners, "budgets": [self.budget], "spreads": []})
    }

    fn ready(&self) -> i64 {
        self.pods.iter().filter(|pod| is_ready(pod)).count() as i64
    }

    fn with_annotation(&self, key: &str) -> usize {
        self.pods.iter().filter(|pod| !pod["metadata"]["annotations"][key].is_null()).count()
    }

    fn touch(&mut self, index: usize) -> &mut Value {
        self.version += 1;
        self.pods[index]["metadata"]["resourceVersion"] = self.version.to_string().into();
        &mut self.pods[index]
    }

    fn turn_ready(&mut self, index: usize) {
        let can_start = |pod: &Value| {
            self.can_start[pod["metadata"]["labels"]["revision"].as_str().unwrap().parse::<usize>().unwrap()]
        };
        if self.pods.get(index).is_some_and(can_start) {
            let pod = self.touch(index);
            *pod = with_ready(pod.clone(), true);
        }
    }

    /// The Deployment rolls with one extra pod and none unavailable, and counts only its ReplicaSets' pods.
    fn run_replica_sets(&mut self) {
        let Some(wanted) = self.deployment.as_ref().map(replicas) else { return };
        let is_counted = |pod: &&Value| is_ready(pod) && self.sets.iter().any(|set| is_owned_by(pod, set));
        let mut spare = self.pods.iter().filter(is_counted).count() as i64 - wanted;
        let (newest, older) = self.sets.split_last_mut().unwrap();
        for set in older.iter_mut() {
            let ready = self.pods.iter().filter(|pod| is_owned_by(pod, set) && is_ready(pod)).count() as i64;
            let fewer = if ready >= replicas(set) || spare >= 0 { spare.clamp(0, ready) } else { 0 };
            let keeps = if spare >= 0 { ready.min(replicas(set)) - fewer } else { replicas(set) };
            set["spec"]["replicas"] = keeps.clamp(0, wanted).into();
            spare -= fewer;
        }
        newest["spec"]["replicas"] = (wanted + 1 - older.iter().map(replicas).sum::<i64>()).clamp(0, wanted).into();
        for (revision, set) in self.sets.clone().iter().enumerate() {
            let mut own: Vec<Value> = self.pods.iter().filter(|pod| is_owned_by(pod, set)).cloned().collect();
            own.sort_by_key(|pod| !is_ready(pod));
            for surplus in own.iter().skip(replicas(set) as usize) {
                self.pods.retain(|pod| pod != surplus);
            }
            for _ in own.len() as i64..replicas(set) {
                self.version += 1;
                let mut pod = with_ready(testing::pod(&format!("web-{}", self.version), set), false);
                pod["metadata"]["labels"]["revision"] = revision.to_string().into();
                self.pods.push(pod);
            }
        }
    }

    /// Admission and the API server both see the pods as they are.
    fn evict(&mut self, pod: &str) {
        let Some(index) = self.pods.iter().position(|one| name(one) == pod) else { return };
        let decision = call("admit", &json!({"request": eviction(pod), "context": self.context()}))["ok"].take();
        let status = call("reconcile", &json!({"context": self.context()}))["ok"]["budgets"][0]["status"].take();
        if decision["allowed"] == false {
            let effects = decision["effects"].as_array().unwrap();
            effects
                .iter()
                .filter(|_| self.is_installed)
                .cloned()
                .collect::<Vec<_>>()
                .iter()
                .for_each(|effect| self.commit(effect));
        } else if status["disruptionsAllowed"] != 0 || !is_ready(&self.pods[index]) {
            self.pods.remove(index);
        }
    }

    fn commit(&mut self, effect: &Value) {
        let target = &effect["target"];
        let Some(index) = self.pods.iter().position(|pod| pod["metadata"]["uid"] == target["uid"]) else { return };
        let is_current = self.pods[index]["metadata"]["resourceVersion"] == target["resourceVersion"];
        match effect["action"].as_str().unwrap() {
            "evict" => self.evict(target["name"].as_str().unwrap()),
            "delete" if is_current => drop(self.pods.remove(index)),
            "setController" | "delete" if !is_current => {}
            action => {
                let metadata = &mut self.touch(index)["metadata"];
                let changes =
                    json!({"annotations": effect["annotations"], "labels": effect.get("labels").unwrap_or(&json!({}))});
                json_patch::merge(metadata, &changes);
                if action == "setController" {
                    metadata["ownerReferences"] = json!([effect["to"]]);
                    metadata["ownerReferences"][0]["controller"] = true.into();
                }
            }
        }
    }

    fn reconcile(&mut self, age: usize, writes: usize) {
        if !self.is_installed || self.deployment.is_none() {
            return;
        }
        let mut view = self.views.iter().rev().take(age).next_back().cloned().unwrap_or_else(|| self.context());
        view["now"] = json!(self.now);
        let effects = call("reconcile", &json!({"context": view}))["ok"]["effects"].take();
        let on_pods: Vec<&Value> =
            effects.as_array().unwrap().iter().filter(|effect| effect["target"]["kind"] == "Pod").collect();
        on_pods.iter().take(writes).for_each(|effect| self.commit(effect));
        // Its cache takes the answers to its own writes, and a new leader lists everything again.
        if !on_pods.is_empty() {
            self.views.clear();
        }
    }

    fn play(&mut self, step: Move) {
        self.views.push(self.context());
        match (step, self.deployment.as_mut()) {
            (_, None) => {}
            (Move::Evict(index), _) => {
                self.pods.get(index).cloned().iter().for_each(|pod| self.evict(name(pod)));
            }
            (Move::Reconcile(age, writes), _) => self.reconcile(age, writes),
            (Move::RunReplicaSets, _) => self.run_replica_sets(),
            (Move::TurnReady(index), _) => self.turn_ready(index),
            (Move::Wait(seconds), _) => self.now = self.now.plus(seconds * SECOND),
            (Move::Scale(scale), Some(deployment)) => deployment["spec"]["replicas"] = scale.into(),
            (Move::Roll(can_start), Some(deployment)) if self.sets.len() == 1 => {
                self.sets.push(owned_by(template_of("web-1", 0), deployment));
                self.can_start.push(can_start);
            }
            (Move::Roll(_), _) => {}
            (Move::Uninstall, _) => {
                self.is_installed = false;
                for pod in self.pods.clone() {
                    self.commit(&json!(super::give_back(&testing::view(&pod))));
                }
            }
            (Move::DeleteWorkload, _) => {
                let owners = Vec::from_iter(self.deployment.take().into_iter().chain(self.sets.drain(..)));
                self.pods.retain(|pod| !owners.iter().any(|owner| is_owned_by(pod, owner)));
            }
        }
    }

    /// Nobody drains any more, and everything else runs to its end.
    fn settle(&mut self) {
        for _ in 0..10 {
            self.play(Move::Reconcile(0, usize::MAX));
            self.play(Move::RunReplicaSets);
            (0..self.pods.len()).for_each(|index| self.turn_ready(index));
            self.play(Move::Wait(200));
        }
    }
}

fn template_of(name: &str, replicas: i64) -> Value {
    let mut set = workload("ReplicaSet", name, replicas);
    let web = workload("Deployment", "web", replicas);
    set["spec"] = web["spec"].clone();
    set
}

fn moves() -> impl Strategy<Value = Move> {
    prop_oneof![
        12 => (0..5usize).prop_map(Move::Evict),
        14 => (0..4usize, 0..4usize).prop_map(|(age, writes)| Move::Reconcile(age, writes)),
        10 => Just(Move::RunReplicaSets),
        8 => (0..6usize).prop_map(Move::TurnReady),
        4 => prop_oneof![Just(2), Just(70), Just(700)].prop_map(Move::Wait),
        2 => (0..5i64).prop_map(Move::Scale),
        2 => any::<bool>().prop_map(Move::Roll),
        1 => prop_oneof![Just(Move::Uninstall), Just(Move::DeleteWorkload), Just(Move::Wait(1))],
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_interleaving_leaves_a_stray_pod_or_too_few(
        (scale, max_surge, is_pdb, limit) in (1..4i64, 0..3i64, any::<bool>(), 0..3usize),
        steps in prop::collection::vec(moves(), 0..50),
    ) {
        let mut world = World::new(scale, max_surge, is_pdb, limit);
        let mut least = scale;
        for step in steps {
            world.play(step);
            least = least.min(world.deployment.as_ref().map_or(0, replicas));
            prop_assert!(world.ready() >= least, "{} ready after {step:?}", world.ready());
            prop_assert!(world.with_annotation(STARTED) as i64 <= max_surge.max(1));
        }
        world.settle();
        prop_assert!(world.ready() >= least);
        // Under a rollout that cannot start, a pod may be kept as the last that is ready.
        if world.can_start.iter().all(|can_start| *can_start) {
            prop_assert_eq!(world.pods.len() as i64, world.deployment.as_ref().map_or(0, replicas));
            prop_assert_eq!(world.with_annotation(STARTED) + world.with_annotation(REQUESTED), 0);
        }
        let owners = || world.deployment.iter().chain(&world.sets);
        prop_assert!(world.pods.iter().all(|pod| owners().any(|owner| is_owned_by(pod, owner))));
    }
}

#[test]
fn one_eviction_is_enough_under_each_budget() {
    for (is_pdb, limit) in [true, false].into_iter().flat_map(|is_pdb| (0..3).map(move |limit| (is_pdb, limit))) {
        let mut world = World::new(1, 1, is_pdb, limit);
        let old = world.pods[0].clone();
        world.play(Move::Evict(0));
        world.settle();
        assert!(world.ready() == 1 && world.pods.len() == 1 && name(&world.pods[0]) != name(&old));
    }
}

#[test]
fn a_replacement_that_never_starts_leaves_the_pod_as_it_was() {
    let mut world = World::new(1, 1, false, 0);
    let old = world.pods[0].clone();
    world.can_start[0] = false;
    world.play(Move::Evict(0));
    world.settle();
    let [pod] = &world.pods[..] else { panic!("{} pods are left", world.pods.len()) };
    assert!(name(pod) == name(&old) && is_owned_by(pod, &world.sets[0]));
    assert_eq!((&pod["metadata"]["labels"], world.with_annotation(STARTED)), (&old["metadata"]["labels"], 0));
}
