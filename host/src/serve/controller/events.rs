//! Events on budgets and spreads: what `kubectl describe` shows of refusals, and of the controller's work.

use crate::client::{Api, collection};
use crate::clock::now;
use crate::serve::options::NAME;
use parking_lot::Mutex;
use podballast_core::json;
use podballast_core::model::{BudgetStatus, Effect, SpreadStatus, Status, Target, counted, some_of};
use podballast_core::rules::spread::Placement;
use serde_json::json;
use std::collections::HashMap;

pub struct Event {
    kind: &'static str,
    reason: &'static str,
    message: String,
}

impl Event {
    pub fn normal(reason: &'static str, message: String) -> Self {
        Self { kind: "Normal", reason, message }
    }

    pub fn warning(reason: &'static str, message: String) -> Self {
        Self { kind: "Warning", reason, message }
    }
}

/// The fault that was last reported on each object, by namespace and uid, so that it is not reported on every pass.
#[derive(Default)]
pub struct ReportedFaults(Mutex<HashMap<(String, String), String>>);

impl ReportedFaults {
    pub fn is_new(&self, subject: &Target, fault: &str) -> bool {
        self.0.lock().insert((subject.namespace.clone(), subject.uid.clone()), fault.into()).as_deref() != Some(fault)
    }

    pub fn keep_only(&self, namespace: &str, faulty: &[&Target]) {
        self.0.lock().retain(|(own, uid), _| own != namespace || faulty.iter().any(|subject| subject.uid == *uid));
    }
}

/// What is worth telling about the effects on an object with this status.
pub fn changes(stored_status: &str, effects: &[Effect]) -> Vec<Event> {
    let (mut events, mut adopted, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    for effect in effects {
        match effect {
            Effect::SetStatus { status: Status::Budget(status), .. } => {
                let is_met = |status: &BudgetStatus| status.current_available >= status.desired_available;
                let BudgetStatus { current_available, desired_available, .. } = status;
                if !is_met(status) && is_met(&json::read(stored_status).unwrap_or_default()) {
                    let message = format!("{current_available} pods are available and {desired_available} must be");
                    events.push(Event::warning("BelowBudget", message));
                }
            }
            Effect::SetStatus { status: Status::Spread(status), .. } => {
                let marked = |status: &SpreadStatus| -> Vec<String> {
                    status.subset_statuses.iter().filter(|s| s.is_unschedulable()).map(|s| s.name.clone()).collect()
                };
                let before = marked(&json::read(stored_status).unwrap_or_default());
                events.extend(marked(status).into_iter().filter(|name| !before.contains(name)).map(|name| {
                    Event::warning("SubsetUnschedulable", format!("new pods pass over subset {name} for now"))
                }));
            }
            Effect::Annotate { target, annotations, .. } if annotations.contains_key(Placement::ANNOTATION) => {
                adopted.push(&target.name);
            }
            Effect::Delete { target } => deleted.push(&target.name),
            _ => {}
        }
    }
    for (reason, done, pods) in
        [("PodsAdopted", "adopted", adopted), ("PodsRescheduled", "deleted unschedulable", deleted)]
    {
        let message = format!("{done}: {} ({})", counted(pods.len(), "pod"), some_of(pods.iter().copied()));
        events.extend((!pods.is_empty()).then_some(Event::normal(reason, message)));
    }
    events
}

/// An event that cannot be stored is only logged.
pub async fn emit(api: &Api, subject: &Target, Event { kind, reason, message }: &Event) {
    tracing::info!(kind = subject.kind, namespace = subject.namespace, name = subject.name, reason, "{message}");
    let event = json!({
        "metadata": {"generateName": "podballast-"}, "involvedObject": subject, "source": {"component": NAME},
        "type": kind, "reason": reason, "message": message, "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
    });
    let events = collection("v1", Some(&subject.namespace), "events");
    if let Err(failure) = api.send(events.create(&Default::default(), event.to_string().into())).await {
        tracing::debug!(%failure, "an Event was not stored");
    }
}
