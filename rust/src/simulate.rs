//! Playing one action on a model cluster.

use crate::admit::Decision;
use crate::context::Context;
use crate::drain::ObjectPatch;
use crate::fit::Unknown;
use crate::object::{Object, Reference};
use crate::rollout::Pass;
use crate::settings::Settings;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

operation!("simulate": Simulate => Simulation);

impl Simulate {
    /// Plays this action, with default settings.
    pub fn new(action: Action) -> Self {
        Self { action, settings: Settings::default() }
    }
}

/// Something that happens to the cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Only brings the statuses up to date.
    Look,
    /// Like `Look`, and says which rule the pod fails on each node.
    Explain(PodName),
    /// Has the controllers catch up with the specs, as they do after `kubectl apply`.
    Apply,
    /// Changes a workload, a budget or an autoscaler, such as by an edit that a drain plan offers.
    Patch(ObjectPatch),
    /// Evicts the pod if that is admitted. Its controller replaces it.
    Evict(PodName),
    /// Deletes the pod if that is admitted. Its controller replaces it.
    Delete(PodName),
    /// Gives the pod's first container another image, if that is admitted.
    Update(PodName),
    /// Makes the pod unready.
    Fail(PodName),
    /// Cordons a node, and tries each of its pods once.
    Drain {
        /// The node's name.
        name: String,
    },
    /// Cordons several nodes, and tries each of their pods once.
    DrainNodes {
        /// The nodes' names.
        nodes: Vec<String>,
        /// Try only these, each as `namespace/name`.
        pods: Option<Vec<String>>,
    },
    /// Takes nodes and their pods away at once.
    Lose {
        /// The nodes' names.
        nodes: Vec<String>,
    },
    /// Adds a copy of each of the nodes, with only its DaemonSets' pods.
    AddNodes {
        /// The names of the nodes to copy.
        nodes: Vec<String>,
    },
    /// Uncordons a node.
    Uncordon {
        /// The node's name.
        name: String,
    },
    /// Scales a workload.
    Scale {
        /// The workload's namespace.
        namespace: String,
        /// The workload.
        workload: Reference,
        /// Its new size.
        replicas: u32,
    },
    /// Makes one pass of a CloneSet's controller.
    Rollout {
        /// The CloneSet's namespace.
        namespace: String,
        /// The CloneSet.
        workload: Reference,
    },
    /// Moves the clock on.
    Tick {
        /// By how much.
        seconds: u32,
    },
    /// Makes the missing pods, and turns every scheduled pod ready.
    Ready,
    /// Like `Ready`, but pods that run and are unready stay so.
    Start,
    /// Lets time pass until nothing more happens by itself.
    Wait {
        /// The namespace of `workload`.
        namespace: String,
        /// A CloneSet whose controller makes no pass meanwhile.
        workload: Option<Reference>,
    },
}

/// Names a pod.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PodName {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// A model cluster holds all its workloads, so the next call need not ask for them.
fn whole_cluster<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Context, D::Error> {
    let mut context = Context::deserialize(deserializer)?;
    context.mark_owners_listed(None);
    Ok(context)
}

