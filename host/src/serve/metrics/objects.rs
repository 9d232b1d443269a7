//! The metrics of each budget and spread. They are made anew for each scrape, so a series ends with its object.

use super::register::{Labelled, register};
use crate::clock::now;
use parking_lot::Mutex;
use podballast_core::context::Slot;
use podballast_core::model::{BudgetStatus, Object, PdbStatus, SECOND, Settings, SpreadStatus, Target, Time};
use podballast_core::ops::writing::{Cache, Entry};
use podballast_core::rules::budget::{is_pdb, pdb_deletion::guards_deletions};
use podballast_core::rules::surge;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

/// How many budgets and subsets get series. Anyone who may make one could otherwise fill Prometheus.
const MOST_REPORTED: usize = 1000;
/// A drain tries every pod again every 5 s, and one Event says enough.
const BETWEEN_EVENTS: i64 = 60 * SECOND;

pub struct ObjectMetrics {
    settings: Settings,
    /// By the object's uid.
    histories: Mutex<HashMap<String, History>>,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// The disruptions that a budget refused, or the pods that a spread had no room for.
    refusals: u64,
    last_event: Option<Time>,
    blocked_since: Option<Time>,
}

struct BudgetNumbers {
    slots: i32,
    available: i32,
    desired: i32,
    last_reserved: Option<Time>,
}

impl BudgetNumbers {
    /// `None` for a budget that nobody has counted yet.
    fn of(budget: &Object<'_>) -> Option<Self> {
        Some(if is_pdb(budget) {
            let status = budget.status.read::<Option<PdbStatus>>("status").ok()??;
            let last_reserved = status.disrupted_pods.into_values().max();
            let (slots, available, desired) =
                (status.disruptions_allowed, status.current_healthy, status.desired_healthy);
            Self { slots, available, desired, last_reserved }
        } else {
            let status = budget.status.read::<Option<BudgetStatus>>("status").ok()??;
            let last_reserved = status.disrupted_pods.into_values().chain(status.unavailable_pods.into_values()).max();
            let (slots, available) = (status.unavailable_allowed, status.current_available);
            Self { slots, available, desired: status.desired_available, last_reserved }
        })
    }
}

impl History {
    /// A slot can come and be taken between two versions of a status, which only its reservation shows.
    fn observe(&mut self, numbers: &BudgetNumbers) {
        let is_blocked = numbers.slots == 0 && numbers.desired > 0;
        self.blocked_since = self.blocked_since.or(Some(now())).max(numbers.last_reserved).filter(|_| is_blocked);
    }
}

impl ObjectMetrics {
    pub fn new(settings: Settings) -> Self {
        Self { settings, histories: Mutex::default() }
    }

    fn is_reported(&self, object: &Object<'_>) -> bool {
        !is_pdb(object) || guards_deletions(object, &self.settings) || surge::is_on(object)
    }

    fn reported<'c>(&self, cache: &'c Cache) -> impl Iterator<Item = &'c Object<'c>> {
        let kinds = cache.kinds.iter().filter(|kind| matches!(kind.resource.slot, Slot::Budgets | Slot::Spreads));
        kinds.flat_map(|kind| kind.entries()).filter_map(Entry::object).filter(|object| self.is_reported(object))
    }

    /// Takes each version of a budget that its watch brings.
    pub fn observe(&self, budget: &Object<'_>) {
        if let Some(numbers) = self.is_reported(budget).then(|| BudgetNumbers::of(budget)).flatten() {
            self.histories.lock().entry(budget.metadata.uid.to_string()).or_default().observe(&numbers);
        }
    }

    /// True if this one is to have an Event.
    pub fn count_refusal(&self, by: &Target) -> bool {
        let mut histories = self.histories.lock();
        let history = histories.entry(by.uid.clone()).or_default();
        history.refusals += 1;
        let is_due = history.last_event.is_none_or(|last| now() >= last.plus(BETWEEN_EVENTS));
        history.last_event = if is_due { Some(now()) } else { history.last_event };
        is_due
    }

    pub fn forget_deleted(&self, cache: &Cache) {
        let uids: HashSet<&str> = self.reported(cache).map(|object| object.metadata.uid.as_str()).collect();
        self.histories.lock().retain(|uid, _| uids.contains(uid.as_str()));
    }

    pub(super) fn collect(&self, cache: &Cache) -> Registry {
        let mut objects: Vec<(&Object<'_>, History)> = Vec::new();
        for object in self.reported(cache) {
            if object.kind != "WorkloadSpread" {
                self.observe(object);
            }
            objects
                .push((object, self.histories.lock().get(object.metadata.uid.as_str()).copied().unwrap_or_default()));
        }
        // Past the limit, the series go to the objects that hold something up.
        objects.sort_by_key(|(_, history)| std::cmp::Reverse((history.last_event, history.blocked_since.is_some())));
        let mut series = Series::new();
        for (object, history) in objects {
            if object.kind == "WorkloadSpread" {
                series.add_spread(object, history);
            } else {
                series.add_budget(object, history);
            }
        }
        series.registry
    }
}

