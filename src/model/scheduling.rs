//! Node selector terms and tolerations: whether they are well formed, and which nodes they accept.

use super::{Node, Pod, Requirement, Taint, label_key_error, label_value_error};
use crate::{Error, quoted};
use serde::Deserialize;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    /// Requirements on the node's labels.
    pub match_expressions: Vec<Requirement>,
    /// Requirements on the node's `metadata.name`.
    pub match_fields: Vec<Requirement>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PreferredTerm {
    /// How much the scheduler favours these nodes, from 1 to 100.
    pub weight: i32,
    /// The nodes to favour.
    pub preference: NodeTerm,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    /// The taint's key. Empty, with `Exists`, tolerates every taint.
    pub key: String,
    /// `Equal`, the default, or `Exists`.
    pub operator: String,
    /// The taint's value, for `Equal`.
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`. Empty means all three.
    pub effect: String,
    /// How long the pod may stay on a node with a `NoExecute` taint.
    pub toleration_seconds: Option<i64>,
}

/// What in a pod's spec ties it to nodes.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub tolerations: Vec<Toleration>,
    affinity: Affinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Required,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Required {
    node_selector_terms: Vec<NodeTerm>,
}

impl Scheduling {
    pub fn of(pod: &Pod<'_>) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Whole {
            spec: Scheduling,
        }
        Ok(pod.view::<Whole>()?.spec)
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        &self.affinity.node_affinity.required.node_selector_terms
    }
}

/// Checks each item of the list at `path`.
pub fn check_each<T>(items: &[T], path: &str, check: impl Fn(&T) -> Result<(), Error>) -> Result<(), Error> {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(index, item)| check(item).map_err(|fault| fault.under(&format!("{path}[{index}]"))))
}

impl NodeTerm {
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    /// Whether no requirement rules the node out. The scheduler also takes an empty term to match nothing.
    pub fn admits(&self, node: &Node<'_>) -> bool {
        let holds = |rule: &Requirement| {
            let value = node.label(&rule.key);
            let number = |text: &str| text.parse::<i64>().ok();
            let numbers = || value.and_then(number).zip(rule.values.first().and_then(|bound| number(bound)));
            match rule.operator.as_str() {
                "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
                "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
                _ => rule.admits(value),
            }
        };
        self.match_expressions.iter().all(holds) && self.match_fields.iter().all(|rule| rule.admits(Some(node.name())))
    }

    /// Kubernetes checks the values of a required term, but not of a preferred one.
    pub fn check(&self, is_required: bool) -> Result<(), Error> {
        check_each(&self.match_expressions, "matchExpressions", |rule| match rule.operator.as_str() {
            "Gt" | "Lt" if rule.values.len() != 1 => Err(Error::at("values", "`Gt` and `Lt` take exactly one value")),
            "Gt" | "Lt" => label_key_error(&rule.key).map_or(Ok(()), |fault| Err(Error::at("key", fault))),
            _ if is_required => rule.error().map_or(Ok(()), Err),
            _ => Requirement { values: vec![String::new(); rule.values.len()], ..rule.clone() }
                .error()
                .map_or(Ok(()), Err),
        })?;
        check_each(&self.match_fields, "matchFields", |rule| match rule.operator.as_str() {
            "In" | "NotIn" if rule.values.len() != 1 => Err(Error::at("values", "a field takes exactly one value")),
            "In" | "NotIn" if rule.key != "metadata.name" => Err(Error::at("key", "must be `metadata.name`")),
            "In" | "NotIn" => Ok(()),
            other => Err(Error::at("operator", format!("{} is not In or NotIn", quoted(other)))),
        })
    }
}

impl PreferredTerm {
    pub fn check(&self) -> Result<(), Error> {
        if !(1..=100).contains(&self.weight) {
            return Err(Error::at("weight", "must be from 1 to 100"));
        }
        self.preference.check(false).map_err(|fault| fault.under("preference"))
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint<'_>) -> bool {
        (self.effect.is_empty() || taint.effect == self.effect.as_str())
            && (self.key.is_empty() || taint.key == self.key.as_str())
            && (self.operator == "Exists" || taint.value == self.value.as_str())
    }

    pub fn check(&self) -> Result<(), Error> {
        let (field, fault) = match (self.operator.as_str(), self.effect.as_str()) {
            (_, effect) if !matches!(effect, "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute") => {
                ("effect", Some(format!("{} is not NoSchedule, PreferNoSchedule or NoExecute", quoted(effect))))
            }
            (_, effect) if self.toleration_seconds.is_some() && effect != "NoExecute" => {
                ("effect", Some("must be NoExecute when tolerationSeconds is set".into()))
            }
            ("Exists", _) if !self.value.is_empty() => ("operator", Some("`Exists` takes no value".into())),
            ("" | "Equal", _) if self.key.is_empty() => {
                ("operator", Some("must be Exists when there is no key".into()))
            }
            ("" | "Equal", _) if label_value_error(&self.value).is_some() => ("value", label_value_error(&self.value)),
            ("" | "Equal" | "Exists", _) => ("key", label_key_error(&self.key).filter(|_| !self.key.is_empty())),
            (other, _) => ("operator", Some(format!("{} is not Equal or Exists", quoted(other)))),
        };
        fault.map_or(Ok(()), |fault| Err(Error::at(field, fault)))
    }
}
