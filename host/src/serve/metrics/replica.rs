//! The metrics of the replica itself.

use super::objects::ObjectMetrics;
use super::register::{Labelled, register};
use crate::client::Result;
use podballast_core::model::{Reason, Settings};
use podballast_core::ops::writing::Cache;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub struct Metrics {
    registry: Registry,
    decisions: Labelled<Counter, 3>,
    writes: Labelled<Counter, 2>,
    surges: Labelled<Counter, 1>,
    cached: Labelled<Gauge, 2>,
    broken_watches: Gauge,
    leader: Gauge,
    pub refused_callers: Counter,
    pub enforcing: Labelled<Gauge, 1>,
    pub decision_seconds: Histogram,
    pub reconcile_seconds: Histogram,
    pub batch_size: Histogram,
    pub objects: ObjectMetrics,
}

impl Metrics {
    pub fn new(settings: Settings) -> Self {
        let mut registry = Registry::with_prefix("podballast");
        let all = &mut registry;
        let seconds = || Histogram::new(exponential_buckets(0.000_1, 3.0, 11));
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 10));
        Self {
            decisions: register(all, "decisions", "Decisions; in audit mode, those not enforced", Family::default()),
            writes: register(all, "writes", "Writes of statuses and pods", Family::default()),
            surges: register(all, "surges", "Steps of replacing a pod ahead of its eviction", Family::default()),
            cached: register(all, "cached_objects", "Objects in the watch caches", Family::default()),
            broken_watches: register(all, "broken_watches", "Watches that are not running", Gauge::default()),
            leader: register(all, "leader", "1 while this replica holds the Lease", Gauge::default()),
            refused_callers: register(
                all,
                "refused_callers",
                "Reviews that were not from the API server",
                Counter::default(),
            ),
            enforcing: register(all, "enforcing", "1 for a feature that is enforced, 0 if audited", Family::default()),
            decision_seconds: register(all, "decision_seconds", "From a review to its answer", seconds()),
            reconcile_seconds: register(all, "reconcile_seconds", "Counting one namespace, without writes", seconds()),
            batch_size: register(all, "batch_size", "Requests that were decided together", sizes),
            objects: ObjectMetrics::new(settings),
            registry,
        }
    }

    pub fn count_decision(&self, mode: &str, reason: Option<Reason>) {
        let word = reason.map_or("Undecided".into(), |reason| format!("{reason:?}"));
        let allowed = reason.is_some_and(Reason::allows).to_string();
        self.decisions.get_or_create(&[("mode", mode.into()), ("allowed", allowed), ("reason", word)]).inc();
    }

    pub fn count_surge(&self, step: &str) {
        self.surges.get_or_create(&[("step", step.into())]).inc();
    }

    pub fn count_write(&self, kind: &str, written: &Result<String>) {
        let outcome = match written {
            Ok(_) => "ok",
            Err(failure) if failure.is_conflict() => "conflict",
            Err(_) => "failed",
        };
        self.writes.get_or_create(&[("kind", kind.into()), ("outcome", outcome.into())]).inc();
    }

    pub fn render(&self, cache: &Cache, is_leader: bool) -> String {
        for kind in cache.kinds.iter().filter(|kind| kind.only.is_none()) {
            let labels = [("group", kind.resource.group().into()), ("kind", kind.resource.kind.into())];
            self.cached.get_or_create(&labels).set(kind.count() as i64);
        }
        self.broken_watches.set(cache.kinds.iter().filter(|kind| !kind.is_watched()).count() as i64);
        self.leader.set(is_leader.into());
        let mut text = String::new();
        // Writing to memory cannot fail.
        encode_registry(&mut text, &self.registry).and_then(|()| encode(&mut text, &self.objects.collect(cache))).ok();
        text
    }
}