struct Series {
    registry: Registry,
    count: usize,
    unreported: Gauge,
    slots: Labelled<Gauge, 3>,
    available: Labelled<Gauge, 3>,
    desired: Labelled<Gauge, 3>,
    blocked_seconds: Labelled<Gauge, 3>,
    refusals: Labelled<Counter, 3>,
    subset_pods: Labelled<Gauge, 3>,
    subset_free_places: Labelled<Gauge, 3>,
    subset_unschedulable: Labelled<Gauge, 3>,
    unplaced: Labelled<Counter, 2>,
}

impl Series {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("podballast");
        let all = &mut registry;
        let mut gauge = |name, help| register(all, name, help, Labelled::default());
        Self {
            slots: gauge("budget_slots", "Pods that may be disrupted now"),
            available: gauge("budget_available_pods", "Pods that are available"),
            desired: gauge("budget_desired_pods", "Pods that must stay available"),
            blocked_seconds: gauge("budget_blocked_seconds", "How long the budget has had no slot"),
            subset_pods: gauge("spread_subset_pods", "Pods in the subset"),
            subset_free_places: gauge("spread_subset_free_places", "Room in a subset that has a cap"),
            subset_unschedulable: gauge("spread_subset_unschedulable", "1 while new pods pass over the subset"),
            refusals: register(all, "budget_refusals", "Disruptions that this replica refused", Labelled::default()),
            unplaced: register(all, "spread_unplaced_pods", "New pods that found no room", Labelled::default()),
            unreported: register(all, "unreported_objects", "Budgets and subsets without series", Gauge::default()),
            count: 0,
            registry,
        }
    }

    fn has_room(&mut self) -> bool {
        self.count += 1;
        self.unreported.set(self.count.saturating_sub(MOST_REPORTED) as i64);
        self.count <= MOST_REPORTED
    }

    fn add_budget(&mut self, budget: &Object<'_>, history: History) {
        if !self.has_room() {
            return;
        }
        let labels = [("kind", budget.kind.as_str()), ("namespace", budget.namespace()), ("name", budget.name())];
        let labels = labels.map(|(key, value)| (key, value.to_owned()));
        self.refusals.get_or_create(&labels).inc_by(history.refusals);
        let Some(BudgetNumbers { slots, available, desired, .. }) = BudgetNumbers::of(budget) else { return };
        for (gauge, value) in [(&self.slots, slots), (&self.available, available), (&self.desired, desired)] {
            gauge.get_or_create(&labels).set(value.into());
        }
        let blocked = history.blocked_since.map_or(0, |since| (now().0 - since.0).max(0) / SECOND);
        self.blocked_seconds.get_or_create(&labels).set(blocked);
    }

    fn add_spread(&mut self, spread: &Object<'_>, history: History) {
        let (namespace, name) = (("namespace", spread.namespace().to_owned()), ("name", spread.name().to_owned()));
        for subset in spread.status.read::<SpreadStatus>("status").unwrap_or_default().subset_statuses {
            if !self.has_room() {
                continue;
            }
            self.unplaced.get_or_create(&[namespace.clone(), name.clone()]).inner().store(history.refusals, Relaxed);
            let labels = [namespace.clone(), name.clone(), ("subset", subset.name.clone())];
            self.subset_pods.get_or_create(&labels).set(subset.replicas.into());
            self.subset_unschedulable.get_or_create(&labels).set(subset.is_unschedulable().into());
            if subset.missing_replicas >= 0 {
                self.subset_free_places.get_or_create(&labels).set(subset.missing_replicas.into());
            }
        }
    }
}
