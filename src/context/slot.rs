//! The parts of the context bundle.

use serde::{Deserialize, Serialize};

/// A part of the context bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Slot {
    Now,
    Budgets,
    Spreads,
    Pod,
    Node,
    Owners,
    Pods,
    Nodes,
    Claims,
    Revisions,
    CustomObjects,
    Autoscalers,
    Objects,
    Volumes,
    Namespaces,
    Webhooks,
}

impl Slot {
    /// Where the slot stands in an input.
    pub const fn path(self) -> &'static str {
        match self {
            Self::Now => "context.now",
            Self::Budgets => "context.budgets",
            Self::Spreads => "context.spreads",
            Self::Pod => "context.pod",
            Self::Node => "context.node",
            Self::Owners => "context.owners",
            Self::Pods => "context.pods",
            Self::Nodes => "context.nodes",
            Self::Claims => "context.claims",
            Self::Revisions => "context.revisions",
            Self::CustomObjects => "context.customObjects",
            Self::Autoscalers => "context.autoscalers",
            Self::Objects => "context.objects",
            Self::Volumes => "context.volumes",
            Self::Namespaces => "context.namespaces",
            Self::Webhooks => "context.webhooks",
        }
    }

    /// Whether the slot's objects live in namespaces.
    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node | Self::Nodes | Self::Volumes | Self::Namespaces | Self::Webhooks)
    }

    pub fn name(self) -> &'static str {
        self.path().strip_prefix("context.").unwrap_or_default()
    }
}
