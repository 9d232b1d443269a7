//! The nodes that kube-scheduler would accept for a pod.

use crate::object::Object;
use std::collections::BTreeMap;

operation!("fit": Fit => FittingNodes);

impl Fit {
    /// Asks about this pod.
    pub fn new(pod: Object) -> Self {
        Self { pod }
    }
}

records! {
    /// Runs the scheduler's filters for one pod.
    pub struct Fit {
        /// It is taken as it is, but for its `nodeName`.
        pub pod: Object,
    }

    /// Where a pod can go.
    pub struct FittingNodes {
        /// The names of the nodes that accept it, sorted.
        pub nodes: Vec<String>,
        /// How many nodes each rule refuses. Rules bear the names of the scheduler's plugins, such as `NodeAffinity`.
        pub refused: BTreeMap<String, u32>,
        /// The result in one line.
        pub message: String,
        /// Why the real scheduler may answer otherwise.
        pub unknowns: Vec<Unknown>,
    }

    /// Something that the rules cannot see.
    pub struct Unknown {
        /// One word, such as `OtherScheduler` or `InputIncomplete`.
        pub reason: String,
        /// The same for people.
        pub message: String,
    }
}
