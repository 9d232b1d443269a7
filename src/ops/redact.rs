//! Cuts a cluster down to what the operations read, so that it can be shared.

use crate::Error;
use crate::context::{Cluster, Listing, Resource, Slot};
use crate::json::{self, Raw, Text};
use crate::model::fields::Redactor;
use crate::model::fields::readers::{LINT, PATCHES, ROLLOUT, Readers, TARGET};
use crate::model::patch::entry;
use crate::model::{Object, Owner, Reference, Settings, WorkloadKind};
use crate::rules::protection::resembles_label;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// The JSON of the objects in each slot that the cluster has.
pub type Slots = Vec<(Slot, Vec<String>)>;

/// Every operation gives the same answer on these objects, but for the placeholders in what it copies.
pub fn redact(cluster: &Cluster<'_>, settings: &Settings) -> Result<Slots, Error> {
    let targets = Targets::of(cluster);
    let mut out = Output { redactor: Redactor::new(resembles_label), slots: Vec::new() };
    let labelled = cluster.objects.as_ref().map(|objects| objects.all().iter().filter(|o| is_labelled(o)));
    for (slot, listing) in [
        (Slot::Budgets, &cluster.budgets),
        (Slot::Spreads, &cluster.spreads),
        (Slot::Autoscalers, &cluster.autoscalers),
        (Slot::Revisions, &cluster.revisions),
        (Slot::Claims, &cluster.claims),
        (Slot::Volumes, &cluster.volumes),
        (Slot::Namespaces, &cluster.namespaces),
        (Slot::Webhooks, &cluster.webhooks),
        (Slot::CustomObjects, &cluster.custom_objects),
    ] {
        out.add(slot, all(listing), |_| ROLLOUT | LINT)?;
    }
    out.add(Slot::Objects, labelled, |_| 0)?;
    out.add(Slot::Nodes, all(&cluster.nodes), |_| 0)?;
    out.add(Slot::Node, cluster.node.as_ref().map(|node| [node]), |_| 0)?;

    out.add(Slot::Owners, all(&cluster.owners), |owner| if targets.has_template_compared(owner) { TARGET } else { 0 })?;
    if let Some((owners, (_, texts))) = all(&cluster.owners).zip(out.slots.last_mut()) {
        for (owner, text) in owners.iter().zip(texts) {
            keep_numbers(owner, &targets.replicas_paths(owner, settings), text)?;
        }
    }

    let patches = |namespace: &str| if targets.0.contains_key(namespace) { PATCHES } else { 0 };
    out.add(Slot::Pods, all(&cluster.pods), |pod| patches(pod.namespace()))?;
    out.add(Slot::Pod, cluster.pod.as_ref().map(|pod| [pod]), |pod| patches(pod.namespace()))?;
    Ok(out.slots)
}

