//! What the controller does about the pods that admission has marked.
//!
//! A Deployment's pod is given to the Deployment itself, so its ReplicaSet makes another. Its labels stay, and with them
//! its Services and budgets. It always has a controller, so a drain accepts it, and it goes when its workload is deleted.

use super::Surgeable;
use super::eligibility::workload_of;
use crate::context::{Cluster, Lookup, NamespacePods};
use crate::json;
use crate::model::surge::{REQUESTED, STARTED, SURGE, Started};
use crate::model::{Effect, Operation, Owner, Pod, Reference, SECOND, Settings, Sort, Target, Time, WorkloadKind};
use crate::rules::budget::{self, Disruption, SPECIFIED_DELETE, pdb, unavailability};
use crate::rules::spread::Placement;
use std::collections::BTreeMap;

/// An older request was made while no controller ran. A drain that is still there asks again.
const LONGEST_REQUEST: i64 = 60 * SECOND;
/// A spread's status must show the freed place, in every replica's cache, before the replacement is placed.
const PLACE_SETTLES: i64 = SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Started,
    Finished,
    /// The pod is its controller's again.
    Undone,
    /// A request was not acted on, or a mark had lost its meaning.
    Dropped,
}

#[derive(Debug)]
pub struct Step {
    pub phase: Phase,
    pub effect: Effect,
    /// The workload, and what to tell its owner.
    pub news: Option<(Target, String)>,
}

#[derive(Debug, Default)]
pub struct Steps {
    pub steps: Vec<Step>,
    pub recheck_at: Option<Time>,
}

type Changes = BTreeMap<String, Option<String>>;

fn without(keys: &[&str]) -> Changes {
    keys.iter().map(|key| ((*key).into(), None)).collect()
}

fn is_available(pod: &Pod<'_>) -> bool {
    unavailability(pod) == Ok(None)
}

fn controller_kind(pod: &Pod<'_>) -> Option<WorkloadKind> {
    pod.metadata.controller().map(|controller| controller.workload_kind())
}

/// The record, if the pod is still as that left it.
fn in_progress(pod: &Pod<'_>) -> Option<Started> {
    pod.surge_started().filter(|_| match controller_kind(pod) {
        Some(WorkloadKind::CloneSet) => pod.label(SPECIFIED_DELETE).is_some(),
        kind => kind == Some(WorkloadKind::Deployment),
    })
}

/// The write that puts the pod back as it was. Its controller then has one pod too many, and deletes the least ready.
pub fn give_back(pod: &Pod<'_>) -> Effect {
    give_back_to(pod, None)
}

/// A ReplicaSet that was made anew under the same name has another uid than the record.
fn give_back_to(pod: &Pod<'_>, replica_set: Option<&Owner<'_>>) -> Effect {
    let (target, annotations) = (Target::pod(pod), without(&[REQUESTED, STARTED]));
    match in_progress(pod).zip(pod.metadata.controller()) {
        Some((Started { replica_set: name, uid, .. }, controller)) if !name.is_empty() => {
            let (api_version, kind) = ("apps/v1".into(), "ReplicaSet".into());
            let uid = replica_set.map_or(uid, |set| set.metadata.uid.to_string());
            let to = Target { api_version, kind, name, uid, resource_version: String::new(), ..target.clone() }.into();
            Effect::SetController {
                target,
                from: controller.uid.to_string(),
                to,
                annotations,
                labels: without(&[SURGE]),
            }
        }
        Some(_) => Effect::Annotate { target, annotations, labels: without(&[SURGE, SPECIFIED_DELETE]) },
        None => Effect::Annotate { target, annotations, labels: without(&[SURGE]) },
    }
}

