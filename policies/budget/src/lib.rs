//! PodUnavailableBudgets, as a Kubewarden policy.

use podballast_core::Error;
use podballast_core::context::{Lookup, Slot};
use podballast_core::model::fields::readers::{BUDGET, SIDECARS};
use podballast_core::model::{Decision, Object, Settings};
use podballast_core::ops::admit::Admission;
use podballast_core::rules::budget;
use podballast_kubewarden::{PodFields, Policy};

struct Budgets;

impl Policy for Budgets {
    const INLINE: Option<Slot> = Some(Slot::Budgets);
    const POD_FIELDS: PodFields = PodFields {
        usual: BUDGET,
        rare: SIDECARS,
        needs_rare: |cluster| {
            cluster
                .pods(None)
                .unwrap_or_default()
                .iter()
                .any(|pod| budget::outdated_sidecars(pod).is_ok_and(|names| !names.is_empty()))
        },
    };

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_budgets()
    }

    fn errors(inline: &Object<'_>, _: &Settings) -> Vec<Error> {
        budget::errors(inline)
    }
}

podballast_kubewarden::export!(Budgets);
