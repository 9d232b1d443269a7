//! What the programs behind a CloneSet's lifecycle hooks do to a pod, for a simulation.

use super::{CloneSet, State};
use crate::model::patch::entry;
use serde_json::Value;

impl CloneSet<'_> {
    /// Takes off, or puts on, the labels and finalizers that a pod in this state waits for.
    pub fn answer_hook(&self, state: State, pod: &mut Value) {
        let Some(hooks) = &self.hooks else { return };
        let (Some(hook), is_carried) = (match state {
            State::PreparingDelete => (&hooks.pre_delete, false),
            State::PreparingUpdate => (&hooks.in_place_update, false),
            State::Updated => (&hooks.in_place_update, true),
            State::PreparingNormal => (&hooks.pre_normal, true),
            State::Normal | State::Updating | State::Unknown => return,
        }) else {
            return;
        };
        for (key, value) in &hook.labels_handler {
            if is_carried {
                *entry(pod, &["metadata", "labels", key]) = value.as_str().into();
            } else if let Some(Value::Object(labels)) = pod.pointer_mut("/metadata/labels") {
                labels.remove(key);
            }
        }
        if !hook.finalizers_handler.is_empty() {
            let finalizers = entry(pod, &["metadata", "finalizers"]);
            let own = hook.finalizers_handler.iter().map(|finalizer| Value::from(finalizer.as_str()));
            let others = finalizers.as_array().into_iter().flatten().filter(|one| own.clone().all(|own| own != **one));
            *finalizers = others.cloned().chain(own.clone().filter(|_| is_carried)).collect();
        }
    }
}
