//! The order in which a CloneSet deletes or updates its pods.

use crate::object::Object;

operation!("order": Order => PodOrder);

impl Order {
    /// Orders every active pod, with default settings.
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, clone_set: None }
    }
}

records! {
    /// Orders pods as a CloneSet would.
    pub struct Order {
        /// What the order is for.
        #[serde(rename = "for")]
        pub purpose: Purpose,
        /// The CloneSet whose pods and strategies count.
        pub clone_set: Option<Object>,
    }

    /// Pods in their order.
    pub struct PodOrder {
        /// Their names, first to go first.
        pub pods: Vec<String>,
        /// For each pod, the rule that puts it before the next one, such as `DeletionCost` or `Age`.
        pub rules: Vec<String>,
    }
}

words! {
    /// What an order is for.
    #[serde(rename_all = "camelCase")]
    pub enum Purpose {
        /// Scaling down.
        Delete,
        /// Rolling out.
        Update,
    }
}
