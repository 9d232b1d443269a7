//! Which pods a budget covers: those that its selector matches, or those of its target.

use crate::Error;
use crate::context::{Cluster, End, Lookup, NamespacePods, OwnerChain, all};
use crate::model::{LabelSelector, Object, Pod, Reference};
use serde::Deserialize;

/// Which pods a budget is about. It is read on its own, so that an error elsewhere harms no other pods.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    /// The workload whose pods are protected. Set this or `selector`; neither can be changed later.
    pub target_ref: Option<Reference>,
    /// The labels of the pods that are protected. Set this or `targetRef`.
    pub selector: Option<LabelSelector>,
}

impl Scope {
    pub fn read(object: &Object<'_>) -> Result<Self, Error> {
        object.spec.read("spec").map_err(|error| object.locate(error))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match (&self.target_ref, &self.selector) {
            (Some(target), None) => target.error().map_or(Ok(()), |error| Err(Error::at("spec.targetRef", error))),
            (None, Some(selector)) if selector.is_empty() => Err(Error::at("spec.selector", "must not be empty")),
            (None, Some(selector)) => selector.check("spec.selector"),
            _ => Err(Error::at("spec.selector", "set exactly one of selector and targetRef")),
        }
    }

    /// A selector for all the pods that are in scope together with this one, if there is one.
    pub fn selector_beside(&self, pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Option<LabelSelector>> {
        let of_target = self.target_ref.as_ref().map(|target| cluster.selector_of(target, pod)).transpose()?;
        Ok(self.selector.clone().or(of_target.flatten()))
    }

    /// Why the pod is in scope, or `None` if it is not.
    pub fn covers(&self, pod: &Pod<'_>, chain: &OwnerChain<'_>, cluster: &Cluster<'_>) -> Lookup<Option<String>> {
        if let Some(selector) = self.selector.as_ref().filter(|selector| selector.matches(&pod.metadata.labels)) {
            return Ok(Some(format!("its selector `{selector}` matches the pod's labels")));
        }
        let Some(target) = &self.target_ref else { return Ok(None) };
        if target.error().is_some() {
            let named = chain.complete()?.iter().any(|owner| owner.name() == target.name);
            return Ok(named.then(|| "its target has the name of one of the pod's owners".into()));
        }
        let above = chain.find(target);
        // An owner that the host may not read hides what is above it. Only the pod's own labels can then point there.
        let is_hidden = || chain.ends_at_forbidden_owner(cluster, target) && !target.is_mentioned_by(pod);
        match &above {
            Ok(Some(_)) => return Ok(Some(format!("its target, {target}, owns the pod"))),
            Err(lacking) if !is_hidden() => return Err(lacking.clone()),
            _ if !(target.is_custom() && selects(target, pod, cluster)?) => return Ok(None),
            _ => above?,
        };
        let Some(owner) = cluster.owner(pod.namespace(), target)? else { return Ok(None) };
        let namespace_pods = NamespacePods::of(cluster, pod.namespace())?;
        let has_descendants = namespace_pods.pods_of(owner)?.iter().any(|member| member.chain.up_to(owner).is_some());
        Ok((!has_descendants).then(|| format!("its target, {target}, selects the pod")))
    }
}

/// Whether a custom target may have the pod through its selector, which counts only while no pod descends from it.
fn selects(target: &Reference, pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<bool> {
    let namespace = pod.namespace();
    let lacking = match cluster.owner(namespace, target) {
        Ok(None) => return Ok(false),
        Ok(Some(owner)) => return Ok(owner.selector()?.is_some_and(|selector| selector.matches(&pod.metadata.labels))),
        Err(lacking) => lacking,
    };
    // A forbidden kind may be a misspelt one, so it holds up only the pods that carry the target's name.
    let is_forbidden = cluster.is_forbidden(namespace, target);
    if is_forbidden && !target.is_mentioned_by(pod) {
        return Ok(false);
    }
    let pods =
        if is_forbidden { cluster.pods(Some(namespace))? } else { cluster.pods(Some(namespace)).unwrap_or_default() };
    let controller = |pod: &Pod<'_>| pod.metadata.controller().map(|reference| std::ptr::from_ref(reference).addr());
    let siblings = pods.chunk_by(|a, b| controller(a) == controller(b)).filter_map(<[_]>::first);
    let chains = siblings.map(|pod| OwnerChain::of(cluster, &pod.metadata));
    if chains.clone().any(|chain| matches!(chain.end, End::Unfetched(next) if target.matches(next))) {
        return Ok(false);
    }
    if is_forbidden {
        all(chains.map(|chain| cluster.optional(chain.complete().map(drop))))?;
    }
    Err(lacking)
}
