//! Deletion protection, as a Kubewarden policy.

use podballast::admit::Admission;
use podballast::cluster::{Lookup, Slot};
use podballast::decision::Decision;
use podballast_kubewarden::{PodFields, Policy};

struct Protection;

impl Policy for Protection {
    const INLINE: Option<Slot> = None;
    const POD_FIELDS: PodFields = PodFields { usual: &["status.phase"], rare: &[], needs_rare: |_| false };

    fn judge(admission: &Admission<'_>) -> Lookup<Decision> {
        admission.by_protection()
    }
}

podballast_kubewarden::export!(Protection);
