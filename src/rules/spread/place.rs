//! Placing a new pod in a subset.

use super::choice::Placing;
use super::costs::PlaceCosts;
use super::inject::{injected, patchable};
use super::names::PLACE;
use super::spec::{Placement, Spread, SpreadScope};
use super::subset::subset_path;
use crate::context::{Cluster, End, Lookup, OwnerChain, all};
use crate::json;
use crate::model::patch::{diff, entry};
use crate::model::{
    DELETION_COST, Decision, Effect, LabelSelector, Pod, Reason, Request, Settings, Status, Step, Target, title,
};

/// Pricing a place takes a step for each one before it, and a stored count could be anything.
const MOST_PRICED_PLACES: i64 = 100_000;

pub fn place(request: &Request<'_>, pod: &Pod<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Decision> {
    let name = if pod.name().is_empty() { format!("{}*", pod.metadata.generate_name.0) } else { pod.name().into() };
    let subject = title("pod", pod.namespace(), &name);
    let Some(spread) = spread_for(pod, cluster, settings)? else {
        return Ok(Decision::new(Reason::NoSpread, format!("{subject} belongs to no WorkloadSpread")));
    };
    let title = spread.object.title();
    let steps =
        vec![Step::new("match", format!("its target, {}, owns the pod", spread.scope.target_ref)).about(&title)];
    if let Some(Placement { subset, .. }) = Placement::of(pod).filter(|placed| placed.name == spread.object.name())
        && spread.subset_index(&subset).is_some()
    {
        return Ok(Decision::after(
            steps,
            Reason::AlreadyPlaced,
            format!("{subject} is in subset {subset} of {title} already"),
        ));
    }

    let mut placing = Placing { request, pod, spread: &spread, cluster, settings, steps, warnings: Vec::new() };
    let choice = if spread.target_kind().is_stateful() { placing.by_ordinal()? } else { placing.by_room()? };
    let Placing { steps, mut warnings, .. } = placing;
    if let Some((why, until)) = choice.as_ref().and_then(|choice| choice.wait.as_ref()) {
        let message = format!("{subject} waits for its place in {title}: {why}; its controller will try again");
        return Ok(Decision { retry_at: Some(*until), ..Decision::after(steps, Reason::WaitingForTurn, message) });
    }
    let Some((choice, subset)) = choice.and_then(|choice| spread.subsets.get(choice.subset).map(|s| (choice, s)))
    else {
        let message = format!("{subject} is not placed: no subset of {title} has room for it");
        warnings.push(message.clone());
        let limited_by = Some(Target::of(spread.object).into());
        return Ok(Decision { warnings, limited_by, ..Decision::after(steps, Reason::Unplaced, message) });
    };

    let before = patchable(pod)?;
    let located = |error: crate::Error| spread.object.locate(error.under(&subset_path(choice.subset)));
    let mut after = injected(before.clone(), subset).map_err(located)?;
    let placement = Placement { name: spread.object.name().into(), subset: subset.name.clone(), uid: choice.uid };
    *entry(&mut after, &["metadata", "annotations", Placement::ANNOTATION]) = json::write(&placement).into();
    if (settings.read_only || settings.cost_on_create) && spread.steers_deletion() {
        let caps = if spread.fill.is_some() { spread.caps(cluster, settings)? } else { Vec::new() };
        let places =
            usize::try_from(choice.place.min(MOST_PRICED_PLACES)).ok().filter(|_| spread.fill.is_some()).unwrap_or(0)
                + 1;
        let cost = PlaceCosts::new(&spread, &caps).first(choice.subset, choice.subset, places).pop().unwrap_or(0);
        *entry(&mut after, &["metadata", "annotations", DELETION_COST]) = cost.to_string().into();
    }
    if let Some(name) = choice.name {
        *entry(&mut after, &["metadata", "name"]) = name.into();
        if spread.fill.is_some() {
            *entry(&mut after, &["metadata", "annotations", PLACE]) =
                format!("{}/{}", subset.name, choice.place).into();
        }
    }
    let reserve = |status| Effect::SetStatus { target: Target::of(spread.object), status: Status::Spread(status) };
    let message = format!("{subject} is placed in subset {} of {title}", subset.name);
    Ok(Decision {
        warnings,
        patch: diff(&before, &after),
        effects: choice.status.map(reserve).into_iter().collect(),
        ..Decision::after(steps, Reason::Placed, message)
    })
}

