//! Which nodes a pod's persistent volumes can be used on.

use super::answer::{Rule, Unknown, UnknownReason};
use super::spec::{NodeSelector, Spec, Volume, requirement};
use crate::context::{Cluster, Lookup};
use crate::json::Text;
use crate::model::{NodeTerm, Object, Pod};
use crate::quoted;
use serde::Deserialize;

/// The labels that say where a volume is, each with the label that stands in for it on a node that lacks it.
const ZONE_LABELS: [(&str, Option<&str>); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", Some("topology.kubernetes.io/zone")),
    ("failure-domain.beta.kubernetes.io/region", Some("topology.kubernetes.io/region")),
    ("topology.kubernetes.io/zone", None),
    ("topology.kubernetes.io/region", None),
];
/// The scheduler sets this on a claim whose volume is being provisioned for one node.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec<'a> {
    #[serde(borrow)]
    volume_name: Text<'a>,
    storage_class_name: Option<Text<'a>>,
    access_modes: Vec<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    node_affinity: VolumeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Default)]
pub(super) struct VolumeRules {
    /// A node must match one term of each, or the rule refuses it.
    pub limits: Vec<(Rule, Vec<NodeTerm>)>,
    pub unknowns: Vec<Unknown>,
}

impl VolumeRules {
    /// With `claims_exist`, one that the context lacks is a gap in the input and refuses no node.
    pub fn of(pod: &Pod<'_>, volumes: &[Volume<'_>], claims_exist: bool, cluster: &Cluster<'_>) -> Lookup<Self> {
        let mut rules = Self::default();
        for volume in volumes {
            if let Some(claim) = volume.claim() {
                rules.add_claim(pod, claim, claims_exist, cluster)?;
            } else if !volume.ephemeral.is_absent() {
                let message = format!("its ephemeral volume {} is yet to be provisioned", quoted(&volume.name));
                rules.unknowns.push(UnknownReason::UnboundClaim.because(message));
            } else if volume.is_inline_disk() {
                let message = format!("its volume {} names a disk directly, without a claim", quoted(&volume.name));
                rules.unknowns.push(UnknownReason::VolumeRestrictions.because(message));
            }
        }
        Ok(rules)
    }

    fn refuse_all(&mut self) {
        self.limits.push((Rule::VolumeBinding, Vec::new()));
    }

    fn add_missing(&mut self, kind: &str, name: &str, claims_exist: bool) {
        if !claims_exist {
            self.refuse_all();
        }
        self.unknowns
            .push(UnknownReason::InputIncomplete.because(format!("its {kind} {} is not in the input", quoted(name))));
    }

    fn add_claim(&mut self, pod: &Pod<'_>, name: &str, claims_exist: bool, cluster: &Cluster<'_>) -> Lookup<()> {
        // One list must serve the pods of every namespace.
        cluster.claims(None)?;
        let Some(claim) = cluster.claims.as_ref().and_then(|claims| claims.named(pod.namespace(), name).first()) else {
            self.add_missing("PersistentVolumeClaim", name, claims_exist);
            return Ok(());
        };
        let spec: ClaimSpec<'_> = claim.spec.read("spec").map_err(|error| claim.locate(error))?;
        if spec.access_modes.iter().any(|mode| *mode == "ReadWriteOncePod")
            && !claims_exist
            && is_in_use(pod, name, cluster)?
        {
            let message = format!("another pod uses {}, which is ReadWriteOncePod", claim.title());
            self.unknowns.push(UnknownReason::VolumeRestrictions.because(message));
        }
        if claim.is_terminating() {
            self.refuse_all();
            let message = format!("{} is being deleted, and a controller may make another", claim.title());
            self.unknowns.push(UnknownReason::UnboundClaim.because(message));
        } else if !spec.volume_name.is_empty() {
            match stored(cluster, "PersistentVolume", &spec.volume_name)? {
                Some(volume) => self.add_volume(volume)?,
                None => self.add_missing("PersistentVolume", &spec.volume_name, claims_exist),
            }
        } else {
            if is_bound_at_once(spec.storage_class_name.as_deref(), cluster)? {
                self.refuse_all();
            }
            if let Some(node) = claim.annotation(SELECTED_NODE) {
                let match_fields = vec![requirement("metadata.name", "In", [node])];
                self.limits.push((Rule::VolumeBinding, vec![NodeTerm { match_fields, ..NodeTerm::default() }]));
            }
            self.unknowns.push(UnknownReason::UnboundClaim.because(format!("{} is not bound yet", claim.title())));
        }
        Ok(())
    }

    fn add_volume(&mut self, volume: &Object<'_>) -> Lookup<()> {
        let spec: VolumeSpec = volume.spec.read("spec").map_err(|error| volume.locate(error))?;
        if let Some(required) = spec.node_affinity.required {
            // The scheduler matches a volume against a node's labels alone.
            let terms = required.terms().into_iter().map(|term| NodeTerm { match_fields: Vec::new(), ..term });
            self.limits.push((Rule::VolumeBinding, terms.collect()));
        }
        let term = |match_expressions| NodeTerm { match_expressions, ..NodeTerm::default() };
        let lacks = |key: &str| requirement(key, "DoesNotExist", []);
        for (key, stand_in) in ZONE_LABELS {
            // A volume that spans zones lists them as `a__b`.
            let Some(zones) = volume.label(key).map(|zones| zones.split("__").map(str::trim)) else { continue };
            if zones.clone().any(str::is_empty) {
                continue;
            }
            let in_no_zone = term(ZONE_LABELS.iter().map(|(key, _)| lacks(key)).collect());
            let mut terms = vec![in_no_zone, term(vec![requirement(key, "In", zones.clone())])];
            terms.extend(stand_in.map(|stand_in| term(vec![lacks(key), requirement(stand_in, "In", zones)])));
            self.limits.push((Rule::VolumeZone, terms));
        }
        Ok(())
    }
}

/// The PersistentVolume or StorageClass of this name.
fn stored<'c>(cluster: &'c Cluster<'c>, kind: &str, name: &str) -> Lookup<Option<&'c Object<'c>>> {
    cluster.volumes()?;
    let mut named = cluster.volumes.iter().flat_map(|volumes| volumes.named("", name));
    Ok(named.find(|object| (object.kind == "StorageClass") == (kind == "StorageClass")))
}

/// Whether a claim of this class must be bound before its pod can be scheduled. False if the class is not known.
fn is_bound_at_once(class: Option<&str>, cluster: &Cluster<'_>) -> Lookup<bool> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct StorageClass {
        volume_binding_mode: String,
    }
    let Some(name) = class.filter(|name| !name.is_empty()) else { return Ok(class.is_some()) };
    let class = stored(cluster, "StorageClass", name)?.map(Object::view::<StorageClass>).transpose()?;
    Ok(class.is_some_and(|class| class.volume_binding_mode != "WaitForFirstConsumer"))
}

/// Whether another pod that has a node mounts the claim.
fn is_in_use(pod: &Pod<'_>, claim: &str, cluster: &Cluster<'_>) -> Lookup<bool> {
    for other in cluster.pods(Some(pod.namespace()))? {
        let holds_volumes = !other.spec.node_name.is_empty() && !other.is_finished() && other.name() != pod.name();
        if holds_volumes && Spec::of(other)?.volumes.iter().filter_map(Volume::claim).any(|name| *name == claim) {
            return Ok(true);
        }
    }
    Ok(false)
}
