//! The `reconcile` operation: every status as it should be, and the writes that make it so.

use crate::context::{Cluster, Lookup, LookupError, NamespacePods, all, both};
use crate::model::{BudgetStatus, Effect, Object, Rule, Settings, Sort, Status, Target, Time};
use crate::rules::budget::pdb::{Pdb, PdbState};
use crate::rules::budget::{Budget, BudgetCount, is_pdb, listing_owners_with_pods, needs_workload_list};
use crate::rules::spread::{self, Spread, SpreadState};
use crate::rules::surge;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReconcileInput<'a> {
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
    #[serde(default)]
    pub settings: Settings,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    pub budgets: Vec<ObjectStatus>,
    pub spreads: Vec<ObjectStatus>,
    pub effects: Vec<Effect>,
    /// When the clock alone changes this answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck_at: Option<Time>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ObjectStatus {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub status: Status,
    /// For a budget that applies to each group separately.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub groups: Vec<GroupStatus>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupStatus {
    pub group: String,
    pub status: BudgetStatus,
}

pub fn reconcile(ReconcileInput { context, settings }: ReconcileInput<'_>) -> Lookup<Reconciliation> {
    reconcile_cluster(&context, &settings)
}

pub fn reconcile_cluster(cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Reconciliation> {
    reconcile_within(cluster, None, settings)
}

/// The budgets and spreads of one namespace, or with `None` of every one.
pub fn reconcile_within(cluster: &Cluster<'_>, namespace: Option<&str>, settings: &Settings) -> Lookup<Reconciliation> {
    let (budgets, spreads) = subjects(cluster, namespace, settings)?;
    let mut namespaces: Vec<&str> = budgets.iter().chain(spreads).map(Object::namespace).collect();
    // A pod that is being replaced is seen to even if its budget has gone.
    let pods = cluster.pods.as_ref().map_or(&[][..], |pods| pods.within(namespace));
    namespaces.extend(pods.iter().filter(|pod| pod.is_surging()).map(|pod| pod.namespace()));
    namespaces.arrange();
    namespaces.dedup();

    // A list is asked for once, so at the widest scope that any namespace requires.
    let scope = match namespaces[..] {
        [] => return Ok(Reconciliation::default()),
        [only] => Some(only),
        _ => None,
    };
    let lacks_workloads = cluster.workloads(scope).err().filter(|_| budgets.iter().any(needs_workload_list));
    if let Some(lacking) = cluster.pods(scope).err().into_iter().chain(lacks_workloads).reduce(LookupError::and) {
        return listing_owners_with_pods(cluster, scope, || Err(lacking));
    }

    let mut result = Reconciliation::default();
    all(namespaces.into_iter().map(|namespace| {
        let namespace_pods = NamespacePods::of(cluster, namespace)?;
        let here = |all: &'_ [Object<'_>]| {
            all.partition_point(|one| one.namespace() < namespace)
                ..all.partition_point(|one| one.namespace() <= namespace)
        };
        let (budgets, spreads) = (budgets.get(here(budgets)), spreads.get(here(spreads)));
        let budgets = all(budgets.into_iter().flatten().map(|budget| result.add_budget(budget, &namespace_pods)));
        let spreads = spreads.into_iter().flatten().filter(|spread| !spread.is_terminating());
        both(budgets, all(spreads.map(|spread| result.add_spread(spread, &namespace_pods, settings))))?;
        let surge::Steps { steps, recheck_at } = surge::Steps::of(&namespace_pods, settings)?;
        result.effects.extend(steps.into_iter().map(|step| step.effect));
        result.recheck_at = Time::earliest(result.recheck_at, recheck_at);
        Ok(())
    }))?;
    if settings.read_only {
        result.effects.clear();
    }
    Ok(result)
}

/// Each budget and spread of a namespace on its own, so that an error in one stops no other.
pub fn reconcile_apart<'a>(
    cluster: &'a Cluster<'a>,
    namespace: &'a str,
    settings: &Settings,
) -> Lookup<Vec<(&'a Object<'a>, Lookup<Reconciliation>)>> {
    let (budgets, spreads) = subjects(cluster, Some(namespace), settings)?;
    let namespace_pods = NamespacePods::of(cluster, namespace)?;
    let alone = |add: &dyn Fn(&mut Reconciliation) -> Lookup<()>| {
        let mut result = Reconciliation::default();
        add(&mut result).map(|()| result)
    };
    let budgets = budgets.iter().filter(|budget| !is_pdb(budget));
    let budgets = budgets.map(|budget| (budget, alone(&|result| result.add_budget(budget, &namespace_pods))));
    let spreads = spreads.iter().filter(|spread| !spread.is_terminating());
    let spreads = spreads.map(|spread| (spread, alone(&|result| result.add_spread(spread, &namespace_pods, settings))));
    Ok(budgets.chain(spreads).collect())
}

fn subjects<'a>(
    cluster: &'a Cluster<'a>,
    namespace: Option<&str>,
    settings: &Settings,
) -> Lookup<(&'a [Object<'a>], &'a [Object<'a>])> {
    let budgets = if settings.applies(Rule::Budget) { cluster.budgets(namespace) } else { Ok(&[][..]) };
    let spreads = if settings.applies(Rule::Spread) { cluster.spreads(namespace) } else { Ok(&[][..]) };
    both(budgets, spreads)
}

impl Reconciliation {
    fn report(
        &mut self,
        object: &Object<'_>,
        status: Status,
        has_changed: bool,
        recheck_at: Option<Time>,
    ) -> ObjectStatus {
        if has_changed {
            self.effects.push(Effect::SetStatus { target: Target::of(object), status: status.clone() });
        }
        self.recheck_at = Time::earliest(self.recheck_at, recheck_at);
        ObjectStatus {
            kind: object.kind.to_string(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            status,
            groups: Vec::new(),
        }
    }

    fn add_budget(&mut self, object: &Object<'_>, namespace_pods: &NamespacePods<'_>) -> Lookup<()> {
        let report = if is_pdb(object) {
            // Kubernetes' own controller writes these.
            let state = PdbState::live(Pdb::read(object)?, namespace_pods)?;
            self.report(object, Status::Disruption(state.status.clone()), false, state.next_expiry())
        } else {
            let budget = Budget::read(object)?;
            let BudgetCount { status, states } = BudgetCount::count(&budget, namespace_pods)?;
            let groups =
                states.into_iter().filter_map(|one| Some(GroupStatus { group: one.group?, status: one.status }));
            let (has_changed, expiry) = (budget.stored_status()?.as_ref() != Some(&status), status.next_expiry());
            ObjectStatus {
                groups: groups.collect(),
                ..self.report(object, Status::Budget(status), has_changed, expiry)
            }
        };
        self.budgets.push(report);
        Ok(())
    }

    fn add_spread(
        &mut self,
        object: &Object<'_>,
        namespace_pods: &NamespacePods<'_>,
        settings: &Settings,
    ) -> Lookup<()> {
        let spread = Spread::read(object)?;
        let state = SpreadState::live(&spread, namespace_pods, settings)?;
        let pod_effects = spread::pod_effects(&spread, &state, settings)?;
        let has_changed = spread.stored_status()?.as_ref() != Some(&state.status);
        let report = self.report(object, Status::Spread(state.status), has_changed, state.recheck_at);
        self.spreads.push(report);
        self.effects.extend(pod_effects);
        Ok(())
    }
}
