//! A CloneSet's next step, and on request all the steps after it.

use super::CloneSet;
use super::batch::Batch;
use super::budgets::UpdateBudgets;
use super::claims::Instances;
use super::controller::{Controller, Revisions};
use super::in_place::InPlace;
use super::play::{Play, play};
use super::replica::Replica;
use crate::Error;
use crate::context::{Cluster, Lookup, NamespacePods, both};
use crate::model::Owner;
use serde::Serialize;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rollout {
    #[serde(flatten)]
    pub next: Batch,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub play: Option<Play>,
}

pub fn next_step(clone_set: &Owner<'_>, revisions: &Revisions, plays: bool, cluster: &Cluster<'_>) -> Lookup<Rollout> {
    for (field, name) in
        [("currentRevision", &revisions.current_revision), ("updateRevision", &revisions.update_revision)]
    {
        if name.is_empty() {
            return Err(Error::at(field, "must name a ControllerRevision").into());
        }
    }
    let set = CloneSet::read(clone_set)?;
    let replicas = Replica::all(&set, cluster)?;
    let namespace_pods = NamespacePods::of(cluster, clone_set.namespace())?;
    let controller = || {
        let (instances, budgets) = (Instances::of(&set, cluster)?, UpdateBudgets::new(&namespace_pods));
        Lookup::Ok(Controller { set: &set, revisions, cluster, instances, in_place: InPlace::default(), budgets })
    };
    let next = controller()?.pass(&replicas);
    let played = if plays { play(controller()?, clone_set, replicas).map(Some) } else { Ok(None) };
    both(next, played).map(|(next, play)| Rollout { next, play })
}

#[cfg(test)]
mod tests {
    use super::super::Outcome;
    use super::*;
    use crate::testing::{cluster, pods_of, view, with_ready, workload};
    use serde_json::{Value, json};

    /// A CloneSet of four pods at the old revision, of which the last `unready` are not ready.
    fn step(replicas: i64, strategy: &Value, unready: usize, plays: bool) -> Rollout {
        let mut web = workload("CloneSet", "web", 4);
        let pods = pods_of(&web).into_iter().enumerate().map(|(index, mut pod)| {
            pod["metadata"]["labels"]["controller-revision-hash"] = "web-old".into();
            with_ready(pod, index < 4 - unready)
        });
        let cluster = cluster(json!({"pods": pods.collect::<Vec<_>>(), "revisions": [], "claims": []}));
        web["spec"]["replicas"] = replicas.into();
        web["spec"]["updateStrategy"] = json!({"rollingUpdate": strategy});
        let revisions = Revisions { current_revision: "web-old".into(), update_revision: "web-new".into() };
        next_step(&view(&web), &revisions, plays, &cluster).unwrap()
    }

    #[test]
    fn scaling_comes_before_updating_and_takes_an_unready_pod_first() {
        let Rollout { next, .. } = step(3, &json!({}), 1, false);
        assert_eq!((next.delete, next.update.len()), (vec!["web-3".to_owned()], 0));
    }

    #[test]
    fn an_unready_pod_counts_against_max_unavailable() {
        let updated = |unready| {
            let updates = step(4, &json!({"maxUnavailable": 2}), unready, false).next.update;
            updates.into_iter().map(|pod| pod.name).collect::<Vec<_>>()
        };
        assert_eq!(updated(0), ["web-0", "web-1"]);
        assert_eq!(updated(1), ["web-0", "web-3"]);
    }

    #[test]
    fn a_play_stops_at_the_partition_and_is_stuck_when_paused() {
        let play = step(4, &json!({"maxUnavailable": 1, "partition": 1}), 0, true).play.unwrap();
        assert_eq!(play.outcome, Outcome::Complete);
        assert_eq!(play.batches.iter().map(|batch| batch.update.len()).sum::<usize>(), 3);
        assert_eq!(step(4, &json!({"paused": true}), 0, true).play.unwrap().outcome, Outcome::Stuck);
    }
}
