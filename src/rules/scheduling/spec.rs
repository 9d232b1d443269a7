//! The parts of a pod's spec that the scheduler reads. Most stay text, so that each distinct one is read only once.

use crate::Error;
use crate::json::{Raw, Text};
use crate::model::{LabelSelector, NodeTerm, Pod, Requirement, check_each};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec<'a> {
    #[serde(borrow)]
    pub containers: Vec<Container<'a>>,
    pub init_containers: Vec<Container<'a>>,
    pub resources: Raw<'a>,
    pub overhead: Raw<'a>,
    pub host_network: bool,
    pub volumes: Vec<Volume<'a>>,
    pub node_name: Text<'a>,
    pub tolerations: Raw<'a>,
    pub node_selector: Raw<'a>,
    pub topology_spread_constraints: Raw<'a>,
    pub priority: i32,
    pub preemption_policy: Text<'a>,
    pub scheduler_name: Text<'a>,
    pub scheduling_gates: Vec<Raw<'a>>,
    pub resource_claims: Vec<Raw<'a>>,
}

impl<'a> Spec<'a> {
    pub fn of(pod: &Pod<'a>) -> Result<Self, Error> {
        read(pod, pod.spec.text, "spec")
    }
}

/// Reads the part of the pod that stands at `path`.
pub(super) fn read<'a, T: Deserialize<'a> + Default>(pod: &Pod<'_>, part: Raw<'a>, path: &str) -> Result<T, Error> {
    part.read(path).map_err(|error| pod.locate(error))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub resources: Raw<'a>,
    pub ports: Raw<'a>,
    pub restart_policy: Text<'a>,
}

impl Container<'_> {
    /// Whether an init container keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Volume<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub persistent_volume_claim: Option<ClaimSource<'a>>,
    pub ephemeral: Raw<'a>,
    aws_elastic_block_store: Raw<'a>,
    gce_persistent_disk: Raw<'a>,
    iscsi: Raw<'a>,
    rbd: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimSource<'a> {
    #[serde(borrow)]
    pub claim_name: Text<'a>,
}

impl<'a> Volume<'a> {
    pub fn claim(&self) -> Option<&Text<'a>> {
        self.persistent_volume_claim.as_ref().map(|source| &source.claim_name)
    }

    /// Whether it names a disk directly, of a type that two pods on one node may not share.
    pub fn is_inline_disk(&self) -> bool {
        [self.aws_elastic_block_store, self.gce_persistent_disk, self.iscsi, self.rbd]
            .iter()
            .any(|disk| !disk.is_absent())
    }

    pub fn is_persistent(&self) -> bool {
        self.claim().is_some() || !self.ephemeral.is_absent() || self.is_inline_disk()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity<'a> {
    #[serde(borrow)]
    pub node_affinity: Required<Raw<'a>>,
    pub pod_affinity: Required<Vec<AffinityTerm>>,
    pub pod_anti_affinity: Required<Vec<AffinityTerm>>,
}

impl<'a> Affinity<'a> {
    pub fn of(pod: &Pod<'a>) -> Result<Self, Error> {
        read(pod, pod.spec.affinity, "spec.affinity")
    }
}

/// Preferred terms only score nodes, so they are not read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Required<T: Default> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelector {
    node_selector_terms: Vec<NodeTerm>,
}

impl NodeSelector {
    /// The alternatives. The scheduler takes an empty or malformed term to match no node.
    pub fn terms(mut self) -> Vec<NodeTerm> {
        self.node_selector_terms.retain(|term| !term.is_empty() && term.check(true).is_ok());
        self.node_selector_terms
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AffinityTerm {
    label_selector: Option<LabelSelector>,
    match_label_keys: Vec<String>,
    mismatch_label_keys: Vec<String>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<LabelSelector>,
    pub topology_key: String,
}

impl AffinityTerm {
    /// Checks the terms that stand under `field` of the pod's affinity.
    pub fn check_all(terms: &[Self], pod: &Pod<'_>, field: &str) -> Result<(), Error> {
        let path = format!("spec.affinity.{field}.requiredDuringSchedulingIgnoredDuringExecution");
        let check = |term: &Self| {
            term.namespace_selector.iter().try_for_each(|selector| selector.check("namespaceSelector"))?;
            check_term(term.label_selector.as_ref(), &term.topology_key)
        };
        check_each(terms, &path, check).map_err(|error| pod.locate(error))
    }

    /// `None` selects no pod. The API server adds the label keys to the selector when it stores a pod, so they are
    /// added here only where that has not happened.
    pub fn selector(&self, pod: &Pod<'_>) -> Option<LabelSelector> {
        let mut selector = self.label_selector.clone()?;
        for (keys, operator) in [(&self.match_label_keys, "In"), (&self.mismatch_label_keys, "NotIn")] {
            for key in keys {
                if !selector.match_expressions.iter().any(|known| known.key == *key && known.operator == operator) {
                    selector.match_expressions.extend(pod.label(key).map(|value| requirement(key, operator, [value])));
                }
            }
        }
        Some(selector)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SpreadConstraint {
    pub max_skew: i32,
    pub topology_key: String,
    when_unsatisfiable: String,
    label_selector: Option<LabelSelector>,
    match_label_keys: Vec<String>,
    pub min_domains: i32,
    pub node_affinity_policy: String,
    pub node_taints_policy: String,
}

impl SpreadConstraint {
    /// Those of the pod's constraints that can refuse a node.
    pub fn required_of(pod: &Pod<'_>, spec: &Spec<'_>) -> Result<Vec<Self>, Error> {
        const PATH: &str = "spec.topologySpreadConstraints";
        let mut constraints: Vec<Self> = read(pod, spec.topology_spread_constraints, PATH)?;
        let check = |constraint: &Self| match constraint.max_skew {
            ..1 => Err(Error::at("maxSkew", "must be at least 1")),
            _ => check_term(constraint.label_selector.as_ref(), &constraint.topology_key),
        };
        check_each(&constraints, PATH, check).map_err(|error| pod.locate(error))?;
        constraints.retain(|constraint| constraint.when_unsatisfiable != "ScheduleAnyway");
        Ok(constraints)
    }

    /// `None` counts no pod, as the scheduler also does for an empty selector.
    pub fn selector(&self, pod: &Pod<'_>) -> Option<LabelSelector> {
        let mut selector = self.label_selector.clone()?;
        let own = self.match_label_keys.iter().filter_map(|key| Some(requirement(key, "In", [pod.label(key)?])));
        selector.match_expressions.extend(own);
        Some(selector).filter(|selector| !selector.is_empty())
    }
}

fn check_term(selector: Option<&LabelSelector>, topology_key: &str) -> Result<(), Error> {
    if topology_key.is_empty() {
        return Err(Error::at("topologyKey", "this field is required"));
    }
    selector.map_or(Ok(()), |selector| selector.check("labelSelector"))
}

pub(super) fn requirement<'v>(key: &str, operator: &str, values: impl IntoIterator<Item = &'v str>) -> Requirement {
    Requirement { key: key.into(), operator: operator.into(), values: values.into_iter().map(Into::into).collect() }
}
