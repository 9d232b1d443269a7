//! How fast a workload's controller replaces its pods.

use super::CloneSet;
use crate::model::{IntOrPercent, Owner, Round, WorkloadKind};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    strategy: Strategy,
    update_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: Rolling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rolling {
    max_unavailable: Option<IntOrPercent>,
    max_surge: Option<IntOrPercent>,
}

/// How many pods the workload's rolling update takes down at once, and how many it adds first. `None` if it has no
/// such update, or its strategy cannot be read.
pub fn pace(owner: &Owner<'_>, replicas: i64) -> Option<(i64, i64)> {
    let value =
        |value: Option<IntOrPercent>, default: IntOrPercent, round| value.unwrap_or(default).of(replicas, round).ok();
    let quarter = || IntOrPercent::Text("25%".into());
    match owner.workload_kind() {
        WorkloadKind::Deployment => {
            let Strategy { r#type, rolling_update } = owner.spec_view::<Spec>().ok()?.strategy;
            let down = value(rolling_update.max_unavailable, quarter(), Round::Down);
            down.zip(value(rolling_update.max_surge, quarter(), Round::Up)).filter(|_| r#type != "Recreate")
        }
        kind if kind.is_stateful() => {
            let Strategy { r#type, rolling_update } = owner.spec_view::<Spec>().ok()?.update_strategy;
            value(rolling_update.max_unavailable, IntOrPercent::Count(1), Round::Down)
                .map(|down| (down, 0))
                .filter(|_| r#type != "OnDelete")
        }
        WorkloadKind::DaemonSet => {
            let Strategy { r#type, rolling_update } = owner.spec_view::<Spec>().ok()?.update_strategy;
            let down = value(rolling_update.max_unavailable, IntOrPercent::Count(1), Round::Up);
            down.zip(value(rolling_update.max_surge, IntOrPercent::Count(0), Round::Up))
                .filter(|_| r#type != "OnDelete")
        }
        WorkloadKind::CloneSet => CloneSet::read(owner)
            .ok()
            .filter(CloneSet::updates_by_itself)
            .map(|set| (set.max_unavailable, set.max_surge)),
        _ => None,
    }
}
