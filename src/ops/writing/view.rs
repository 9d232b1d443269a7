//! A context that is filled as the rules ask: from what has been read, and else from the caches.

use super::snapshot::{KindSnapshot, rule_resource};
use super::{Entry, Error, Pending, Read, Reads, Snapshot};
use crate::context::{Cluster, Lookup, Need, OwnerChain, ResolveError, Resource, Slot, Supply, describe_error};
use crate::json::{self, Raw};
use crate::model::{Object, Origin, Request, Status, Target, Time, some_of};
use crate::ops::admit::{disrupted_pod, has_a_say_in_evictions};
use crate::rules::budget::Scope;
use elsa::FrozenVec;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// Up to this many, reading them all is as quick as choosing among them.
const FEW_BUDGETS: usize = 4;

/// What the numbers of budgets and spreads come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    /// Stored statuses, as far as recent counts allow. No pods are listed, so the cost does not grow with the workload.
    Statuses { waiting_since: Time },
    /// The pods that were listed, and the cached ones that those lists did not ask for.
    Pods,
}

pub(super) struct View<'a> {
    pub cluster: Cluster<'a>,
    pub sources: Sources<'a>,
}

pub(super) struct Sources<'a> {
    pub snapshot: &'a Snapshot,
    pub reads: &'a Reads,
    /// Holds the statuses that stand in for stored ones.
    texts: &'a FrozenVec<String>,
    basis: Basis,
    /// How many objects have been supplied. Each gets its own position, so that an error can name it.
    supplied: u32,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, reads: &'a Reads, texts: &'a FrozenVec<String>, basis: Basis) -> Self {
        let mut cluster = Cluster::default();
        cluster.now = Some(snapshot.now);
        Self { cluster, sources: Sources { snapshot, reads, texts, basis, supplied: 0 } }
    }

    pub fn resolve<T>(&mut self, operation: impl Fn(&Cluster<'a>) -> Lookup<T>) -> Result<T, Pending> {
        self.cluster.resolve(operation, |cluster, needs| self.sources.meet(cluster, needs)).map_err(|error| match error
        {
            ResolveError::Fetch(reads) => Pending::Reads(reads),
            ResolveError::Invalid(error) => Pending::Failed(invalid(&self.cluster, &error)),
            ResolveError::Unmet(needs) => Pending::Failed(self.sources.cause(&needs)),
        })
    }

    /// Supplies the namespace's pods, so that every count is made from them.
    pub fn list_pods(&mut self) -> Result<(), Pending> {
        let namespace = &self.sources.snapshot.namespace;
        self.resolve(|cluster| cluster.pods(Some(namespace)).map(drop))
    }

    /// Supplies only the budgets that may cover the request's pod, so that the namespace's others cost next to nothing.
    /// The view then serves no other request. If the caches cannot show which those are, all are supplied as usual.
    pub fn narrow_budgets(&mut self, request: &Request<'_>) {
        // What is read of an owner may be partial, and checking for that takes every budget.
        let is_worthwhile = |all: &Vec<_>| all.len() > FEW_BUDGETS && !self.sources.reads.has_owners();
        let Some(mut budgets) = self.sources.rules(Slot::Budgets).ok().filter(is_worthwhile) else { return };
        let has_chain = self.resolve(|cluster| {
            let pod = disrupted_pod(request, cluster)?;
            pod.map_or(Ok(()), |pod| OwnerChain::of(cluster, &pod.metadata).complete().map(drop))
        });
        let (Ok(()), Ok(Some(pod))) = (has_chain, disrupted_pod(request, &self.cluster)) else { return };
        let chain = OwnerChain::of(&self.cluster, &pod.metadata);
        let is_unrelated = |scope: &Scope| matches!(scope.covers(&pod, &chain, &self.cluster), Ok(None));
        // With none at all, an eviction would pass without its pod being read. The cached labels may be old.
        let first =
            budgets.iter().copied().find(|budget| budget.object().is_some_and(|one| has_a_say_in_evictions(one, true)));
        budgets.retain(|budget| {
            first.is_some_and(|first| std::ptr::eq(first, *budget)) || !budget.scope().is_some_and(is_unrelated)
        });
        self.cluster.supply_objects(Slot::Budgets, self.sources.objects(Slot::Budgets, &budgets));
    }

    /// Later decisions see this status in place of the stored one.
    pub fn set_status(&mut self, target: &Target, status: &Status) {
        let listing =
            if matches!(status, Status::Spread(_)) { &mut self.cluster.spreads } else { &mut self.cluster.budgets };
        let Some(listing) = listing else { return };
        let stored = listing.named(&target.namespace, &target.name).iter().find(|one| one.kind == target.kind.as_str());
        if let Some(stored) = stored.cloned() {
            listing.put(Object { status: Raw(self.sources.texts.push_get(json::write(status))), ..stored });
        }
    }
}

