//! One pass of the CloneSet controller. `scaling` and `updating` hold its parts.

use super::CloneSet;
use super::batch::Batch;
use super::budgets::UpdateBudgets;
use super::claims::{Instances, require_claims};
use super::in_place::InPlace;
use super::quota::Quota;
use super::replica::Replica;
use crate::Error;
use crate::context::{Cluster, Lookup, both};
use crate::model::{Owner, Step, short_hash};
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

/// What stays the same from one pass to the next.
pub(super) struct Controller<'p, 'a> {
    pub set: &'p CloneSet<'p>,
    pub revisions: &'p Revisions,
    pub cluster: &'p Cluster<'p>,
    pub instances: Instances,
    pub in_place: InPlace,
    pub budgets: UpdateBudgets<'p, 'a>,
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
