//! Planning a drain: whether it finishes, in which waves, and at what cost.

use std::collections::BTreeMap;

operation!("drain": Drain => DrainPlan);

impl Drain {
    /// Drains these nodes together. The default drains the whole cluster, in batches.
    pub fn nodes(nodes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { nodes: nodes.into_iter().map(Into::into).collect(), options: Options::default() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            force: false,
            ignore_daemonsets: true,
            delete_emptydir_data: true,
            batch_size: None,
            selector: None,
            spare_nodes: 0,
            tool: Tool::Kubectl,
            fail_on: Vec::new(),
            lost: false,
            namespace: None,
            check_enforcement: false,
        }
    }
}

records! {
    /// Plans a drain, by both kinds of budget and the scheduler's rules.
    #[derive(Default)]
    #[serde(default)]
    pub struct Drain {
        /// The nodes to drain together. With none and no selector, the whole cluster is drained in batches.
        pub nodes: Vec<String>,
        /// How the drain is made.
        pub options: Options,
    }

    /// How a drain is made.
    #[serde(default, deny_unknown_fields)]
    pub struct Options {
        /// kubectl's `--force`.
        pub force: bool,
        /// kubectl's `--ignore-daemonsets`; on by default.
        pub ignore_daemonsets: bool,
        /// kubectl's `--delete-emptydir-data`; on by default.
        pub delete_emptydir_data: bool,
        /// The most nodes in one batch; half of them by default.
        pub batch_size: Option<u32>,
        /// Chooses the nodes by label, as `kubectl -l` does.
        pub selector: Option<String>,
        /// Adds this many empty copies of the drained nodes.
        pub spare_nodes: u32,
        /// What does the draining.
        pub tool: Tool,
        /// What else makes [`DrainPlan::passes`] false.
        pub fail_on: Vec<FailOn>,
        /// The nodes vanish at once, and no budget is asked.
        pub lost: bool,
        /// Lists only this namespace's pods and workloads. The outcome still covers all of them.
        pub namespace: Option<String>,
        /// Says that the context has all of the cluster's webhooks, so that budgets which none enforces are left out.
        pub check_enforcement: bool,
    }

    /// What a drain will do.
    pub struct DrainPlan {
        /// Whether it finishes.
        pub outcome: Outcome,
        /// Whether it finishes with nothing that [`Options::fail_on`] names.
        pub passes: bool,
        /// The worst of the plan, in one line.
        pub message: String,
        /// The evictions that pass together. Empty for batches.
        pub waves: Vec<Vec<DrainedPod>>,
        /// What stops it, the worst first.
        pub blockers: Vec<Blocker>,
        /// The workloads that end, or may end, with fewer pods than they had.
        pub stranded: Vec<Stranded>,
        /// The workloads that have no ready pod for a while.
        pub downtime: Vec<Downtime>,
        /// What does not stop it, but may surprise.
        pub notes: Vec<Note>,
        /// How long it takes, if it finishes.
        pub duration_seconds: Option<u64>,
        /// Where room is lacking: a value of [`Options::spare_nodes`] that would do.
        pub spare_nodes: Option<u32>,
        /// The pods that it leaves where they are. Empty for batches.
        pub skipped: Vec<DrainedPod>,
        /// The flags that `kubectl drain` needs here.
        pub flags: Vec<String>,
        /// For a whole cluster: the nodes that can be drained together, in order.
        pub batches: Vec<Vec<String>>,
        /// How much the context held, so that a partial one stands out.
        pub read: ObjectsRead,
        /// What the plan takes for granted.
        pub assumptions: Vec<String>,
    }

    /// The size of a plan's context.
    pub struct ObjectsRead {
        /// How many nodes.
        pub nodes: usize,
        /// How many pods.
        pub pods: usize,
        /// How many budgets.
        pub budgets: usize,
    }

    /// A pod on a node that is drained.
    pub struct DrainedPod {
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its node.
        pub node: String,
        /// What it is charged to or loses, or why it stays.
        pub note: Option<String>,
        /// In a wave: its replacement is started first.
        #[serde(default)]
        pub surges: bool,
    }

    /// One cause that stops a drain.
    pub struct Blocker {
        /// The outcome that it alone would give.
        pub outcome: Outcome,
        /// The cause.
        pub reason: BlockReason,
        /// The budget that refuses, as `Kind namespace/name`.
        pub budget: Option<String>,
        /// The pods that cannot leave.
        pub pods: Vec<DrainedPod>,
        /// Where a replacement finds no node: how many nodes each of the scheduler's rules refuses.
        #[serde(default)]
        pub refused: BTreeMap<String, u32>,
        /// The cause in words.
        pub message: String,
        /// The smallest change that clears it.
        pub fix: String,
        /// The ways to make that fix by changing objects. Any one of them does it.
        #[serde(default)]
        pub edits: Vec<Edit>,
    }

    /// One way to make a blocker's fix.
    pub struct Edit {
        /// The edit in words.
        pub message: String,
        /// All of these make it.
        pub patches: Vec<ObjectPatch>,
    }

    /// A change to one object.
    pub struct ObjectPatch {
        /// The object's namespace.
        pub namespace: String,
        /// The object.
        pub object: crate::Reference,
        /// A JSON merge patch, as `kubectl patch --type merge` takes.
        #[serde(deserialize_with = "through_value")]
        pub patch: crate::Object,
    }

    /// A pod's controller, the Deployment above that, or a pod that has no controller.
    pub struct Workload {
        /// Its kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
    }

    /// A workload that ends, or may end, with fewer pods than it had.
    pub struct Stranded {
        /// Which one.
        pub workload: Workload,
        /// False if it turns on the scheduler's choices, or on something that the input cannot show.
        pub certain: bool,
        /// Why.
        pub message: String,
    }

    /// A workload that has no ready pod for a while.
    pub struct Downtime {
        /// Which one.
        pub workload: Workload,
        /// Why.
        pub message: String,
    }

    /// Something that does not stop a drain, but may surprise.
    pub struct Note {
        /// One word, such as `ToleratesCordon` or `EvictionWebhook`.
        pub reason: String,
        /// The same for people.
        pub message: String,
        /// The pods that it is about.
        pub pods: Vec<DrainedPod>,
    }
}

