//! Whether a workload's own placement rules leave room to drain a node, and to roll.
//!
//! Each workload is tried alone on empty nodes, so a finding does not come and go with the cluster's load.

use super::finding::Issue;
use super::updates::pace;
use super::workloads::Workload;
use super::{Code, Report, Severity};
use crate::context::{Cluster, Lookup, Need, Slot};
use crate::json;
use crate::model::patch::entry;
use crate::model::variables::is_variable;
use crate::model::{Origin, Pod, WorkloadKind, counted};
use crate::rules::scheduling::{Arena, Id, NodeId, PodId, Refused, Rule, Scheduler, TemplateId};
use serde_json::{Map, Value};

/// Replicas are placed one by one, so the work needs a bound.
const MOST_REPLICAS: i64 = 5000;
/// The pods go round the nodes in turn, so the first few nodes stand for the rest.
const MOST_DRAINS: usize = 16;

/// The cluster's nodes, without their pods. `None` if it has no nodes.
pub(super) fn empty_nodes<'a>(cluster: &Cluster<'a>) -> Option<Cluster<'a>> {
    let mut empty = Cluster::default();
    empty.nodes = Some(cluster.nodes.clone().filter(|nodes| !nodes.all().is_empty())?);
    empty.namespaces.clone_from(&cluster.namespaces);
    empty.mark_listed(&Need::list(Slot::Pods, None));
    Some(empty)
}

/// A pod with the template's placement rules alone. `None` if it has none.
fn pod_of(workload: &Workload<'_>) -> Option<Value> {
    const SIGNS: [&str; 5] = ["nodeSelector", "requiredDuring", "DoNotSchedule", "hostPort", "hostNetwork"];
    const KEPT: [&str; 6] =
        ["nodeSelector", "affinity", "topologySpreadConstraints", "tolerations", "hostNetwork", "schedulerName"];
    let text = Some(workload.owner.spec.template.0).filter(|text| SIGNS.iter().any(|sign| text.contains(sign)))?;
    let mut pod: Value = json::read(text).ok()?;
    let spec = pod.get_mut("spec")?.as_object_mut()?;
    let containers = spec.remove("containers");
    spec.retain(|key, _| KEPT.contains(&key.as_str()));
    // The pods that would attract it are not on these nodes.
    spec.get_mut("affinity").and_then(Value::as_object_mut).and_then(|affinity| affinity.remove("podAffinity"));
    if is_variable(&json::write(spec)) {
        return None;
    }
    let ports = |container: &Value| Some(Map::from_iter([("ports".into(), container.get("ports")?.clone())]).into());
    let containers = containers.iter().filter_map(Value::as_array).flatten().filter_map(ports);
    spec.insert("containers".into(), Value::Array(containers.collect()));
    *entry(&mut pod, &["metadata", "namespace"]) = workload.owner.namespace().into();
    Some(pod)
}

pub(super) struct Placement<'a> {
    scheduler: Scheduler<'a>,
    arena: &'a Arena,
}

impl<'a> Placement<'a> {
    pub fn new(empty_nodes: &'a Cluster<'a>, arena: &'a Arena) -> Lookup<Self> {
        let mut scheduler = Scheduler::new(empty_nodes, arena)?;
        // A cordon is soon lifted.
        scheduler.nodes().collect::<Vec<_>>().into_iter().for_each(|node| scheduler.uncordon(node));
        Ok(Self { scheduler, arena })
    }

    pub fn check(&mut self, workload: &Workload<'_>, report: &mut Report) {
        let before = self.scheduler.checkpoint();
        // An invalid template is the API server's to refuse.
        self.try_on_nodes(workload, report);
        self.scheduler.rollback(before);
    }

    fn template(&mut self, pod: &mut Value, revision: &str) -> Option<TemplateId> {
        for label in ["pod-template-hash", "controller-revision-hash"] {
            *entry(pod, &["metadata", "labels", label]) = revision.into();
        }
        let pod = Pod::parse(self.arena.push_get(json::write(pod)), Origin::default()).ok()?;
        self.scheduler.template(&pod).ok().filter(|template| self.scheduler.unknowns(*template).is_empty())
    }

    /// Adds pods until there are `count`, or no node accepts one.
    fn place(&mut self, template: TemplateId, count: usize) -> Option<Vec<(PodId, NodeId)>> {
        let mut placed: Vec<(PodId, NodeId)> = Vec::new();
        while placed.len() < count {
            let start = placed.last().map_or(0, |(_, node)| node.index() + 1);
            let Some(node) = self.scheduler.some_nodes(template, start, 1).ok()?.pop() else { break };
            placed.push((self.scheduler.add(template, Some(node)), node));
        }
        Some(placed)
    }

    /// Why no node accepts `count` more pods, if the pods' own rules are among the reasons.
    fn lack_of_room(&mut self, template: TemplateId, count: usize) -> Option<Refused> {
        const OWN: [Rule; 4] = [Rule::NodeAffinity, Rule::NodePorts, Rule::PodTopologySpread, Rule::InterPodAffinity];
        self.place(template, count).filter(|placed| placed.len() < count)?;
        let refused = self.scheduler.fit(template).ok()?.refused;
        OWN.into_iter().any(|rule| refused.count(rule) > 0).then_some(refused)
    }

    fn try_on_nodes(&mut self, workload: &Workload<'_>, report: &mut Report) -> Option<()> {
        let kind = workload.owner.workload_kind();
        let replicas = workload.replicas.filter(|count| kind.has_replicas() && (1..=MOST_REPLICAS).contains(count))?;
        let mut pod = pod_of(workload)?;
        let (old, new) = (self.template(&mut pod, "old")?, self.template(&mut pod, "new")?);
        let wanted = if self.scheduler.depends_on_pods(old) { usize::try_from(replicas).ok()? } else { 1 };
        // With no node at all for it, its pool is scaled to zero or is not in the input.
        let placed = self.place(old, wanted).filter(|placed| !placed.is_empty())?;
        let pods = counted(replicas, "pod");
        let mut add = |code, field, message, fix: &str| {
            report.add(workload.owner, Issue { code, severity: Severity::Warning, field, message, fix: fix.into() });
        };

        let stuck = placed.iter().take(MOST_DRAINS).find_map(|(_, node)| {
            let before = self.scheduler.checkpoint();
            let evicted: Vec<_> = placed.iter().filter(|(_, other)| other == node).collect();
            self.scheduler.cordon(*node);
            evicted.iter().for_each(|(pod, _)| self.scheduler.remove(*pod));
            let refused = self.lack_of_room(old, evicted.len());
            self.scheduler.rollback(before);
            refused
        });
        if let Some(refused) = stuck {
            let message = format!("with {pods}, a drained node's pod has nowhere to go: {refused}");
            let fix = "add a node that its rules allow, or make those rules preferences";
            add(Code::NoRoomToDrain, "spec.template.spec", message, fix);
        }

        let must_surge = matches!(kind, WorkloadKind::Deployment | WorkloadKind::CloneSet)
            && pace(workload).is_some_and(|(down, surge)| down == 0 && surge > 0);
        let refused = must_surge.then(|| self.lack_of_room(new, 1))??;
        let message = format!("its update adds a pod before it removes one of its {pods}, and none fits: {refused}");
        let fix = match replicas {
            1 => "add a node that its rules allow",
            _ => "add a node that its rules allow, or set the update's maxUnavailable to 1",
        };
        add(Code::NoRoomToRoll, "spec.strategy", message, fix);
        Some(())
    }
}
