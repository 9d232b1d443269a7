//! What a CloneSet's controller does next.

use crate::admit::Step;
use crate::object::Object;

operation!("rollout": Rollout => NextPass);

impl Rollout {
    /// One pass, between the ControllerRevisions with these names.
    pub fn new(clone_set: Object, current_revision: &str, update_revision: &str) -> Self {
        let (current_revision, update_revision) = (current_revision.into(), update_revision.into());
        Self { clone_set, current_revision, update_revision, play: false }
    }
}

records! {
    /// Works out a CloneSet's next pass, or all of them.
    pub struct Rollout {
        /// The CloneSet.
        pub clone_set: Object,
        /// The name of the ControllerRevision that it comes from.
        pub current_revision: String,
        /// The name of the one that it is going to.
        pub update_revision: String,
        /// Also play the passes to the end.
        #[serde(default)]
        pub play: bool,
    }

    /// The next pass, and the rest if they were asked for.
    pub struct NextPass {
        /// The next pass.
        #[serde(flatten)]
        pub pass: Pass,
        /// Present with [`Rollout::play`].
        pub play: Option<Play>,
    }

    /// What one pass of the controller does. Each list is sorted by name.
    pub struct Pass {
        /// The pods to create.
        pub create: Vec<NewPod>,
        /// The names of the pods to delete.
        pub delete: Vec<String>,
        /// The pods to update.
        pub update: Vec<PodUpdate>,
        /// The pods whose lifecycle state changes.
        pub lifecycle: Vec<Transition>,
        /// The claims that the new pods need and that do not exist.
        pub create_claims: Vec<String>,
        /// The claims to delete.
        pub delete_claims: Vec<String>,
        /// The limits that keep it from doing more, with their numbers.
        pub holds: Vec<Step>,
        /// The pass in one line.
        pub message: String,
    }

    /// A pod to create.
    pub struct NewPod {
        /// Its name.
        pub name: String,
        /// The id that it shares with its claims.
        pub instance_id: String,
        /// The revision to make it from.
        pub revision: String,
    }

    /// A pod to update.
    pub struct PodUpdate {
        /// Its name.
        pub name: String,
        /// The revision that it goes to.
        pub revision: String,
        /// How it gets there.
        pub how: How,
        /// Why it cannot be updated in place, where that was asked for.
        pub why: Option<String>,
    }

    /// A pod's next lifecycle state.
    pub struct Transition {
        /// The pod's name.
        pub name: String,
        /// The new value of its label `lifecycle.apps.kruise.io/state`.
        pub state: String,
    }

    /// A rollout, played to its end.
    pub struct Play {
        /// How it ends.
        pub outcome: Outcome,
        /// The outcome in one line.
        pub message: String,
        /// The passes that change something, in order.
        pub batches: Vec<Pass>,
        /// The limits that bind at the end.
        pub holds: Vec<Step>,
        /// What the play takes for granted.
        pub assumptions: Vec<String>,
    }
}

words! {
    /// How a pod is updated.
    pub enum How {
        /// Its containers are restarted with new images.
        InPlace,
        /// It is deleted, and made anew.
        Recreate,
    }

    /// How a rollout ends.
    pub enum Outcome {
        /// The CloneSet is as its spec asks, partition included.
        Complete,
        /// Nothing can move.
        Stuck,
        /// It was still moving at the limit of a play's work.
        Unfinished,
    }
}