pub(super) fn invalid(cluster: &Cluster<'_>, error: &crate::Error) -> Error {
    Error::Invalid(describe_error(cluster, error).unwrap_or_else(|| error.to_string()))
}

impl<'a> Sources<'a> {
    /// Why these needs were not met.
    pub fn cause(&self, needs: &[Need]) -> Error {
        let failure = |need| if let Err(Pending::Failed(error)) = self.entries(need) { Some(error) } else { None };
        needs.iter().find_map(failure).unwrap_or_else(|| {
            Error::Unavailable(format!(
                "the API server did not give {}",
                some_of(needs.iter().map(ToString::to_string))
            ))
        })
    }

    /// Asks for a list of each kind of budget, unless there is a recent one.
    pub fn require_recent_budgets(&self) -> Result<(), Pending> {
        let refresh = |resource| Read::Refresh { resource, namespace: self.snapshot.namespace.clone() };
        let reads: Vec<Read> = self.snapshot.budgets_to_list().map(refresh).collect();
        match reads.iter().find_map(|read| self.reads.get(read)?.entries.as_ref().err()) {
            Some(error) => Err(Pending::Failed(error.clone())),
            None if reads.is_empty() => Ok(()),
            None => Err(Pending::Reads(reads)),
        }
    }

    /// Supplies what is at hand. It asks for reads only if that is nothing, since the rest often turns out not to matter.
    fn meet(&mut self, cluster: &mut Cluster<'a>, needs: &[Need]) -> Result<(), Vec<Read>> {
        let (mut reads, mut has_met_any) = (Vec::new(), false);
        // Owners are supplied together, since each supply sorts them all.
        let mut owners = Vec::new();
        for need in needs {
            let entries = match self.entries(need) {
                Ok(entries) => entries,
                Err(Pending::Reads(more)) => {
                    reads.extend(more);
                    continue;
                }
                Err(Pending::Failed(_)) => {
                    cluster.mark_unmet(need);
                    has_met_any = true;
                    continue;
                }
            };
            has_met_any = true;
            match &need.name {
                Some(_) if entries.is_empty() => cluster.supply_not_found(need),
                Some(_) => {}
                None => cluster.mark_listed(need),
            }
            match need.slot {
                Slot::Owners => owners.extend(entries),
                Slot::Pod => cluster.pod = self.number(Slot::Pod, entries.into_iter().filter_map(Entry::pod)).pop(),
                Slot::Pods => cluster.supply_pods(self.number(Slot::Pods, entries.into_iter().filter_map(Entry::pod))),
                Slot::Nodes => supply_nodes(cluster, need, entries),
                slot => cluster.supply_objects(slot, self.objects(slot, &entries)),
            }
        }
        if !owners.is_empty() {
            cluster.supply_owners(self.number(Slot::Owners, owners.into_iter().filter_map(Entry::owner)));
        }
        if has_met_any { Ok(()) } else { Err(reads) }
    }