/// [`redact`], from the JSON of a context to that of another.
pub fn redact_context(text: &str, settings: &Settings) -> Result<String, Error> {
    /// The parts of a context that hold no objects.
    const OTHER_PARTS: [&str; 5] = ["now", "notFound", "ownersListedIn", "unmet", "gaps"];
    let in_context = |error: Error| error.under("context");
    let slots = redact(&json::read(text).map_err(in_context)?, settings)?;
    let slots = slots.iter().map(|(slot, texts)| match slot {
        Slot::Pod | Slot::Node => format!(r#""{}":{}"#, slot.name(), texts.concat()),
        _ => format!(r#""{}":[{}]"#, slot.name(), texts.join(",")),
    });
    let parts: BTreeMap<Text<'_>, Raw<'_>> = json::read(text).map_err(in_context)?;
    let others = parts.iter().filter(|(name, _)| OTHER_PARTS.contains(&name.as_str()));
    let others = others.map(|(name, Raw(value))| format!(r#""{name}":{value}"#));
    Ok(format!("{{{}}}", others.chain(slots).collect::<Vec<_>>().join(",")))
}

fn all<'l, 'a, Spec, Status>(
    listing: &'l Option<Listing<Object<'a, Spec, Status>>>,
) -> Option<&'l [Object<'a, Spec, Status>]> {
    listing.as_ref().map(Listing::all)
}

/// Of the kinds that no rule knows, such as Secrets, `lint` reads only those that seem to ask for protection.
fn is_labelled(object: &Object<'_>) -> bool {
    object.metadata.labels.iter().chain(object.metadata.annotations.iter()).any(|(key, _)| resembles_label(key))
}

struct Output {
    redactor: Redactor,
    slots: Slots,
}

impl Output {
    fn add<'o, Spec: 'o, Status: 'o>(
        &mut self,
        slot: Slot,
        objects: Option<impl IntoIterator<Item = &'o Object<'o, Spec, Status>>>,
        compared_by: impl Fn(&Object<'o, Spec, Status>) -> Readers,
    ) -> Result<(), Error> {
        let Some(objects) = objects else { return Ok(()) };
        let texts = objects.into_iter().map(|object| {
            let (api_version, kind) = match (object.kind.as_str(), implied_kind(slot)) {
                ("", Some(implied)) => implied,
                (kind, _) => (object.api_version.as_str(), kind),
            };
            let text = self.redactor.object(api_version, kind, object.text, compared_by(object));
            text.map_err(|error| object.locate(error))
        });
        let texts = texts.collect::<Result<_, _>>()?;
        self.slots.push((slot, texts));
        Ok(())
    }
}

/// The items of a typed list carry no kind, which is no loss where a slot holds only one. Autoscalers
/// with no kind are read as HorizontalPodAutoscalers.
fn implied_kind(slot: Slot) -> Option<(&'static str, &'static str)> {
    let mut resources = Resource::listed_for(match slot {
        Slot::Pod => Slot::Pods,
        Slot::Node => Slot::Nodes,
        slot => slot,
    });
    let only = resources.next().filter(|_| slot == Slot::Autoscalers || resources.next().is_none())?;
    Some((only.api_versions.first()?, only.kind))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    target_ref: Reference,
    target_filter: Filter,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    replicas_path_list: Vec<String>,
}

/// What the spreads of each namespace target. More is read of these workloads than of others.
struct Targets<'c>(FxHashMap<&'c str, Vec<Target>>);

impl<'c> Targets<'c> {
    fn of(cluster: &'c Cluster<'_>) -> Self {
        let mut targets = FxHashMap::<_, Vec<_>>::default();
        for spread in cluster.spreads(None).unwrap_or_default() {
            targets.entry(spread.namespace()).or_default().extend(spread.spec.read("spec").ok());
        }
        Self(targets)
    }

    fn beside(&self, owner: &Owner<'_>) -> impl Iterator<Item = &Target> {
        self.0.get(owner.namespace()).into_iter().flatten()
    }

    /// A spread tries its patches on its target's template, and compares it with those of the target's ReplicaSets.
    /// A simulation compares a CloneSet's with its revisions.
    fn has_template_compared(&self, owner: &Owner<'_>) -> bool {
        let is_aimed_at = |Target { target_ref, .. }: &Target| {
            target_ref.names(owner) || owner.metadata.controller().is_some_and(|above| target_ref.matches(above))
        };
        let kind = owner.workload_kind();
        kind == WorkloadKind::CloneSet || (kind != WorkloadKind::Custom && self.beside(owner).any(is_aimed_at))
    }

    fn replicas_paths<'s>(&'s self, owner: &Owner<'_>, settings: &'s Settings) -> Vec<&'s String> {
        let spreads = self.beside(owner).filter(|target| target.target_ref.names(owner));
        let custom = settings.custom_workload(&owner.api_version, &owner.kind);
        let paths = spreads.flat_map(|target| &target.target_filter.replicas_path_list);
        paths.chain(custom.and_then(|custom| custom.replicas_path.as_ref())).collect()
    }
}

