//! The order in which controllers delete pods when they scale down: the lowest rank first.

use super::{Phase, Pod, Time};
use crate::Error;
use serde::Deserialize;
use std::cmp::Reverse;

pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// Compares field by field, lowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeletionRank {
    pub is_assigned: bool,
    pub phase: u8,
    pub is_ready: bool,
    pub ready_since: Option<Reverse<Time>>,
    pub restarts: Reverse<i32>,
    pub sidecar_restarts: Reverse<i32>,
    pub created: Option<Reverse<Time>>,
}

impl DeletionRank {
    pub fn of(pod: &Pod<'_>) -> Result<Self, Error> {
        let ready = pod.condition("Ready").filter(|ready| ready.is_true());
        Ok(Self {
            is_assigned: !pod.spec.node_name.is_empty(),
            phase: match pod.status.phase {
                Phase::Running => 2,
                Phase::Unknown => 1,
                _ => 0,
            },
            is_ready: ready.is_some(),
            ready_since: ready.and_then(|ready| ready.since()).map(Reverse),
            restarts: Reverse(restarts(pod)?),
            sidecar_restarts: Reverse(sidecar_restarts(pod)?),
            created: pod.metadata.creation_timestamp.map(Reverse),
        })
    }
}

fn restarts(pod: &Pod<'_>) -> Result<i32, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        restart_count: i32,
    }
    let statuses = pod.status.container_statuses.read::<Vec<Status>>("status.containerStatuses");
    Ok(statuses.map_err(|error| pod.locate(error))?.iter().map(|status| status.restart_count).max().unwrap_or(0))
}

/// The most restarts of an init container that keeps running.
fn sidecar_restarts(pod: &Pod<'_>) -> Result<i32, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        init_containers: Vec<InitContainer>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct InitContainer {
        name: String,
        restart_policy: String,
    }
    let statuses = pod.init_container_statuses()?;
    if statuses.iter().all(|status| status.restart_count == 0) {
        return Ok(0);
    }
    let Spec { init_containers } = pod.spec_view()?;
    let is_sidecar = |name: &str| init_containers.iter().any(|c| c.name == name && c.restart_policy == "Always");
    Ok(statuses.iter().filter(|status| is_sidecar(&status.name)).map(|s| s.restart_count).max().unwrap_or(0))
}

/// The hash at the end of a ControllerRevision's name. Pods carry either form.
pub fn short_hash(revision: &str) -> &str {
    revision.rsplit('-').next().unwrap_or(revision)
}
