//! Deciding an admission request.

use crate::effect::Effect;
use crate::error::Error;
use crate::object::Object;
use crate::settings::Settings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

operation!("admit": Admit => Decision);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, from = "Object")]
enum Request {
    Given(Object),
    Made(Value),
}

impl From<Object> for Request {
    fn from(request: Object) -> Self {
        Self::Given(request)
    }
}

impl Admit {
    /// From the JSON of an AdmissionRequest, or of the AdmissionReview around one.
    pub fn from_json(request: &str) -> Result<Self, Error> {
        Ok(Self { request: Request::Given(Object::from_json(request)?), settings: Settings::default() })
    }

    /// From any type that serializes as an AdmissionRequest or AdmissionReview, such as `kube`'s.
    pub fn from_serialize(request: &impl Serialize) -> Result<Self, Error> {
        Ok(Self { request: Request::Given(Object::from_serialize(request)?), settings: Settings::default() })
    }

    /// Asks whether a pod could be evicted now. It is a dry run, so the decision has no effects. As in a webhook,
    /// PodDisruptionBudgets are left to the API server; [`Drain`](crate::Drain) judges by both kinds of budget.
    pub fn eviction(namespace: &str, pod: &str) -> Self {
        let request = json!({
            "kind": {"group": "policy", "kind": "Eviction"}, "operation": "CREATE", "subResource": "eviction",
            "namespace": namespace, "name": pod, "dryRun": true,
        });
        Self { request: Request::Made(request), settings: Settings::default() }
    }
}

/// One operation of a JSON Patch, as RFC 6902 writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
#[non_exhaustive]
pub enum PatchOperation {
    /// Adds a field, or inserts an item.
    Add {
        /// A JSON Pointer.
        path: String,
        /// The new value.
        value: Value,
    },
    /// Replaces a value.
    Replace {
        /// A JSON Pointer.
        path: String,
        /// The new value.
        value: Value,
    },
    /// Removes a field or an item.
    Remove {
        /// A JSON Pointer.
        path: String,
    },
}

records! {
    /// Decides an admission request by budgets, spreads and deletion protection.
    pub struct Admit {
        request: Request,
        /// The host's settings.
        #[serde(default)]
        pub settings: Settings,
    }

    /// The verdict on a request.
    pub struct Decision {
        /// The verdict.
        pub allowed: bool,
        /// On a denial: 429 from a budget, 403 from deletion protection, 422 for an invalid budget or spread.
        pub code: Option<u16>,
        /// Why. Allows have a reason too.
        pub reason: Reason,
        /// One line, with the objects and the numbers.
        pub message: String,
        /// Warnings for the client.
        pub warnings: Vec<String>,
        /// Changes to the request's object. Serialize the list as the response's `patch`.
        pub patch: Vec<PatchOperation>,
        /// Writes to commit before you answer. A denial and a dry run have none.
        pub effects: Vec<Effect>,
        /// The steps to the verdict.
        pub explanation: Vec<Step>,
    }

    /// One step on the way to a result.
    pub struct Step {
        /// What kind of step this is, such as `match`, `count`, `subset` or `verdict`.
        pub step: String,
        /// The budget or spread that it is about, as `Kind namespace/name`.
        pub object: Option<String>,
        /// The step in words.
        pub message: String,
        /// The numbers in the message, by name.
        #[serde(default)]
        pub numbers: BTreeMap<String, i64>,
        /// At most 20 of the pods that it is about.
        #[serde(default)]
        pub pods: Vec<PodNote>,
        /// How many more pods there are than `pods` names.
        pub more_pods: Option<usize>,
    }

    /// A pod that a step names.
    pub struct PodNote {
        /// The pod's name.
        pub name: String,
        /// Its state, such as `not ready`.
        pub why: String,
    }
}

words! {
    /// Why a request was allowed or denied.
    pub enum Reason {
        /// No rule applies to this kind of request.
        NotConcerned,
        /// The user or one of their groups is exempt.
        Exempt,
        /// The pod that the Eviction names does not exist.
        PodNotFound,
        /// The update cannot disturb the pod.
        NotDisruptive,
        /// The pod is unavailable already.
        PodUnavailable,
        /// The pod has opted out of its budgets.
        PodNotProtected,
        /// Kubernetes itself is removing the pod, and would not try again.
        CannotWait,
        /// No budget matches the pod.
        NoBudget,
        /// The budget does not protect against this operation.
        OperationNotProtected,
        /// The budget requires no pod to be available.
        NothingRequired,
        /// The pod holds a reservation already.
        AlreadyReserved,
        /// The pod's owner has more pods than it asks for.
        OwnerScalingDown,
        /// Every budget has room.
        WithinBudget,
        /// Denied: a PodUnavailableBudget has no room.
        BudgetExhausted,
        /// Denied: the budget's status cannot hold another reservation.
        TooManyReservations,
        /// Denied: under `read_only`, it is another pod's turn.
        WaitingForTurn,
        /// Denied: the budget allows one zone at a time, and pods of another are down.
        WaitingForZone,
        /// Denied: a PodDisruptionBudget has no room.
        DisruptionBudgetExhausted,
        /// The pod's replacement is started first, and the pod goes once that is ready.
        WaitingForReplacement,
        /// The object has no deletion protection.
        NotProtected,
        /// Nothing depends on the protected object any more.
        NoDependents,
        /// Denied: the object is always protected.
        DeletionProtected,
        /// Denied: something still depends on the protected object.
        HasDependents,
        /// Denied: the protection label has a value that means nothing here.
        InvalidProtectionLabel,
        /// The budget or spread that is written is valid.
        Valid,
        /// Denied: the budget or spread that is written is invalid.
        Invalid,
        /// No spread matches the pod.
        NoSpread,
        /// The patch puts the pod in a subset.
        Placed,
        /// The pod is in a subset already.
        AlreadyPlaced,
        /// No subset can take the pod, so it is admitted as it is.
        Unplaced,
    }
}
