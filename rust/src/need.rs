//! What an operation asks for when the context does not hold enough.

use std::fmt;

words! {
    /// A part of a [`Context`](crate::Context).
    #[serde(rename_all = "camelCase")]
    pub enum Slot {
        /// Pods.
        Pods,
        /// Workloads of any kind. Take a custom kind's `spec.replicas` and `status.selector` from its `/scale`.
        Owners,
        /// PodUnavailableBudgets and PodDisruptionBudgets.
        Budgets,
        /// WorkloadSpreads.
        Spreads,
        /// Nodes.
        Nodes,
        /// PersistentVolumeClaims.
        Claims,
        /// PersistentVolumes and StorageClasses.
        Volumes,
        /// Namespaces.
        Namespaces,
        /// ControllerRevisions.
        Revisions,
        /// The one pod that an Eviction names.
        Pod,
        /// That pod's node, read uncached.
        Node,
        /// The instances of a CustomResourceDefinition that is being deleted.
        CustomObjects,
        /// HorizontalPodAutoscalers and ScaledObjects. They are used if they are there, and never asked for.
        Autoscalers,
        /// Webhook configurations. They are used if they are there, and never asked for.
        Webhooks,
        /// Objects of any other kind, whose labels [`Lint`](crate::Lint) checks. They are never asked for.
        Objects,
    }
}

records! {
    /// Something to fetch. With a `name` it is one uncached GET; without, it is a list of each of `kinds`.
    #[derive(Eq, Hash)]
    pub struct Need {
        /// Where the objects go.
        pub slot: Slot,
        /// `None` for the whole cluster.
        pub namespace: Option<String>,
        /// The version of the object that `name` names.
        pub api_version: Option<String>,
        /// The kind of the object that `name` names.
        pub kind: Option<String>,
        /// The one object to get.
        pub name: Option<String>,
        /// What to list. A kind with two versions stands twice, newest first; the first that is served is enough.
        #[serde(default)]
        pub kinds: Vec<Kind>,
    }

    /// One version of a kind.
    #[derive(Eq, Hash)]
    pub struct Kind {
        /// Such as `apps/v1`.
        pub api_version: String,
        /// Such as `Deployment`.
        pub kind: String,
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.as_ref().zip(self.name.as_ref()) {
            Some((kind, name)) => write!(f, "{kind} {name}")?,
            None => write!(f, "the slot {:?}", self.slot)?,
        }
        self.namespace.iter().try_for_each(|namespace| write!(f, " of namespace {namespace}"))
    }
}
