//! Makes the writes for pods that are replaced ahead of their eviction, and reports each step.

use super::events::{Event, emit};
use crate::client::{self, Api, Endpoint, Page};
use crate::serve::cache::{Store, change_pod};
use parking_lot::Mutex;
use podballast_core::context::{Resource, Slot};
use podballast_core::model::surge::SURGE;
use podballast_core::model::{Origin, Pod, Target};
use podballast_core::ops::writing::Entry;
use podballast_core::rules::surge::{self, Phase, Step};
use std::collections::BTreeSet;
use std::sync::Arc;

/// How often a pod that keeps changing is tried at an uninstall.
const TRIES: usize = 20;

pub struct Surges {
    pub store: Arc<Store>,
    /// The namespaces that may hold such a pod. They are reconciled even without a budget.
    pub namespaces: Mutex<BTreeSet<String>>,
}

impl Surges {
    /// Takes a change to a pod. A surge is finished when its pod goes, whether by our eviction or by the drain's own.
    pub fn note(&self, namespace: &str, before: Option<&Entry>, after: Option<&Entry>, is_leader: bool) {
        if after.is_some_and(Entry::is_surging) {
            self.namespaces.lock().insert(namespace.into());
        }
        let was_started = |pod: &&Pod<'_>| is_leader && !pod.is_terminating() && pod.surge_started().is_some();
        let Some(pod) = before.and_then(Entry::pod).filter(was_started) else { return };
        let has_gone = after.and_then(Entry::pod).is_none_or(Pod::is_terminating);
        let Some(workload) = pod.metadata.controller().filter(|_| has_gone) else { return };
        let [api_version, kind, name, uid] =
            [&workload.api_version, &workload.kind, &workload.name, &workload.uid].map(ToString::to_string);
        let workload = Target { api_version, kind, name, uid, resource_version: String::new(), ..Target::pod(pod) };
        self.store.metrics.count_surge("finished");
        let (api, event) =
            (self.store.api.clone(), Event::normal("SurgeFinished", format!("pod {} has left", pod.name())));
        tokio::spawn(async move { emit(&api, &workload, &event).await });
    }

    /// One after another, so that the cache has each before the next pass counts them.
    pub async fn carry_out(&self, Step { phase, effect, news }: Step) -> client::Result<()> {
        self.store.commit(&effect).await?;
        let Some((workload, message)) = news else { return Ok(()) };
        let (step, event) = match phase {
            Phase::Started => ("started", Event::normal("SurgeStarted", message)),
            Phase::Undone => ("undone", Event::warning("SurgeUndone", message)),
            Phase::Finished | Phase::Dropped => return Ok(()),
        };
        self.store.metrics.count_surge(step);
        emit(&self.store.api, &workload, &event).await;
        Ok(())
    }
}

/// Gives every marked pod back to its controller, since nobody will be left to finish.
pub async fn undo_surges(api: &Api) -> anyhow::Result<()> {
    for endpoint in Resource::listed_for(Slot::Pods).map(Endpoint::from) {
        for _ in 0..TRIES {
            let mut effects = Vec::new();
            let take = |page: &Page<'_>| {
                let pods = page.items.0.iter().filter_map(|item| Pod::parse(item.0, Origin::default()).ok());
                effects.extend(
                    pods.filter(|pod| pod.is_surging() && !pod.is_terminating()).map(|pod| surge::give_back(&pod)),
                );
            };
            api.list(&endpoint, None, SURGE, take).await?;
            if effects.is_empty() {
                return Ok(());
            }
            for effect in &effects {
                match client::found(change_pod(api, effect).await) {
                    Err(error) if !error.is_conflict() => return Err(error.into()),
                    _ => {}
                }
            }
        }
    }
    anyhow::bail!("some pods that are labelled {SURGE} could not be given back to their controllers")
}
