//! PodUnavailableBudgets, as a Kubewarden policy.

use podballast_core::Error;
use podballast_core::context::{Lookup, Slot};
use podballast_core::model::fields::readers::{BUDGET, DIGESTS, IMAGES, Readers, SIDECARS};
use podballast_core::model::{Decision, LabelSelector, Object, Settings};
use podballast_core::ops::admit::{Admission, disrupted_pod};
use podballast_core::rules::budget;
use podballast_kubewarden::Policy;

struct Budgets;

impl Policy for Budgets {
    const INLINE: Option<Slot> = Some(Slot::Budgets);

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_budgets()
    }

    fn pod_readers(Admission { request, cluster, .. }: &Admission<'_>) -> Readers {
        let pod = disrupted_pod(request, cluster).ok().flatten();
        pod.map_or(BUDGET | DIGESTS | IMAGES | SIDECARS, |pod| budget::pod_readers(&pod, cluster))
    }

    fn pod_selectors(Admission { request, cluster, .. }: &Admission<'_>) -> Option<Vec<LabelSelector>> {
        budget::pod_selectors(&disrupted_pod(request, cluster).ok()??, cluster)
    }

    fn errors(inline: &Object<'_>, _: &Settings) -> Vec<Error> {
        budget::errors(inline)
    }
}

podballast_kubewarden::export!(Budgets);