words! {
    /// Whether a drain finishes, from best to worst.
    pub enum Outcome {
        /// It does. Each wave waits for the replacements of the one before.
        Finishes,
        /// It goes on only once something that is down or stuck now recovers.
        Waits,
        /// It turns on something that the input cannot show.
        Depends,
        /// It cannot finish until something is changed.
        Never,
    }

    /// Why a drain stops.
    pub enum BlockReason {
        /// A budget allows no disruption, even with every pod available.
        BudgetNeverAllows,
        /// Pods that are down use the budget up.
        PodsUnavailable,
        /// An evicted pod is not replaced, so the budget does not recover.
        NoReplacement,
        /// The budget allows one zone at a time, and pods of another are down.
        OtherZone,
        /// A budget needs the scale of an owner that has none.
        ScaleUnknown,
        /// Several PodDisruptionBudgets match one pod, which the API server refuses.
        SeveralBudgets,
        /// kubectl needs a flag that the options lack.
        NeedsFlag,
        /// The tool honours an annotation that keeps the pod or node in place.
        DoNotDisrupt,
        /// A finalizer holds a pod that is terminating.
        Finalizer,
        /// A node that is not ready cannot confirm that its pods have stopped.
        NodeNotReady,
        /// A Job under the budget must end first.
        JobRunning,
        /// It turns on a race, a choice of node, preemption, or a rule that is not modelled.
        SchedulerDecides,
        /// An autoscaler made these nodes, and may add the one that is needed.
        NeedsNewNode,
        /// An operator manages the budget or its pods, and may make way.
        OperatorDecides,
        /// The context lacks an object that the answer depends on.
        InputIncomplete,
    }

    /// What does the draining.
    #[serde(rename_all = "kebab-case")]
    pub enum Tool {
        /// `kubectl drain`.
        Kubectl,
        /// Karpenter.
        Karpenter,
        /// The Cluster Autoscaler.
        ClusterAutoscaler,
    }

    /// A cost that fails a plan although the drain finishes.
    #[serde(rename_all = "camelCase")]
    pub enum FailOn {
        /// Any entry in [`DrainPlan::stranded`].
        Stranded,
        /// Any entry in [`DrainPlan::downtime`].
        Downtime,
    }
}

/// Inside a tagged action, serde no longer has the text that an `Object` keeps.
fn through_value<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<crate::Object, D::Error> {
    let value: serde_json::Value = serde::Deserialize::deserialize(deserializer)?;
    serde_json::from_str(&value.to_string()).map_err(serde::de::Error::custom)
}
