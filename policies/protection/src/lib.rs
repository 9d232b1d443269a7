//! Deletion protection, as a Kubewarden policy.

use podballast_core::context::{Lookup, Slot};
use podballast_core::model::Decision;
use podballast_core::model::fields::readers::PROTECTION;
use podballast_core::ops::admit::Admission;
use podballast_kubewarden::{PodFields, Policy};

struct Protection;

impl Policy for Protection {
    const INLINE: Option<Slot> = None;
    const POD_FIELDS: PodFields = PodFields { usual: PROTECTION, rare: 0, needs_rare: |_| false };

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_protection()
    }
}

podballast_kubewarden::export!(Protection);
