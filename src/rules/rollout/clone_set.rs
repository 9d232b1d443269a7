//! A CloneSet's spec, v1alpha1 and v1beta1, read into one form with Kruise's defaults.

use crate::model::{
    IntOrPercent, LabelSelector, Metadata, Object, Owner, Round, SECOND, Sort, WorkloadKind, check_each,
};
use crate::{Error, quoted};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    #[serde(borrow)]
    template: Object<'a, TemplateSpec>,
    volume_claim_templates: Vec<Object<'a>>,
    scale_strategy: ScaleStrategy,
    update_strategy: UpdateStrategy,
    min_ready_seconds: i32,
    lifecycle: Option<Hooks>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    topology_spread_constraints: Vec<Constraint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint {
    topology_key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScaleStrategy {
    pods_to_delete: Vec<String>,
    max_unavailable: Option<IntOrPercent>,
    #[serde(rename = "disablePVCReuse")]
    disable_reuse: bool,
    #[serde(rename = "enablePVCReuse")]
    enable_reuse: bool,
    exclude_preparing_delete: bool,
}

/// v1alpha1 keeps these fields here, and v1beta1 under `rollingUpdate`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    r#type: String,
    rolling_update: Option<Box<UpdateStrategy>>,
    pod_update_policy: String,
    partition: Option<IntOrPercent>,
    max_unavailable: Option<IntOrPercent>,
    max_surge: Option<IntOrPercent>,
    paused: bool,
    priority_strategy: Priorities,
    scatter_strategy: Vec<ScatterTerm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Priorities {
    pub weight_priority: Vec<WeightTerm>,
    pub order_priority: Vec<OrderTerm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WeightTerm {
    pub weight: i32,
    pub match_selector: LabelSelector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OrderTerm {
    pub ordered_key: String,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(super) struct ScatterTerm {
    pub key: String,
    pub value: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Hooks {
    pub pre_delete: Option<Hook>,
    pub in_place_update: Option<Hook>,
    pub pre_normal: Option<Hook>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Hook {
    pub labels_handler: BTreeMap<String, String>,
    pub finalizers_handler: Vec<String>,
    pub mark_pod_not_ready: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Policy {
    #[default]
    Recreate,
    InPlaceIfPossible,
    InPlaceOnly,
    OnDelete,
}

/// The default value stands for "no CloneSet": it orders any list of pods.
#[derive(Debug, Default)]
pub struct CloneSet<'a> {
    pub(super) metadata: Metadata<'a>,
    pub(super) selector: LabelSelector,
    pub(super) template: Metadata<'a>,
    pub(super) replicas: i64,
    /// How many pods stay at the current revision.
    pub(super) partition: i64,
    pub max_unavailable: i64,
    pub max_surge: i64,
    pub(super) scale_max_unavailable: Option<i64>,
    pub min_ready: i64,
    pub(super) policy: Policy,
    pub(super) is_paused: bool,
    pub(super) priorities: Priorities,
    pub(super) scatter: Vec<ScatterTerm>,
    pub(super) topology_keys: Vec<String>,
    pub(super) pods_to_delete: Vec<String>,
    pub(super) claim_templates: Vec<String>,
    pub(super) reuses_claims: bool,
    pub(super) excludes_preparing_delete: bool,
    pub(super) hooks: Option<Hooks>,
}

impl<'a> CloneSet<'a> {
    pub fn read(object: &Owner<'a>) -> Result<Self, Error> {
        let (spec, selector) = (object.spec_view()?, object.selector()?.unwrap_or_default());
        let replicas = object.scale()?.unwrap_or(1);
        Self::from_spec(object, spec, replicas)
            .map(|set| Self { selector, ..set })
            .map_err(|error| object.locate(error))
    }

    fn from_spec(object: &Owner<'a>, spec: Spec<'a>, replicas: i64) -> Result<Self, Error> {
        if object.workload_kind() != WorkloadKind::CloneSet {
            return Err(Error::at("kind", "expected a CloneSet of apps.kruise.io"));
        }
        if object.name().is_empty() {
            return Err(Error::at("metadata.name", "this field is required"));
        }
        let is_alpha = object.api_version.ends_with("/v1alpha1");
        let (policy, strategy, path) = spec.update_strategy.settle(is_alpha)?;
        let value =
            |value: &IntOrPercent, round, field: &str| value.of(replicas, round).map_err(|error| error.under(field));
        let within = |error: Error| error.under(path);

        let max_surge =
            strategy.max_surge.map_or(Ok(0), |surge| value(&surge, Round::Up, "maxSurge")).map_err(within)?;
        let max_surge = if strategy.paused { 0 } else { max_surge };
        let round = if max_surge == 0 { Round::Up } else { Round::Down };
        let max_unavailable = match strategy.max_unavailable {
            Some(limit) => value(&limit, round, "maxUnavailable").map_err(within)?,
            // The limit is at least 1, since ready pods in `podsToDelete` could otherwise never go.
            None if policy == Policy::OnDelete => (replicas / 5).max(replicas.min(1)),
            None => value(&IntOrPercent::Text("20%".into()), round, "maxUnavailable")?,
        };
        let partition = strategy.partition.map_or(Ok(0), |partition| kept_by(&partition, replicas));
        check_each(&strategy.priority_strategy.weight_priority, "priorityStrategy.weightPriority", |term| {
            term.match_selector.check("matchSelector")
        })
        .map_err(within)?;

        let mut scale = spec.scale_strategy;
        scale.pods_to_delete.arrange();
        let scale_limit =
            scale.max_unavailable.map(|limit| value(&limit, Round::Up, "spec.scaleStrategy.maxUnavailable"));
        let exclusion_label = object.label("apps.kruise.io/cloneset-scaling-exclude-preparing-delete");
        Ok(Self {
            metadata: object.metadata.clone(),
            selector: LabelSelector::default(),
            template: spec.template.metadata,
            replicas,
            partition: partition.map_err(|error| within(error.under("partition")))?,
            max_unavailable,
            max_surge,
            scale_max_unavailable: scale_limit.transpose()?,
            min_ready: i64::from(spec.min_ready_seconds) * SECOND,
            policy,
            is_paused: strategy.paused,
            priorities: strategy.priority_strategy,
            scatter: strategy.scatter_strategy,
            topology_keys: spec.template.spec.topology_spread_constraints.into_iter().map(|c| c.topology_key).collect(),
            pods_to_delete: scale.pods_to_delete,
            claim_templates: spec.volume_claim_templates.iter().map(|claim| claim.name().into()).collect(),
            reuses_claims: if is_alpha { !scale.disable_reuse } else { scale.enable_reuse },
            excludes_preparing_delete: if is_alpha {
                exclusion_label == Some("true")
            } else {
                scale.exclude_preparing_delete
            },
            hooks: spec.lifecycle,
        })
    }

    pub(super) fn controls(&self, object: &Metadata<'_>) -> bool {
        object.controller().is_some_and(|controller| {
            let is_same = controller.uid == self.metadata.uid || self.metadata.uid.is_empty();
            is_same && controller.name == self.metadata.name && controller.workload_kind() == WorkloadKind::CloneSet
        })
    }

    /// Whether the controller itself takes pods out of service to update them.
    pub fn updates_by_itself(&self) -> bool {
        self.policy != Policy::OnDelete
    }
}

impl UpdateStrategy {
    /// The policy, the fields that apply, and their path.
    fn settle(mut self, is_alpha: bool) -> Result<(Policy, Self, &'static str), Error> {
        let policy_of = |word: &str, path: &str| match word {
            "" | "ReCreate" => Ok(Policy::Recreate),
            "InPlaceIfPossible" => Ok(Policy::InPlaceIfPossible),
            "InPlaceOnly" => Ok(Policy::InPlaceOnly),
            _ => Err(Error::at(path, format!("{} is not ReCreate, InPlaceIfPossible or InPlaceOnly", quoted(word)))),
        };
        const TYPE: &str = "spec.updateStrategy.type";
        if is_alpha {
            return Ok(match self.r#type.as_str() {
                "OnDelete" => (Policy::OnDelete, Self::default(), "spec.updateStrategy"),
                word => (policy_of(word, TYPE)?, self, "spec.updateStrategy"),
            });
        }
        let rolling = self.rolling_update.take().map(|rolling| *rolling).unwrap_or_default();
        let policy = match self.r#type.as_str() {
            "OnDelete" => Policy::OnDelete,
            "" | "RollingUpdate" => {
                policy_of(&rolling.pod_update_policy, "spec.updateStrategy.rollingUpdate.podUpdatePolicy")?
            }
            word => return Err(Error::at(TYPE, format!("{} is not RollingUpdate or OnDelete", quoted(word)))),
        };
        Ok((policy, rolling, "spec.updateStrategy.rollingUpdate"))
    }
}

/// How many pods a partition keeps back. It rounds up, but below 100% it lets at least one of several be updated.
fn kept_by(partition: &IntOrPercent, replicas: i64) -> Result<i64, Error> {
    let fraction = match partition {
        IntOrPercent::Text(text) => text.strip_suffix('%').map(|number| number.split_once('.').unwrap_or((number, ""))),
        IntOrPercent::Count(_) => None,
    };
    let share = fraction.and_then(|(whole, decimals)| {
        let digits = format!("{whole}{decimals}");
        let numerator = digits.parse::<u64>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some((u128::from(numerator), 10_u128.checked_pow(u32::try_from(decimals.len()).ok()? + 2)?))
    });
    match share {
        None => Ok(partition.of(replicas, Round::Up)?.min(replicas)),
        Some((numerator, denominator)) if numerator >= denominator => Ok(replicas),
        Some((numerator, denominator)) => {
            let kept = (numerator * u128::from(replicas.unsigned_abs())).div_ceil(denominator) as i64;
            Ok(if replicas > 1 { kept.min(replicas - 1) } else { kept })
        }
    }
}
