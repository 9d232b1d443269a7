//! Deletion protection, as a Kubewarden policy.

use podballast_core::context::{Lookup, Slot};
use podballast_core::model::Decision;
use podballast_core::model::fields::readers::{PROTECTION, Readers};
use podballast_core::ops::admit::Admission;
use podballast_kubewarden::Policy;

struct Protection;

impl Policy for Protection {
    const INLINE: Option<Slot> = None;

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_protection()
    }

    fn pod_readers(_: &Admission<'_>) -> Readers {
        PROTECTION
    }
}

podballast_kubewarden::export!(Protection);
