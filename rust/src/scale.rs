//! Finding the top owner of a pod or workload.

use crate::object::Reference;
use std::collections::BTreeMap;

operation!("scale": Scale => WorkloadScale);

impl Scale {
    /// Asks about this pod or workload.
    pub fn of(namespace: &str, of: Reference) -> Self {
        Self { namespace: namespace.into(), of, selector: None, active_only: None }
    }
}

records! {
    /// Finds the top owner of a pod or workload, with its replicas and its pods.
    pub struct Scale {
        /// The namespace of `of`.
        pub namespace: String,
        /// The pod or workload.
        pub of: Reference,
        /// Narrows the result's pods.
        pub selector: Option<LabelSelector>,
        /// `Some(false)` adds the pods that are terminating or finished.
        pub active_only: Option<bool>,
    }

    /// A top owner's size.
    pub struct WorkloadScale {
        /// `None` for a bare pod, and for a workload that does not exist.
        pub owner: Option<TopOwner>,
        /// `None` if the scale is unknown.
        pub replicas: Option<i64>,
        /// The owner's selector, if it has one.
        pub selector: Option<LabelSelector>,
        /// The ordinals that an Advanced StatefulSet skips.
        pub reserve_ordinals: Vec<i32>,
        /// The names of its pods.
        pub pods: Vec<String>,
    }

    /// The workload at the top of a chain of controllers.
    pub struct TopOwner {
        /// Which workload it is.
        #[serde(flatten)]
        pub reference: Reference,
        /// Its uid.
        pub uid: String,
    }

    /// Kubernetes' label selector.
    #[derive(Default)]
    #[serde(default)]
    pub struct LabelSelector {
        /// Labels that must have these values.
        pub match_labels: BTreeMap<String, String>,
        /// Requirements that must all hold.
        pub match_expressions: Vec<Requirement>,
    }

    /// One requirement of a label selector.
    #[derive(Default)]
    pub struct Requirement {
        /// The label.
        pub key: String,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
        pub operator: String,
        /// For `In` and `NotIn`.
        #[serde(default)]
        pub values: Vec<String>,
    }
}