impl Steps {
    /// A workload that cannot be read stops only its own pods.
    pub fn of(pods: &NamespacePods<'_>, settings: &Settings) -> Lookup<Self> {
        let (cluster, mut steps, mut workloads) = (pods.cluster, Self::default(), Vec::<&Owner<'_>>::new());
        for pod in pods.pods.iter().filter(|pod| pod.is_surging() && !pod.is_terminating()) {
            let may_surge =
                |owner: &Owner<'_>| matches!(owner.workload_kind(), WorkloadKind::Deployment | WorkloadKind::CloneSet);
            match cluster.optional(workload_of(pod, cluster))? {
                Some(Some(workload)) if may_surge(workload) && !workload.is_terminating() => {
                    workloads.extend(workloads.iter().all(|known| !std::ptr::eq(*known, workload)).then_some(workload));
                }
                // The garbage collector takes the pod of a workload that is gone.
                Some(_) if in_progress(pod).is_none() => steps.drop_marks(pod),
                _ => {}
            }
        }
        for workload in workloads {
            cluster.optional(steps.add(Surgeable::limits_of(workload), pods, settings))?;
        }
        Ok(steps)
    }

    fn drop_marks(&mut self, pod: &Pod<'_>) {
        self.steps.push(Step { phase: Phase::Dropped, effect: give_back(pod), news: None });
    }

    /// Whether `time` is still ahead. If it is, the answer changes then.
    fn awaits(&mut self, time: Time, now: Time) -> bool {
        self.recheck_at = Time::earliest(self.recheck_at, (now < time).then_some(time));
        now < time
    }

    fn add(
        &mut self,
        limits: Result<Surgeable<'_>, crate::Error>,
        pods: &NamespacePods<'_>,
        settings: &Settings,
    ) -> Lookup<()> {
        let (limits, now) = (limits?, pods.cluster.now()?);
        let members: Vec<&Pod<'_>> = pods.pods_of(limits.workload)?.iter().map(|member| member.pod).collect();
        let mut pass = Pass {
            limits,
            available: members.iter().filter(|pod| is_available(pod)).count() as i64,
            members: &members,
            pods,
            settings,
        };
        let requested_at = |pod: &Pod<'_>| pod.annotation(REQUESTED).and_then(Time::parse).unwrap_or_default();
        let mut marked: Vec<_> =
            members.iter().copied().filter(|pod| pod.is_surging() && !pod.is_terminating()).collect();
        // Those in progress come first, since they use up the room.
        marked.arrange_by(|a, b| {
            let rank =
                |pod: &Pod<'_>| in_progress(pod).map_or((true, requested_at(pod)), |started| (false, started.since));
            rank(a).cmp(&rank(b)).then(a.name().cmp(b.name()))
        });
        let mut room = limits.limit;
        for pod in marked {
            room -= 1;
            if let Some(started) = in_progress(pod) {
                let has_time = self.awaits(started.since.plus(limits.deadline), now);
                self.steps.extend(pass.follow(pod, &started, has_time)?);
            } else if room < 0 || !is_available(pod) || now > requested_at(pod).plus(LONGEST_REQUEST) {
                self.drop_marks(pod);
            } else if Placement::of(pod).is_none() || !self.awaits(requested_at(pod).plus(PLACE_SETTLES), now) {
                self.steps.extend(pass.start(pod, now)?);
            }
        }
        Ok(())
    }
}

/// One look at one workload.
struct Pass<'p, 'a> {
    limits: Surgeable<'p>,
    members: &'p [&'p Pod<'p>],
    /// Its available pods, less those that this pass evicts.
    available: i64,
    pods: &'p NamespacePods<'a>,
    settings: &'p Settings,
}

impl Pass<'_, '_> {
    fn step(&self, phase: Phase, effect: Effect, news: String) -> Option<Step> {
        Some(Step { phase, effect, news: Some((Target::of(self.limits.workload), news)) })
    }

