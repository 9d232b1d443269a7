//! WorkloadSpreads, as a mutating Kubewarden policy.

use podballast_core::Error;
use podballast_core::context::{Cluster, Lookup, LookupError, Slot};
use podballast_core::model::fields::readers::{ADAPTIVE, ADOPTION, PATCHES, Readers, SPREAD};
use podballast_core::model::{Decision, LabelSelector, Object, Settings};
use podballast_core::ops::admit::Admission;
use podballast_core::rules::spread;
use podballast_kubewarden::Policy;

struct Spreads;

impl Policy for Spreads {
    const INLINE: Option<Slot> = Some(Slot::Spreads);
    const MUTATES: bool = true;

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_spreads()
    }

    fn pod_readers(Admission { cluster, .. }: &Admission<'_>) -> Readers {
        match cluster.spreads(None).unwrap_or_default() {
            // The core asks for nodes only to adopt pods, which compares their whole spec with the subsets.
            _ if cluster.nodes.is_some() => SPREAD | ADAPTIVE | ADOPTION | PATCHES,
            spreads if spreads.iter().any(spread::reschedules) => SPREAD | ADAPTIVE,
            _ => SPREAD,
        }
    }

    fn pod_selectors(Admission { request, cluster, settings }: &Admission<'_>) -> Option<Vec<LabelSelector>> {
        let pod = request.object().ok().filter(|_| request.is_pod_creation())?;
        Some(vec![spread::pod_selector(&pod, cluster, settings)?])
    }

    /// Controllers make pods as soon as they are scaled, and a spread's patches are checked against whole templates.
    fn needs_fresh_owners(Admission { request, cluster, .. }: &Admission<'_>) -> bool {
        !request.is_pod_creation() || cluster.spreads(None).unwrap_or_default().iter().any(spread::follows_scale)
    }

    fn errors(inline: &Object<'_>, settings: &Settings) -> Vec<Error> {
        match spread::errors(inline, &Cluster::default(), settings) {
            Ok(errors) => errors,
            Err(LookupError::Error(error)) => vec![error],
            // Only checking a patch against the target is left, and the target may not exist yet.
            Err(LookupError::Needs(_)) => Vec::new(),
        }
    }
}

podballast_kubewarden::export!(Spreads);