/// A selector for all the pods that a new pod's placement counts. `None` if any pod may matter.
pub fn pod_selector(new: &Pod<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Option<LabelSelector> {
    cluster.selector_of(&spread_for(new, cluster, settings).ok()??.scope.target_ref, new).ok()?
}

/// The first spread, by name, that targets one of the pod's owners and selects it.
pub(super) fn spread_for<'a>(
    pod: &Pod<'_>,
    cluster: &'a Cluster<'a>,
    settings: &Settings,
) -> Lookup<Option<Spread<'a>>> {
    if pod.metadata.controller().is_none() || !pod.is_active() {
        return Ok(None);
    }
    let chain = OwnerChain::of(cluster, &pod.metadata);
    let placed_by = Placement::of(pod).map(|placement| placement.name);
    let spreads = cluster.spreads(Some(pod.namespace()))?.iter().filter(|object| !object.is_terminating());
    let matching = all(spreads.map(|object| {
        // A spread whose filter cannot be read is an error only for the pods of its own target.
        let scope = SpreadScope::read(object).or_else(|_| SpreadScope::read_target(object))?;
        // A subset's patch may have changed the labels that the filter looks at.
        let is_selected =
            scope.target_filter.selector.matches(&pod.metadata.labels) || placed_by.as_deref() == Some(object.name());
        let is_named = matches!(chain.end, End::Unfetched(next) if scope.target_ref.matches(next));
        let owns = || Lookup::Ok(is_named || chain.find(&scope.target_ref)?.is_some());
        Ok((is_selected && scope.is_supported(settings) && owns()?).then_some(object))
    }))?;
    Ok(matching.into_iter().flatten().next().map(Spread::read).transpose()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cluster, pod, reference, spread, view, workload};
    use serde_json::{Value, json};

    /// The decision on a new pod, when `placed` pods are in the first of two subsets with these caps.
    fn placed_in(kind: &str, name: &str, caps: [Value; 2], placed: usize) -> Decision {
        let web = workload(kind, "web", 5);
        let subsets = json!([{"name": "a", "maxReplicas": caps[0]}, {"name": "b", "maxReplicas": caps[1]}]);
        let zones = spread("zones", json!({"targetRef": reference(&web), "subsets": subsets}));
        let mut pods: Vec<Value> = (0..placed).map(|index| pod(&format!("old-{index}"), &web)).collect();
        for pod in &mut pods {
            pod["metadata"]["annotations"] = json!({Placement::ANNOTATION: r#"{"name":"zones","subset":"a"}"#});
        }
        let cluster = cluster(json!({"owners": [web], "spreads": [zones], "pods": pods}));
        place(&Request::default(), &view(&pod(name, &web)), &cluster, &Settings::default()).unwrap()
    }

    #[test]
    fn a_pod_goes_to_the_first_subset_with_room_and_a_percentage_rounds_up() {
        let message = |placed| placed_in("CloneSet", "new", [json!("30%"), Value::Null], placed).message;
        assert!(message(1).contains("in subset a"));
        assert!(message(2).contains("in subset b"));
    }

    #[test]
    fn a_pod_with_no_room_is_admitted_with_a_warning() {
        let decision = placed_in("CloneSet", "new", [json!(1), json!(0)], 1);
        assert_eq!((decision.allowed, decision.reason, decision.warnings.len()), (true, Reason::Unplaced, 1));
    }

    #[test]
    fn a_stateful_pod_goes_by_its_ordinal_whatever_the_counts() {
        assert!(placed_in("StatefulSet", "web-1", [json!(2), json!(3)], 2).message.contains("in subset a"));
        assert!(placed_in("StatefulSet", "web-2", [json!(2), json!(3)], 0).message.contains("in subset b"));
    }
}
