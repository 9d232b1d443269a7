//! Where a spread would put the pod that replaces an evicted one, for a model that counts the subsets' pods itself.

use super::choice::Placing;
use super::inject::{injected, patchable};
use super::place::spread_for;
use super::spec::{Placement, Spread, revision_of};
use super::state::SpreadState;
use super::subset::{Subset, subset_path};
use crate::Error;
use crate::context::{Cluster, Lookup, NamespacePods};
use crate::model::patch::entry;
use crate::model::{Pod, Request, Settings};
use serde_json::Value;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// A spread, with what stays the same while its pods are replaced.
pub struct Successors<'a> {
    pub spread: Spread<'a>,
    caps: Vec<Option<i64>>,
    /// Whether each subset takes pods, which it does unless it is marked unschedulable.
    is_open: Vec<bool>,
}

impl<'a> Successors<'a> {
    pub fn spread_for(pod: &Pod<'_>, cluster: &'a Cluster<'a>) -> Lookup<Option<Spread<'a>>> {
        spread_for(pod, cluster, &Settings::default())
    }

    /// The revision whose places the pod counts against.
    pub fn revision(pod: &Pod<'_>) -> String {
        revision_of(pod, &Settings::default()).into()
    }

    /// Also gives the spread's pods, each with its subset.
    pub fn new(spread: Spread<'a>, cluster: &'a Cluster<'a>) -> Lookup<(Self, Vec<(&'a Pod<'a>, usize)>)> {
        let namespace = spread.object.namespace();
        let namespace_pods = NamespacePods::of(cluster, namespace)?;
        let state = SpreadState::live(&spread, &namespace_pods, &Settings::default())?;
        let listed = |pod: &Pod<'_>| cluster.pods.as_ref()?.named(namespace, pod.name()).first();
        let members =
            state.pods.iter().filter_map(|spread_pod| listed(spread_pod.member.pod).zip(spread_pod.subset)).collect();
        let is_open = state.status.subset_statuses.iter().map(|status| !status.is_unschedulable()).collect();
        Ok((Self { caps: state.caps, is_open, spread }, members))
    }

    /// The subset that the pod's successor gets when the subsets have `counts` pods, and then those that an Adaptive
    /// spread moves it on to. `None` is a pod that no subset has room for.
    pub fn choices(&self, pod: &Pod<'_>, counts: &[i64], cluster: &Cluster<'_>) -> Lookup<Vec<Option<usize>>> {
        let (spread, mut is_open) = (&self.spread, self.is_open.clone());
        let mut choices = Vec::new();
        loop {
            let is_usable = |subset: usize| is_open.get(subset) == Some(&true);
            let cap = |subset: usize| self.caps.get(subset).copied().flatten();
            let mut usable = (0..spread.subsets.len()).filter(|subset| is_usable(*subset));
            let choice = match &spread.fill {
                _ if spread.target_kind().is_stateful() && choices.is_empty() => self.by_ordinal(pod, cluster)?,
                _ if spread.target_kind().is_stateful() => usable.find(|subset| cap(*subset).is_none()),
                Some(fill) => fill.next(counts, &self.caps, &is_usable),
                None => usable.find(|subset| cap(*subset).zip(counts.get(*subset)).is_none_or(|(cap, n)| *n < cap)),
            };
            choices.push(choice);
            // The last subset is never marked unschedulable.
            let marked =
                choice.filter(|subset| spread.reschedule_after().is_some() && subset + 1 < spread.subsets.len());
            match marked.and_then(|subset| is_open.get_mut(subset)) {
                Some(is_open) => *is_open = false,
                None => return Ok(choices),
            }
        }
    }

    fn by_ordinal(&self, pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Option<usize>> {
        let (request, settings) = (&Request::default(), &Settings::default());
        let (spread, steps, warnings) = (&self.spread, Vec::new(), Vec::new());
        let mut placing = Placing { request, pod, spread, cluster, settings, steps, warnings };
        Ok(placing.by_ordinal()?.map(|choice| choice.subset))
    }

    /// The pod without what its old subset gave it, and with what the new one gives. It starts from the pod and not
    /// from its template, so that it keeps the sidecars and defaults that admission added.
    pub fn successor(&self, pod: &Pod<'_>, subset: Option<usize>, cluster: &Cluster<'_>) -> Result<Value, Error> {
        let spread = &self.spread;
        let located = |index: usize| move |error: Error| spread.object.locate(error.under(&subset_path(index)));
        let with_subset = |index: usize| Some((index, spread.subsets.get(index)?));
        let placement = Placement::of(pod).filter(|placement| placement.name == spread.object.name());
        let mut successor = patchable(pod)?;
        if let Some((index, old)) = placement.and_then(|old| spread.subset_index(&old.subset)).and_then(with_subset) {
            remove_terms(&mut successor, old).map_err(located(index))?;
            if let Some(template) =
                template_of(pod, cluster).filter(|_| subset != Some(index) && !old.patch.is_absent())
            {
                revert_patch(&mut successor, &old.patch.read("patch").map_err(located(index))?, &template);
            }
        }
        match subset.and_then(with_subset) {
            Some((index, new)) => injected(successor, new).map_err(located(index)),
            None => Ok(successor),
        }
    }
}

fn template_of(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Option<Value> {
    let controller = pod.metadata.controller()?;
    let owner = cluster.known_owner(pod.namespace(), &controller.api_version, &controller.kind, &controller.name)?;
    owner.spec.template.read::<Value>("spec.template").ok().filter(|template| template.get("spec").is_some())
}

/// Removes from the list the last copy of each of the items.
fn remove_each(list: Option<&mut Value>, items: &[Value]) {
    let Some(Value::Array(list)) = list else { return };
    for item in items {
        list.iter().rposition(|other| crate::json::equivalent(other, item)).map(|position| list.remove(position));
    }
}

fn remove_terms(pod: &mut Value, subset: &Subset<'_>) -> Result<(), Error> {
    let (required, _, tolerations) = subset.terms::<Value, Value, Value>()?;
    remove_each(pod.pointer_mut("/spec/tolerations"), &tolerations);
    let selector = pod.pointer_mut(&format!("/spec/affinity/nodeAffinity/{REQUIRED}"));
    let Some((required, selector)) = required.zip(selector) else { return Ok(()) };
    let Some(Value::Array(terms)) = selector.get_mut("nodeSelectorTerms") else { return Ok(()) };
    for (term, field) in (0..terms.len()).flat_map(|term| [(term, "matchExpressions"), (term, "matchFields")]) {
        let added = required.get(field).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        remove_each(terms.get_mut(term).and_then(|term| term.get_mut(field)), added);
    }
    if terms.iter().all(crate::json::is_blank) {
        *selector = Value::Null;
    }
    Ok(())
}

/// Gives back to the pod what its template has wherever the patch set something. Lists of named things, such as
/// containers, go item by item.
fn revert_patch(pod: &mut Value, patch: &Value, template: &Value) {
    let nothing = &Value::Null;
    match (&mut *pod, patch) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, part) in fields {
                revert_patch(entry(pod, &[key]), part, template.get(key).unwrap_or(nothing));
            }
            pod.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        }
        (Value::Array(items), Value::Array(parts)) if parts.iter().all(|part| part.get("name").is_some()) => {
            for part in parts {
                let is_named = |item: &Value| item.get("name") == part.get("name");
                match template.as_array().into_iter().flatten().find(|item| is_named(item)) {
                    Some(own) => {
                        items.iter_mut().filter(|item| is_named(item)).for_each(|i| revert_patch(i, part, own))
                    }
                    None => items.retain(|item| !is_named(item)),
                }
            }
        }
        _ => *pod = template.clone(),
    }
}
