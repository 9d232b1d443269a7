//! One pass of the CloneSet controller.

use super::CloneSet;
use super::budgets::UpdateBudgets;
use super::claims::{Instances, require_claims};
use super::in_place::InPlace;
use super::play::{Play, play};
use super::quota::Quota;
use super::replica::{Replica, State};
use crate::Error;
use crate::context::{Cluster, Lookup, NamespacePods, both};
use crate::model::{Owner, Sort, Step, counted, short_hash};
use serde::{Deserialize, Serialize};

/// The names of a CloneSet's two revisions, as its status has them.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Revisions {
    pub current_revision: String,
    pub update_revision: String,
}

impl Revisions {
    /// A CloneSet that its controller has not seen yet has one revision, which no pod is at.
    pub fn of(clone_set: &Owner<'_>) -> Result<Self, Error> {
        let Self { current_revision, update_revision } = clone_set.status_view()?;
        let or = |name: String, fallback: &str| if name.is_empty() { fallback.to_owned() } else { name };
        let update_revision = or(update_revision, &format!("{}-initial", clone_set.name()));
        Ok(Self { current_revision: or(current_revision, &update_revision), update_revision })
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rollout {
    #[serde(flatten)]
    pub next: Batch,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub play: Option<Play>,
}

/// What one pass does. Each list is sorted by name.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub create: Vec<NewPod>,
    pub delete: Vec<String>,
    pub update: Vec<PodUpdate>,
    pub lifecycle: Vec<Transition>,
    /// The claims that the new pods need and that do not exist.
    pub create_claims: Vec<String>,
    pub delete_claims: Vec<String>,
    /// The limits that keep it from doing more, with their numbers.
    pub holds: Vec<Step>,
    pub message: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NewPod {
    pub name: String,
    pub instance_id: String,
    pub revision: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodUpdate {
    pub name: String,
    pub how: How,
    pub revision: String,
    /// Why it cannot be updated in place, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum How {
    InPlace,
    /// The pod is marked, and a later step deletes it.
    Recreate,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Transition {
    pub name: String,
    pub state: State,
}

impl Batch {
    pub fn changes_pods(&self) -> bool {
        !(self.create.is_empty() && self.delete.is_empty() && self.update.is_empty() && self.lifecycle.is_empty())
    }

    /// Whether it does nothing although the CloneSet is not as its spec asks.
    pub fn is_stuck(&self) -> bool {
        !self.changes_pods() && self.holds.iter().any(|hold| !matches!(hold.step, "partition" | "onDelete"))
    }

    pub(super) fn transition(&mut self, replica: &Replica<'_>, state: State) {
        self.lifecycle.push(Transition { name: replica.name.to_string(), state });
    }

    fn finish(&mut self) {
        self.create.arrange_by(|a, b| a.name.cmp(&b.name));
        self.update.arrange_by(|a, b| a.name.cmp(&b.name));
        self.lifecycle.arrange_by(|a, b| a.name.cmp(&b.name));
        [&mut self.delete, &mut self.create_claims, &mut self.delete_claims].into_iter().for_each(|l| l.arrange());
        let actions = [
            ("create", self.create.len()),
            ("delete", self.delete.len()),
            ("update", self.update.len()),
            ("change the lifecycle state of", self.lifecycle.len()),
        ];
        let actions = actions.iter().filter(|(_, count)| *count > 0);
        let actions: Vec<_> = actions.map(|(verb, count)| format!("{verb} {}", counted(*count, "pod"))).collect();
        let holds: Vec<_> = self.holds.iter().map(|hold| hold.message.as_str()).collect();
        self.message = match (actions.is_empty(), holds.is_empty()) {
            (false, _) => actions.join(" and "),
            (true, true) => "there is nothing to do".into(),
            (true, false) => format!("nothing can move: {}", holds.join("; ")),
        };
    }
}

/// What stays the same from one pass to the next.
pub(super) struct Controller<'p, 'a> {
    pub set: &'p CloneSet<'p>,
    pub revisions: &'p Revisions,
    pub cluster: &'p Cluster<'p>,
    pub instances: Instances,
    pub in_place: InPlace,
    pub guard: UpdateBudgets<'p, 'a>,
}

impl Controller<'_, '_> {
    pub fn update_hash(&self) -> &str {
        short_hash(&self.revisions.update_revision)
    }

    /// Scaling; if that changes no pod, lifecycle transitions; if there are none, updates.
    pub fn pass(&mut self, replicas: &[Replica<'_>]) -> Lookup<Batch> {
        let mut batch = Batch::default();
        let leftovers = if self.set.reuses_claims { Ok(()) } else { require_claims(self.set, self.cluster) };
        if !self.set.reuses_claims {
            batch.delete_claims = self.instances.take_leftovers();
        }
        both(leftovers, self.act(replicas, &mut batch))?;
        batch.finish();
        Ok(batch)
    }

    fn act(&mut self, replicas: &[Replica<'_>], batch: &mut Batch) -> Lookup<()> {
        if self.set.metadata.deletion_timestamp.is_some() {
            batch.holds.push(Step::new("terminating", "the CloneSet is being deleted".into()));
            return Ok(());
        }
        let quota = Quota::of(self.set, replicas, self.update_hash());
        self.scale(replicas, &quota, batch)?;
        if !batch.changes_pods() {
            self.advance_lifecycles(replicas, batch);
        }
        if batch.changes_pods() { Ok(()) } else { self.update(replicas, &quota, batch) }
    }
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
        let (instances, guard) = (Instances::of(&set, cluster)?, UpdateBudgets::new(&namespace_pods));
        Lookup::Ok(Controller { set: &set, revisions, cluster, instances, in_place: InPlace::default(), guard })
    };
    let next = controller()?.pass(&replicas);
    let played = if plays { play(controller()?, clone_set, replicas).map(Some) } else { Ok(None) };
    both(next, played).map(|(next, play)| Rollout { next, play })
}
