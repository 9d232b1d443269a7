//! What sets one policy apart from the others.

use podballast_core::Error;
use podballast_core::context::{Lookup, Slot};
use podballast_core::model::fields::readers::Readers;
use podballast_core::model::{Decision, LabelSelector, Object, Settings};
use podballast_core::ops::admit::Admission;

pub trait Policy {
    /// The slot whose objects may be written in the settings.
    const INLINE: Option<Slot>;
    const MUTATES: bool = false;

    fn judge(admission: &Admission<'_>) -> Lookup<Decision>;

    /// The fields of pods to list, named by the rules that read them. The host's time grows with them. It is asked
    /// before the pods are listed and again after the decision, which is made anew if it then names more.
    fn pod_readers(admission: &Admission<'_>) -> Readers;

    /// Selectors that together match every pod that the decision reads. `None` if it may read any.
    fn pod_selectors(_admission: &Admission<'_>) -> Option<Vec<LabelSelector>> {
        None
    }

    /// Whether owners must be read whole and uncached. Otherwise they come from lists, which may lag as pods do.
    fn needs_fresh_owners(_admission: &Admission<'_>) -> bool {
        false
    }

    /// What is wrong with an object in the settings.
    fn errors(_inline: &Object<'_>, _settings: &Settings) -> Vec<Error> {
        Vec::new()
    }
}