records! {
    /// Applies one action: requests go through admission, effects are committed, and controllers react.
    pub struct Simulate {
        /// What happens.
        pub action: Action,
        /// The settings of the model's webhook.
        #[serde(default)]
        pub settings: Settings,
    }

    /// The cluster after an action.
    pub struct Simulation {
        /// Start the next call with it.
        #[serde(deserialize_with = "whole_cluster")]
        pub context: Context,
        /// What happened, in order.
        pub events: Vec<Event>,
        /// The cluster, summed up for display.
        pub overview: Overview,
        /// For [`Action::Rollout`]: the pass that the controller made.
        pub batch: Option<Pass>,
        /// For [`Action::Explain`].
        pub nodes: Option<NodeVerdicts>,
    }

    /// What each node says to one pod.
    pub struct NodeVerdicts {
        /// The first of the scheduler's rules that the pod fails, by the name of the node. The other nodes accept it.
        pub refused: BTreeMap<String, String>,
        /// Why the real scheduler may answer otherwise.
        pub unknowns: Vec<Unknown>,
    }

    /// One thing that happened.
    pub struct Event {
        /// The event in one line.
        pub message: String,
        /// The AdmissionRequest, if the event is an admission.
        pub request: Option<Object>,
        /// The decision on that request.
        pub decision: Option<Decision>,
    }

    /// A cluster, summed up for display.
    pub struct Overview {
        /// The model's time, in RFC 3339.
        pub now: String,
        /// Its nodes.
        pub nodes: Vec<NodeView>,
        /// Its pods.
        pub pods: Vec<PodView>,
        /// Its top owners.
        pub workloads: Vec<WorkloadView>,
        /// Its budgets, or each group of one.
        pub budgets: Vec<BudgetGauge>,
        /// The subsets of its spreads.
        pub subsets: Vec<SubsetGauge>,
    }

    /// A node in an overview.
    pub struct NodeView {
        /// Its name.
        pub name: String,
        /// Empty if it has none.
        pub zone: String,
        /// Whether it is unschedulable.
        pub cordoned: bool,
        /// `None` if the node does not say what it has room for.
        pub requested: Option<Requested>,
    }

    /// How much of a node's allocatable resources its pods request, in percent.
    pub struct Requested {
        /// Of its CPU.
        pub cpu: i64,
        /// Of its memory.
        pub memory: i64,
        /// Of the number of pods that it may run.
        pub pods: i64,
    }

    /// A pod in an overview.
    pub struct PodView {
        /// Which pod it is.
        #[serde(flatten)]
        pub pod: PodName,
        /// Empty until it is scheduled.
        pub node: String,
        /// Its top owner's position in [`Overview::workloads`].
        pub workload: Option<usize>,
        /// The subset that it is placed in.
        pub subset: Option<String>,
        /// Why it is unavailable; `None` if it is available.
        pub unavailable: Option<String>,
        /// It is on its way up, and not failing.
        pub starting: bool,
        /// It is not at its CloneSet's update revision.
        pub outdated: bool,
        /// Its replacement is being started ahead of its eviction.
        pub surging: bool,
    }

    /// A top owner in an overview.
    pub struct WorkloadView {
        /// Its namespace.
        pub namespace: String,
        /// Which workload it is.
        pub reference: Reference,
        /// `None` if it cannot be scaled.
        pub replicas: Option<i64>,
        /// How many of its pods are available.
        pub available: i64,
        /// A CloneSet's, for [`Rollout`](crate::Rollout).
        pub revisions: Option<Revisions>,
    }

    /// The names of a CloneSet's two ControllerRevisions.
    pub struct Revisions {
        /// The one that it comes from.
        pub current_revision: String,
        /// The one that it is going to.
        pub update_revision: String,
    }

    /// A budget's numbers.
    pub struct BudgetGauge {
        /// `PodUnavailableBudget` or `PodDisruptionBudget`.
        pub kind: String,
        /// The budget's namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// `None` unless the budget applies to each group separately.
        pub group: Option<String>,
        /// How many pods there should be.
        pub total: i64,
        /// How many are available.
        pub available: i64,
        /// How many must be.
        pub desired: i64,
        /// How many hold a reservation.
        pub reserved: i64,
        /// How many more may be disrupted.
        pub allowed: i64,
    }

    /// A subset's numbers.
    pub struct SubsetGauge {
        /// The spread's namespace.
        pub namespace: String,
        /// The spread's name.
        pub spread: String,
        /// The subset's name.
        pub name: String,
        /// How many pods it has.
        pub replicas: i64,
        /// How many it may have.
        pub cap: Option<i64>,
        /// How many it should have at least.
        pub minimum: i64,
        /// In percent; `None` unless the spread fills evenly.
        pub share: Option<i64>,
        /// Whether an adaptive spread is passing it over.
        pub unschedulable: bool,
    }
}
