//! What a drain is asked to do.

use crate::context::Cluster;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DrainInput<'a> {
    /// The nodes to drain together. With none and no `selector`, the whole cluster is drained in batches.
    #[serde(default)]
    pub nodes: Vec<String>,
    #[serde(default)]
    pub options: DrainOptions,
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
}

/// The first three are flags of `kubectl drain`. The two that nearly every drain needs are on by default.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DrainOptions {
    pub force: bool,
    pub ignore_daemonsets: bool,
    pub delete_emptydir_data: bool,
    /// The most nodes in one batch; half of them by default, so that replacements have somewhere to go.
    pub batch_size: Option<u32>,
    /// Chooses the nodes by label, as `kubectl -l` does. They are drained together, unless `batchSize` is set.
    pub selector: Option<String>,
    /// Adds this many empty copies of the drained nodes, taking each node in turn.
    pub spare_nodes: u32,
    pub tool: DrainTool,
    /// What else makes `passes` false.
    pub fail_on: Vec<FailOn>,
    /// The nodes vanish at once, and no budget is asked.
    pub lost: bool,
    /// Lists only this namespace's pods and workloads. The outcome still covers all of them.
    pub namespace: Option<String>,
    /// Says that `context.webhooks` has all of the cluster's, so that budgets which none of them enforces are left out.
    pub check_enforcement: bool,
}

impl Default for DrainOptions {
    fn default() -> Self {
        Self {
            force: false,
            ignore_daemonsets: true,
            delete_emptydir_data: true,
            batch_size: None,
            selector: None,
            spare_nodes: 0,
            tool: DrainTool::Kubectl,
            fail_on: Vec::new(),
            lost: false,
            namespace: None,
            check_enforcement: false,
        }
    }
}

/// What does the draining.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum DrainTool {
    Kubectl,
    Karpenter,
    ClusterAutoscaler,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FailOn {
    Stranded,
    Downtime,
}

pub(super) const FORCE: &str = "--force";
pub(super) const IGNORE_DAEMONSETS: &str = "--ignore-daemonsets";
pub(super) const DELETE_EMPTY_DIRS: &str = "--delete-emptydir-data";

impl DrainOptions {
    /// Whether that flag of kubectl's is given.
    pub fn has(&self, flag: &str) -> bool {
        match flag {
            FORCE => self.force,
            IGNORE_DAEMONSETS => self.ignore_daemonsets,
            _ => self.delete_emptydir_data,
        }
    }

    /// kubectl leaves the node in place and waits for every pod to be gone. The other ways delete the node.
    pub(super) fn keeps_nodes(&self) -> bool {
        self.tool == DrainTool::Kubectl && !self.lost
    }
}
