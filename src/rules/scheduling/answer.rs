//! What the scheduler says about a pod.

use super::table::NodeId;
use crate::model::counted;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// One of kube-scheduler's filter plugins, in the order in which it runs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SchedulingRule"))]
pub enum Rule {
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
}

impl Rule {
    const ALL: [Self; 9] = [
        Self::NodeUnschedulable,
        Self::TaintToleration,
        Self::NodeAffinity,
        Self::NodePorts,
        Self::NodeResourcesFit,
        Self::VolumeBinding,
        Self::VolumeZone,
        Self::PodTopologySpread,
        Self::InterPodAffinity,
    ];
}

#[derive(Debug, Clone, Default)]
pub struct Fit {
    pub nodes: Vec<NodeId>,
    pub refused: Refused,
}

/// How many nodes each rule refuses. A node counts once, under the first rule that refuses it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(into = "BTreeMap<Rule, u32>")]
pub struct Refused([u32; Rule::ALL.len()]);

impl Refused {
    pub(super) fn add(&mut self, rule: Rule) {
        self.0.get_mut(rule as usize).into_iter().for_each(|count| *count += 1);
    }

    pub fn count(&self, rule: Rule) -> u32 {
        self.0.get(rule as usize).copied().unwrap_or(0)
    }

    /// The rules that refuse at least one node.
    pub fn iter(&self) -> impl Iterator<Item = (Rule, u32)> + use<> {
        Rule::ALL.into_iter().zip(self.0).filter(|(_, count)| *count > 0)
    }
}

impl From<Refused> for BTreeMap<Rule, u32> {
    fn from(refused: Refused) -> Self {
        let mut counts = Self::new();
        counts.extend(refused.iter());
        counts
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rules = self.iter();
        let Some((first, count)) = rules.next() else { return f.write_str("there is no node") };
        write!(f, "{first:?} refuses {}", counted(count, "node"))?;
        rules.try_for_each(|(rule, count)| write!(f, ", {rule:?} {count}"))
    }
}

/// How much of a node's allocatable resources its pods request, in percent.
#[derive(Debug, Clone, Copy, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Requested {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
}

/// Why the real scheduler may answer otherwise.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SchedulingUnknown"))]
pub struct Unknown {
    pub reason: UnknownReason,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum UnknownReason {
    /// `spec.schedulerName` names a scheduler whose rules may be any.
    OtherScheduler,
    SchedulingGates,
    /// Devices are allocated by Dynamic Resource Allocation.
    ResourceClaims,
    /// A volume is yet to be provisioned or matched, as its StorageClass decides.
    UnboundClaim,
    /// A volume may not be shared with another pod.
    VolumeRestrictions,
    /// The node may be at its limit of attached volumes.
    VolumeLimits,
    /// The pod's template sets `spec.nodeName`, so no scheduler sees it.
    FixedNode,
    /// No node accepts the pod, but one would without its pods of lower priority.
    Preemption,
    /// The input lacks an object or a field that the answer depends on.
    InputIncomplete,
}

impl UnknownReason {
    pub(super) fn because(self, message: impl Into<String>) -> Unknown {
        Unknown { reason: self, message: message.into() }
    }
}
