//! Runs every check over a cluster, namespace by namespace.

use super::workloads::Workloads;
use super::{Report, budgets, labels, spreads};
use crate::Error;
use crate::context::{Cluster, End, Lookup, OwnerChain, all, both};
use crate::model::{Object, Settings, Sort};
use crate::rules::budget::Scope;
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
        .filter(|(_, target)| target.fault().is_none())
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

/// `pods`, `autoscalers` and `objects` add findings if they are there, and are never asked for.
pub fn lint_cluster(cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Report> {
    let ((budgets, spreads), owners) =
        both(both(cluster.budgets(None), cluster.spreads(None)), cluster.workloads(None))?;
    owners.iter().try_for_each(require_kind)?;
    budgets.iter().chain(cluster.objects.iter().flat_map(|objects| objects.all())).try_for_each(require_kind)?;
    let mut namespaces: Vec<&str> = budgets.iter().chain(spreads).map(Object::namespace).collect();
    namespaces.extend(owners.iter().map(Object::namespace));
    namespaces.arrange();
    namespaces.dedup();

    let mut report = Report::default();
    for namespace in namespaces {
        let workloads = Workloads::of(cluster, namespace, &mut report);
        budgets::check(cluster.budgets(Some(namespace))?, &workloads, &mut report);
        spreads::check(cluster.spreads(Some(namespace))?, &workloads, settings, &mut report);
    }
    owners.iter().for_each(|owner| labels::check(owner, &mut report));
    let Cluster { objects, claims, autoscalers, budgets, spreads, volumes, namespaces, webhooks, .. } = cluster;
    [objects, claims, autoscalers, budgets, spreads, volumes, namespaces, webhooks]
        .into_iter()
        .flatten()
        .flat_map(|listing| listing.all())
        .for_each(|object| labels::check(object, &mut report));
    report.findings.arrange_by(|a, b| (a.severity, &a.object, a.code).cmp(&(b.severity, &b.object, b.code)));
    Ok(report)
}
