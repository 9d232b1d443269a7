//! What must be read afresh before a request is decided from its pods, and the counts that those reads give.

use super::admission::is_judged_deletion;
use super::recount::Recount;
use super::view::View;
use super::{Pending, Read, Recounts};
use crate::context::{Cluster, Lookup, LookupError, MOST_GETS, NamespacePods, Need, Resource, Slot};
use crate::model::{LabelSelector, Reference, Request, Rule, Settings, Time};
use crate::ops::admit::disrupted_pod;
use crate::rules::budget::pdb::Pdb;
use crate::rules::budget::{Budget, BudgetCount, is_pdb, pdb_deletion};
use crate::rules::spread::{Placement, SpreadScope};
use crate::rules::surge;
use std::collections::BTreeMap;

/// The reads behind one request's verdict.
#[derive(Default)]
pub(super) struct ReadPlan {
    pub reads: Vec<Read>,
    /// The names of the PodUnavailableBudgets that cover its pod.
    pub budgets: Vec<String>,
}

/// A budget of either kind. One of each may have the same name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct BudgetName {
    is_pdb: bool,
    name: String,
}

/// Plans the reads of a batch. It counts each budget once, however many requests it covers.
#[derive(Default)]
pub(super) struct ReadPlanner {
    owners_by_budget: BTreeMap<BudgetName, Vec<Read>>,
}

impl ReadPlanner {
    /// Only the pods of the budgets and the spread are listed, where selectors can name them.
    pub fn plan(
        &mut self,
        view: &mut View<'_>,
        request: &Request<'_>,
        settings: &Settings,
    ) -> Result<ReadPlan, Pending> {
        let namespace = view.sources.snapshot.namespace.as_str();
        view.cluster.pod = None;
        let found = view.resolve(|cluster| match budgets_and_selectors(request, cluster, settings) {
            // The decision reports an error, if it matters to the request.
            Err(LookupError::Error(_)) => Ok((Vec::new(), None)),
            found => found,
        });
        let (budgets, selectors) = match found {
            Err(Pending::Failed(_)) => (Vec::new(), None),
            found => found?,
        };
        let pods = |selector: LabelSelector| Read::Pods { namespace: namespace.into(), selector: selector.to_string() };
        let mut reads =
            selectors.map_or_else(|| vec![Read::all_pods(namespace)], |all| all.into_iter().map(pods).collect());
        for name in &budgets {
            if !self.owners_by_budget.contains_key(name) {
                match view.resolve(|cluster| owners_counted(name, namespace, cluster)) {
                    Err(Pending::Reads(first)) => return Err(Pending::Reads(first)),
                    owners => self.owners_by_budget.insert(name.clone(), owners.unwrap_or_default()),
                };
            }
            reads.extend(self.owners_by_budget.get(name).into_iter().flatten().cloned());
        }
        let budgets = budgets.into_iter().filter(|budget| !budget.is_pdb).map(|budget| budget.name).collect();
        Ok(ReadPlan { reads, budgets })
    }
}

/// The budgets that cover the request's pod, and selectors for all the pods that are counted with it, if there are such.
fn budgets_and_selectors(
    request: &Request<'_>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<(Vec<BudgetName>, Option<Vec<LabelSelector>>)> {
    let Some(pod) = disrupted_pod(request, cluster)? else { return Ok((Vec::new(), None)) };
    let mut covering = if settings.applies(Rule::Budget) { Budget::covering(&pod, cluster)? } else { Vec::new() };
    if is_judged_deletion(request, settings) {
        covering.extend(pdb_deletion::covering(&pod, cluster, settings)?);
    }
    let mut selectors = Vec::new();
    if request.is_eviction() {
        let pdbs = Pdb::selecting(&pod, cluster)?.into_iter().filter(|pdb| surge::is_on(pdb.object));
        selectors.extend(pdbs.map(|pdb| pdb.selector));
    }
    for (budget, _) in &covering {
        selectors.push(budget.scope.selector_beside(&pod, cluster)?);
    }
    if let Some(Placement { name, .. }) = Placement::of(&pod).filter(|_| settings.applies(Rule::Spread)) {
        let spread = cluster.spreads(Some(pod.namespace()))?.iter().find(|spread| spread.name() == name);
        if let Some(Ok(scope)) = spread.map(SpreadScope::read) {
            selectors.push(cluster.selector_of(&scope.target_ref, &pod)?);
        }
    }
    let selectors = selectors.into_iter().collect::<Option<Vec<_>>>().filter(|selectors| !selectors.is_empty());
    let name = |budget: &Budget<'_>| BudgetName { is_pdb: is_pdb(budget.object), name: budget.object.name().into() };
    Ok((covering.iter().map(|(budget, _)| name(budget)).collect(), selectors))
}

fn budget_named<'a>(name: &str, namespace: &str, cluster: &'a Cluster<'a>) -> Lookup<Option<Budget<'a>>> {
    let mut budgets = cluster.budgets(Some(namespace))?.iter();
    Ok(budgets.find(|one| one.name() == name && one.kind == "PodUnavailableBudget").map(Budget::read).transpose()?)
}

/// The cached workloads whose scales make up a budget's total. Their watches can be silent too.
fn owners_counted(budget: &BudgetName, namespace: &str, cluster: &Cluster<'_>) -> Lookup<Vec<Read>> {
    let mut budgets = cluster.budgets(Some(namespace))?.iter();
    let found = budgets.find(|one| one.name() == budget.name && is_pdb(one) == budget.is_pdb);
    let Some(object) = found else { return Ok(Vec::new()) };
    let pods = NamespacePods::of(cluster, namespace)?;
    let states = if budget.is_pdb {
        vec![pdb_deletion::count(pdb_deletion::as_budget(object)?, &pods)?]
    } else {
        BudgetCount::count(&Budget::read(object)?, &pods)?.states
    };
    let workloads = states.iter().filter_map(|state| state.pod_counts.as_deref()).flat_map(|counts| &counts.workloads);
    let mut owners: Vec<Reference> = workloads.map(|(owner, _)| owner.reference()).collect();
    owners.retain(|owner| Resource::of(&owner.api_version, &owner.kind).is_some());
    let mut needs = Vec::new();
    if owners.len() > MOST_GETS {
        owners.retain(|owner| !owner.workload_kind().is_listed());
        needs.push(Need::list(Slot::Owners, Some(namespace)));
    }
    needs.extend(owners.into_iter().map(|owner| Need::object(Slot::Owners, namespace, owner)));
    Ok(needs.into_iter().map(Read::Need).collect())
}

/// Counts a budget from the pods that were asked for `at`, unless that is done.
pub(super) fn recount(view: &mut View<'_>, name: &str, at: Time, recounts: &mut Recounts) -> Result<(), Pending> {
    let snapshot = view.sources.snapshot;
    let entry = snapshot.rules(Slot::Budgets).and_then(|budgets| budgets.get(name));
    let Some(entry) = entry.filter(|entry| !recounts.has(entry, at)) else { return Ok(()) };
    let counted = view.resolve(|cluster| {
        let pods = NamespacePods::of(cluster, &snapshot.namespace)?;
        let budget = budget_named(name, &snapshot.namespace, cluster)?;
        budget.map(|budget| Recount::new(entry, &budget, &pods, at)).transpose()
    });
    match counted {
        Ok(counted) => counted.into_iter().for_each(|counted| recounts.insert(counted)),
        Err(Pending::Reads(reads)) => return Err(Pending::Reads(reads)),
        // The decision reports the failure, if this budget has a say in it.
        Err(Pending::Failed(_)) => {}
    }
    Ok(())
}