/// Copies the numbers at these dotted paths from the owner into its redacted text. Any other value becomes `{}`.
fn keep_numbers(owner: &Owner<'_>, paths: &[&String], text: &mut String) -> Result<(), Error> {
    if paths.is_empty() {
        return Ok(());
    }
    let (whole, mut kept): (Value, Value) = (owner.view()?, json::read(text)?);
    for path in paths {
        let pointer = format!("/{}", path.replace('~', "~0").replace('/', "~1").replace('.', "/"));
        let Some(found) = whole.pointer(&pointer) else { continue };
        match (kept.pointer_mut(&pointer), found.is_number()) {
            (Some(place), true) => *place = found.clone(),
            (Some(_), false) => {}
            // A path reads the key `0` of an object as it does the first item of a list.
            (None, is_number) => {
                let value = if is_number { found.clone() } else { serde_json::json!({}) };
                *entry(&mut kept, &path.split('.').collect::<Vec<_>>()) = value;
            }
        }
    }
    *text = kept.to_string();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object, pod, reference, spread, workload};
    use serde_json::json;

    fn redacted(context: &Value) -> Value {
        redact_context(&context.to_string(), &Settings::default()).unwrap().parse().unwrap()
    }

    fn container(token: &str) -> Value {
        let probe = json!({"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}});
        let env = json!([{"name": "TOKEN", "value": token}, {"name": "IS_INJECTED", "value": "true"}]);
        json!({"name": "app", "image": "app:1", "args": ["hunter2", 4711], "env": env, "livenessProbe": probe})
    }

    #[test]
    fn what_no_rule_reads_is_left_out() {
        let mut set = workload("ReplicaSet", "web", 1);
        set["spec"]["template"]["spec"]["containers"] = json!([container("hunter2")]);
        let mut pod = pod("web-1", &set);
        pod["metadata"]["annotations"] = json!({
            "example.com/hunter2": "hunter2",
            "apps.kruise.io/inplace-update-grace": "hunter2",
            "apps.kruise.io/inplace-update-state": r#"{"nextContainerRefMetadata":{"app":{"labels":{"a":"hunter2"}}}}"#,
            "apps.kruise.io/runtime-containers-meta": "hunter2",
            "apps.kruise.io/other": "hunter2",
        });
        let values = json!({"values": {"hunter2": 1}, "template": {"data": {"a": "hunter2"}}, "strategy": "hunter2"});
        let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", values);
        let secret = object("v1", "Secret", "hunter2", json!({}));
        let context = redacted(&json!({"pods": [pod], "owners": [set, release], "objects": [secret]}));
        assert!(!context.to_string().contains("hunter2"), "{context}");
        let kept = json!([{"name": "app", "image": "app:1", "env": [{"name": "IS_INJECTED", "value": "true"}]}]);
        assert_eq!(context["pods"][0]["spec"]["containers"], kept);
        let state = &context["pods"][0]["metadata"]["annotations"]["apps.kruise.io/inplace-update-state"];
        assert_eq!(state, r#"{"nextContainerRefMetadata":{"app":{}}}"#);
    }

    #[test]
    fn revisions_differ_exactly_where_they_did() {
        let revision = |name: &str, token: &str| {
            let mut revision = object("apps/v1", "ControllerRevision", name, Value::Null);
            revision["data"] = json!({"spec": {"template": {"spec": {"containers": [container(token)]}}}});
            revision
        };
        let context = redacted(
            &json!({"revisions": [revision("a", "hunter2"), revision("b", "hunter2"), revision("c", "hunter3")]}),
        );
        assert!(!["hunter", "4711", "TOKEN"].iter().any(|secret| context.to_string().contains(secret)), "{context}");
        let data = |index: usize| &context["revisions"][index]["data"];
        assert_eq!(data(0), data(1));
        assert_ne!(data(0), data(2));
    }

    #[test]
    fn a_pod_keeps_placeholders_only_for_what_a_patch_sets() {
        let mut set = workload("ReplicaSet", "web", 1);
        set["spec"]["template"]["spec"]["containers"] = json!([container("hunter2")]);
        let patch = json!({"spec": {"containers": [{"name": "app", "env": [{"name": "TOKEN", "value": "hunter2"}]}]}});
        let spread = spread("web", json!({"targetRef": reference(&set), "subsets": [{"name": "a", "patch": patch}]}));
        let context = redacted(&json!({"pods": [pod("web-1", &set)], "spreads": [spread]}));
        let (own, patched) =
            (&context["pods"][0]["spec"], &context["spreads"][0]["spec"]["subsets"][0]["patch"]["spec"]);
        assert_eq!(patched["containers"][0]["env"], json!([{"name": "hidden-1", "value": "hidden-2"}]));
        assert_eq!(own["containers"][0]["env"][0], patched["containers"][0]["env"][0]);
        assert_eq!(own["containers"][0].get("args"), None);
    }

    #[test]
    fn a_target_keeps_the_numbers_that_its_spread_reads() {
        let fleet = object("example.com/v1", "Fleet", "web", json!({"pools": [{"size": 3, "key": "hunter2"}]}));
        let paths = json!({"replicasPathList": ["spec.pools.0.size", "spec.pools.0.key"]});
        let spread = spread("web", json!({"targetRef": reference(&fleet), "targetFilter": paths}));
        let context = redacted(&json!({"owners": [fleet], "spreads": [spread]}));
        assert_eq!(context["owners"][0]["spec"], json!({"pools": {"0": {"size": 3, "key": {}}}}));
    }
}
