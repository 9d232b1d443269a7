//! What one pass of the CloneSet controller does.

use super::replica::{Replica, State};
use crate::model::{Sort, Step, counted};
use serde::Serialize;

/// What one pass does. Each list is sorted by name.
#[derive(Debug, Clone, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub create: Vec<NewPod>,
    pub delete: Vec<String>,
    pub update: Vec<PodUpdate>,
    pub lifecycle: Vec<Transition>,
    /// The claims that the new pods need and that do not exist.
    pub create_claims: Vec<String>,
    pub delete_claims: Vec<String>,
    /// The limits that keep it from doing more, with their numbers.
    pub holds: Vec<Step>,
    pub message: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NewPod {
    pub name: String,
    pub instance_id: String,
    pub revision: String,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodUpdate {
    pub name: String,
    pub how: How,
    pub revision: String,
    /// Why it cannot be updated in place, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum How {
    InPlace,
    /// The pod is marked, and a later step deletes it.
    Recreate,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Transition {
    pub name: String,
    pub state: State,
}

impl Batch {
    pub fn changes_pods(&self) -> bool {
        !(self.create.is_empty() && self.delete.is_empty() && self.update.is_empty() && self.lifecycle.is_empty())
    }

    /// Whether it does nothing although the CloneSet is not as its spec asks.
    pub fn is_stuck(&self) -> bool {
        !self.changes_pods() && self.holds.iter().any(|hold| !matches!(hold.step, "partition" | "onDelete"))
    }

    pub(super) fn transition(&mut self, replica: &Replica<'_>, state: State) {
        self.lifecycle.push(Transition { name: replica.name.to_string(), state });
    }

    /// Sorts the lists, and writes the message.
    pub(super) fn finish(&mut self) {
        self.create.arrange_by(|a, b| a.name.cmp(&b.name));
        self.update.arrange_by(|a, b| a.name.cmp(&b.name));
        self.lifecycle.arrange_by(|a, b| a.name.cmp(&b.name));
        [&mut self.delete, &mut self.create_claims, &mut self.delete_claims].into_iter().for_each(|l| l.arrange());
        let actions = [
            ("create", self.create.len()),
            ("delete", self.delete.len()),
            ("update", self.update.len()),
            ("change the lifecycle state of", self.lifecycle.len()),
        ];
        let actions = actions.iter().filter(|(_, count)| *count > 0);
        let actions: Vec<_> = actions.map(|(verb, count)| format!("{verb} {}", counted(*count, "pod"))).collect();
        let holds: Vec<_> = self.holds.iter().map(|hold| hold.message.as_str()).collect();
        self.message = match (actions.is_empty(), holds.is_empty()) {
            (false, _) => actions.join(" and "),
            (true, true) => "there is nothing to do".into(),
            (true, false) => format!("nothing can move: {}", holds.join("; ")),
        };
    }
}
