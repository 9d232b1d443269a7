//! Runs every check over a cluster, namespace by namespace.

use super::placement::{self, Placement};
use super::unseen::Unseen;
use super::workloads::Workloads;
use super::{Report, budgets, labels, spelling, spreads};
use crate::Error;
use crate::context::{Cluster, End, Lookup, OwnerChain, all, both};
use crate::model::{Object, Owner, Settings, Sort, WorkloadKind};
use crate::rules::budget::Scope;
use crate::rules::scheduling::Arena;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LintInput<'a> {
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
    #[serde(default)]
    pub settings: Settings,
}

pub fn lint(mut input: LintInput<'_>) -> Lookup<Report> {
    // A repository holds many files that are no manifests.
    input.context.gaps.clear();
    lint_cluster(&input.context, &input.settings)
}

/// Asks for the targets and controllers that no list holds. `lint` never does, since manifests cannot supply them.
pub fn custom_owners(cluster: &Cluster<'_>) -> Lookup<()> {
    let aimed = cluster.budgets(None)?.iter().chain(cluster.spreads(None)?);
    let targets = aimed.filter_map(|object| Some((object.namespace(), Scope::read(object).ok()?.target_ref?)));
    let targets = targets
        .filter(|(_, target)| target.error().is_none())
        .map(|(namespace, target)| cluster.owner(namespace, &target).map(drop));
    let chains = cluster.pods(None)?.iter().map(|pod| OwnerChain::of(cluster, &pod.metadata));
    let unfetched = chains.filter(|chain| matches!(chain.end, End::Unfetched(_)));
    all(targets.chain(unfetched.map(|chain| chain.complete().map(drop)))).map(drop)
}

/// Client libraries leave these out of a list's items, and in a slot of several kinds nothing can be checked without them.
fn require_kind<Spec, Status>(object: &Object<'_, Spec, Status>) -> Result<(), Error> {
    match [("kind", &object.kind), ("apiVersion", &object.api_version)].iter().find(|(_, text)| text.is_empty()) {
        Some((field, _)) => {
            Err(object.locate(Error::at(*field, "this field is required; take it from the object's list")))
        }
        None => Ok(()),
    }
}

/// The namespaces that have a budget, a spread or a workload.
pub fn namespaces<'c>(cluster: &'c Cluster<'_>) -> Vec<&'c str> {
    let policies = [&cluster.budgets, &cluster.spreads].into_iter().flatten().flat_map(|listing| listing.all());
    let mut namespaces: Vec<&str> = policies.map(Object::namespace).collect();
    namespaces.extend(cluster.known_owners(None).iter().map(Object::namespace));
    namespaces.arrange();
    namespaces.dedup();
    namespaces
}

/// `pods`, `nodes`, `autoscalers` and `objects` add findings if they are there, and are never asked for.
pub fn lint_cluster(cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Report> {
    let ((budgets, _), owners) = both(both(cluster.budgets(None), cluster.spreads(None)), cluster.workloads(None))?;
    let others = cluster.objects.as_ref().map_or(&[][..], |objects| objects.all());
    owners.iter().try_for_each(require_kind)?;
    budgets.iter().chain(others).try_for_each(require_kind)?;

    let mut report = Report::default();
    let (unseen, nodes, arena) = (Unseen::of(cluster), placement::empty_nodes(cluster), Arena::new());
    let mut placement = nodes.as_ref().map(|nodes| Placement::new(nodes, &arena)).transpose()?;
    for namespace in namespaces(cluster) {
        let workloads = Workloads::of(cluster, &unseen, namespace, &mut report);
        budgets::check(cluster.budgets(Some(namespace))?, &workloads, settings, &mut report);
        spreads::check(cluster.spreads(Some(namespace))?, &workloads, settings, &mut report);
        if let Some(placement) = &mut placement {
            // A Deployment stands for its ReplicaSets.
            let is_own = |owner: &Owner<'_>| {
                owner.workload_kind() != WorkloadKind::ReplicaSet || owner.metadata.controller().is_none()
            };
            workloads.all.iter().filter(|one| is_own(one.owner)).for_each(|one| placement.check(one, &mut report));
        }
    }
    for owner in owners {
        spelling::check_kind(owner, &mut report);
        labels::check(owner, &mut report);
    }
    others.iter().for_each(|object| spelling::check_kind(object, &mut report));
    let Cluster { objects, claims, autoscalers, budgets, spreads, volumes, namespaces, webhooks, .. } = cluster;
    [objects, claims, autoscalers, budgets, spreads, volumes, namespaces, webhooks]
        .into_iter()
        .flatten()
        .flat_map(|listing| listing.all())
        .for_each(|object| labels::check(object, &mut report));
    report.findings.arrange_by(|a, b| (a.severity, &a.object, a.code).cmp(&(b.severity, &b.object, b.code)));
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::super::{Code, Severity};
    use super::*;
    use crate::testing::{cluster, object, reference, spread, workload};
    use serde_json::{Value, json};

    fn findings(slots: Value) -> Vec<(Code, Severity)> {
        let report = lint_cluster(&cluster(slots), &Settings::default()).unwrap();
        report.findings.iter().map(|finding| (finding.code, finding.severity)).collect()
    }

    fn pdb(min_available: i32) -> Value {
        let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "minAvailable": min_available, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        object("policy/v1", "PodDisruptionBudget", "web", spec)
    }

    #[test]
    fn a_budget_is_checked_against_its_workloads_size() {
        let with =
            |budgets: &[Value]| findings(json!({"owners": [workload("Deployment", "web", 2)], "budgets": budgets}));
        assert_eq!(with(&[]), [(Code::WorkloadWithoutBudget, Severity::Warning)]);
        assert_eq!(with(&[pdb(0)]), [(Code::BudgetAllowsEverything, Severity::Warning)]);
        assert_eq!(with(&[pdb(1)]), []);
        assert_eq!(with(&[pdb(2)]), [(Code::BudgetNeverAllows, Severity::Error)]);
    }

    #[test]
    fn a_budget_that_guards_deletions_must_leave_room_for_updates() {
        let with = |protect: &str| {
            let mut budget = pdb(2);
            budget["metadata"]["annotations"] = json!({"podballast.dev/protect": protect});
            let found = findings(json!({"owners": [workload("StatefulSet", "web", 2)], "budgets": [budget]}));
            Vec::from_iter(found.into_iter().map(|(code, _)| code))
        };
        assert_eq!(with("EVICT"), [Code::BudgetNeverAllows]);
        assert_eq!(with("DELETE"), [Code::BudgetNeverAllows, Code::BudgetBlocksUpdate]);
        assert_eq!(with("yes"), [Code::InvalidObject, Code::BudgetNeverAllows, Code::BudgetBlocksUpdate]);
    }

    #[test]
    fn a_spread_must_have_room_for_its_target() {
        let web = workload("Deployment", "web", 3);
        let zones =
            spread("zones", json!({"targetRef": reference(&web), "subsets": [{"name": "a", "maxReplicas": 2}]}));
        let found = findings(json!({"owners": [web], "budgets": [pdb(1)], "spreads": [zones]}));
        assert_eq!(found, [(Code::SpreadTooSmall, Severity::Error)]);
    }

    #[test]
    fn an_annotation_hides_a_finding() {
        let mut budget = pdb(2);
        budget["metadata"]["annotations"] = json!({"podballast.dev/ignore": "budget-overlap, budget-never-allows"});
        assert_eq!(findings(json!({"owners": [workload("Deployment", "web", 2)], "budgets": [budget]})), []);
    }
}
