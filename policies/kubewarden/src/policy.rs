//! What sets one policy apart from the others.

use podballast_core::Error;
use podballast_core::context::{Cluster, Lookup, Slot};
use podballast_core::model::fields::readers::Readers;
use podballast_core::model::{Decision, Object, Settings};
use podballast_core::ops::admit::Admission;

/// The fields of pods that a policy lists, named by the rules that read them. The host's time grows with them.
#[derive(Clone, Copy)]
pub struct PodFields {
    pub usual: Readers,
    /// Fields that matter so rarely that they have a list of their own.
    pub rare: Readers,
    pub needs_rare: fn(&Cluster<'_>) -> bool,
}

pub trait Policy {
    /// The slot whose objects may be written in the settings.
    const INLINE: Option<Slot>;
    const POD_FIELDS: PodFields;
    const MUTATES: bool = false;

    fn judge(admission: &Admission<'_>) -> Lookup<Decision>;

    /// Whether owners must be read whole and uncached. Otherwise they come from lists, which may lag as pods do.
    fn needs_fresh_owners(_admission: &Admission<'_>) -> bool {
        false
    }

    /// What is wrong with an object in the settings.
    fn errors(_inline: &Object<'_>, _settings: &Settings) -> Vec<Error> {
        Vec::new()
    }
}