    fn start(&self, pod: &Pod<'_>, now: Time) -> Lookup<Option<Step>> {
        let (workload, target) = (self.limits.workload, Target::pod(pod));
        let mut started = Started { since: now.floor(), replicas: workload.scale()?, ..Started::default() };
        let annotations = |started| [(REQUESTED.into(), None), (STARTED.into(), Some(json::write(&started)))].into();
        let mut labels: Changes = [(SURGE.into(), Some("true".into()))].into();
        let effect = match pod.metadata.controller().filter(|own| own.workload_kind() == WorkloadKind::ReplicaSet) {
            Some(set) => {
                (started.replica_set, started.uid) = (set.name.to_string(), set.uid.to_string());
                let (from, to) = (set.uid.to_string(), Target::of(workload).into());
                Effect::SetController { target, from, to, annotations: annotations(started), labels }
            }
            None => {
                labels.insert(SPECIFIED_DELETE.into(), Some("true".into()));
                Effect::Annotate { target, annotations: annotations(started), labels }
            }
        };
        Ok(self.step(
            Phase::Started,
            effect,
            format!("starting a replacement for pod {}, which is evicted once that is ready", pod.name()),
        ))
    }

    fn follow(&mut self, pod: &Pod<'_>, started: &Started, has_time: bool) -> Lookup<Option<Step>> {
        let (cluster, name, workload) = (self.pods.cluster, pod.name(), self.limits.workload);
        let replicas = workload.scale()?.unwrap_or(1);
        // An autoscaler may have added pods since. Those need not be ready.
        let wanted = replicas.min(started.replicas.unwrap_or(replicas));
        let is_replaced = self.available - i64::from(is_available(pod)) >= wanted;
        if (is_replaced || pod.is_finished()) && may_evict(pod, cluster, self.settings)? {
            self.available -= i64::from(is_available(pod));
            return Ok(Some(Step {
                phase: Phase::Finished,
                effect: Effect::Evict { target: Target::pod(pod) },
                news: None,
            }));
        }
        let why = match (is_replaced, has_time) {
            (true, _) if Some(replicas) < started.replicas => "its workload was scaled down".to_owned(),
            (_, true) => return Ok(None),
            (true, false) => "its budgets still refuse its eviction".to_owned(),
            (false, false) => format!("its replacement was not ready within {} s", self.limits.deadline / SECOND),
        };
        let effect = if workload.workload_kind() == WorkloadKind::CloneSet {
            give_back(pod)
        } else {
            match cluster.owner(pod.namespace(), &Reference::new("apps/v1", "ReplicaSet", &started.replica_set))? {
                Some(set) if is_replaced || self.is_short(set)? => give_back_to(pod, Some(set)),
                None if is_replaced => Effect::Delete { target: Target::pod(pod) },
                // A rollout has left its ReplicaSet with no use for it, and it may be the last that is ready.
                _ => return Ok(None),
            }
        };
        self.available -= i64::from(is_replaced && is_available(pod));
        Ok(self.step(Phase::Undone, effect, format!("pod {name} is left to its controller again, since {why}")))
    }

    /// Whether the ReplicaSet would keep one more ready pod.
    fn is_short(&self, set: &Owner<'_>) -> Lookup<bool> {
        let is_its = |pod: &&&Pod<'_>| {
            pod.metadata.controller().is_some_and(|own| own.uid == set.metadata.uid && own.name == set.name())
        };
        let ready = self.members.iter().filter(is_its).filter(|pod| pod.is_active() && pod.is_ready()).count() as i64;
        Ok(!set.is_terminating() && Some(ready) < set.scale()?)
    }
}

/// The eviction is judged again when it is made, so this only saves requests that would be refused.
fn may_evict(pod: &Pod<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<bool> {
    let judged = || {
        let eviction = Disruption { pod, operation: Operation::Evict, user: "" };
        let by_pdb = pdb::foresee(pod, cluster, &NamespacePods::of(cluster, pod.namespace()))?;
        Ok(by_pdb.is_none_or(|(reason, _)| reason.allows())
            && budget::admit(&eviction, cluster, settings, false)?.allowed)
    };
    Ok(cluster.optional(judged())?.unwrap_or(false))
}