    fn number<Spec: Clone + 'a, Status: Clone + 'a>(
        &mut self,
        slot: Slot,
        objects: impl Iterator<Item = &'a Object<'a, Spec, Status>>,
    ) -> Vec<Object<'a, Spec, Status>> {
        let mut numbered = Vec::with_capacity(objects.size_hint().1.unwrap_or(0));
        for object in objects {
            numbered
                .push(Object { origin: Origin { field: slot.path(), index: Some(self.supplied) }, ..object.clone() });
            self.supplied += 1;
        }
        numbered
    }

    /// A budget that has no status to spend is given none, so the rules ask for its pods.
    fn objects(&mut self, slot: Slot, entries: &[&'a Entry]) -> Vec<Object<'a>> {
        let mut objects = self.number(slot, entries.iter().filter_map(|entry| entry.object()));
        let Basis::Statuses { waiting_since } = self.basis else { return objects };
        for (object, entry) in objects.iter_mut().zip(entries).filter(|(one, _)| one.kind == "PodUnavailableBudget") {
            object.status = match self.snapshot.recounts.spendable(entry, waiting_since, self.snapshot.now) {
                Some(Cow::Borrowed(status)) => Raw(status),
                Some(Cow::Owned(status)) => Raw(self.texts.push_get(status)),
                None => Raw::default(),
            };
        }
        objects
    }

    fn entries(&self, need: &Need) -> Result<Vec<&'a Entry>, Pending> {
        let namespace = self.snapshot.namespace.as_str();
        if need.namespace.as_deref().is_some_and(|other| other != namespace) {
            return Err(Pending::Failed(Error::Invalid(format!("{need} is outside the request's namespace"))));
        }
        let read = Read::Need(need.clone());
        let cached = match (need.slot, need.api_version.as_deref().zip(need.kind.as_deref()), &need.name) {
            (Slot::Pods | Slot::Nodes, ..) if self.basis != Basis::Pods => {
                return Err(Pending::Reads(vec![Read::all_pods(namespace)]));
            }
            (Slot::Pods, ..) => return self.pods(),
            (Slot::Budgets | Slot::Spreads, ..) => return self.rules(need.slot),
            // A pod that a fresh list lacks is gone, or has other labels than the cache says.
            (Slot::Pod, ..) if self.basis == Basis::Pods => None,
            _ if self.reads.get(&read).is_some() => None,
            // Absence from a cache proves nothing.
            (_, Some((api_version, kind)), Some(name)) => self.snapshot.get(api_version, kind, name).map(|e| vec![e]),
            (Slot::Owners, ..) => self.snapshot.list(Slot::Owners).map(|all| self.with_read_owners(all)),
            (slot, ..) => self.snapshot.list(slot),
        };
        cached.map_or_else(|| self.answer(read), Ok)
    }

    fn answer(&self, read: Read) -> Result<Vec<&'a Entry>, Pending> {
        match self.reads.get(&read).map(|answer| &answer.entries) {
            Some(Ok(entries)) => Ok(entries.iter().collect()),
            Some(Err(error)) => Err(Pending::Failed(error.clone())),
            None => Err(Pending::Reads(vec![read])),
        }
    }

    /// Of two copies of an object, the context keeps the newer.
    fn with_read_owners(&self, mut cached: Vec<&'a Entry>) -> Vec<&'a Entry> {
        let read = self.reads.0.values().flat_map(|answer| answer.entries.iter().flatten());
        cached.extend(read.filter(|entry| entry.owner().is_some()));
        cached
    }

    /// A silent watch would hide a new or tightened budget, so admission takes budgets only from a recent list.
    /// PodDisruptionBudgets are left out while their watch is broken. A deletion, which they may guard, has listed them.
    fn rules(&self, slot: Slot) -> Result<Vec<&'a Entry>, Pending> {
        let must_be_recent = slot == Slot::Budgets && self.basis != Basis::Pods;
        if self.snapshot.rules(slot).is_some_and(|kind| kind.is_recent || !must_be_recent) {
            let kinds = Resource::listed_for(slot).filter_map(|resource| self.snapshot.kind(resource));
            return Ok(kinds.flat_map(KindSnapshot::entries).collect());
        }
        let Some(resource) = rule_resource(slot) else { return Ok(Vec::new()) };
        let refresh = Read::Refresh { resource, namespace: self.snapshot.namespace.clone() };
        self.answer(refresh.clone()).and(Err(Pending::Reads(vec![refresh])))
    }

    /// A cached pod that a list asked for and did not bring is gone.
    fn pods(&self) -> Result<Vec<&'a Entry>, Pending> {
        let (mut pods, mut selectors) = (Vec::new(), Vec::new());
        for (read, answer) in &self.reads.0 {
            if let (Read::Pods { selector, .. }, Ok(entries)) = (read, &answer.entries) {
                selectors.extend(crate::model::LabelSelector::parse(selector));
                pods.extend(entries);
            }
        }
        if selectors.iter().any(|selector| selector.is_empty()) {
            return Ok(pods);
        }
        let Some(cached) = self.snapshot.list(Slot::Pods) else {
            return self.answer(Read::all_pods(&self.snapshot.namespace));
        };
        let was_asked_for = |pod: &Entry| selectors.iter().any(|selector| selector.matches(&pod.metadata().labels));
        pods.extend(cached.into_iter().filter(|pod| !was_asked_for(pod)));
        Ok(pods)
    }
}

/// Only the nodes that the namespace's pods are on are read, since a cluster may have thousands.
fn supply_nodes<'a>(cluster: &mut Cluster<'a>, need: &Need, mut nodes: Vec<&'a Entry>) {
    if let Ok(pods) = cluster.pods(None) {
        let used: BTreeSet<&str> = pods.iter().map(|pod| pod.spec.node_name.as_str()).collect();
        nodes.retain(|node| used.contains(node.name()));
    }
    if cluster.supply(Slot::Nodes, Supply::Each(&Vec::from_iter(nodes.into_iter().map(Entry::text)))).is_err() {
        cluster.mark_unmet(need);
    }
}
