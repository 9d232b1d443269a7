//! A policy's settings: the core's own, and the budgets or spreads that are written inline.

use crate::Policy;
use crate::host::ServiceAccount;
use podballast_core::Error;
use podballast_core::context::Slot;
use podballast_core::model::{CustomWorkload, Exempt, Object, Origin, Settings};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySettings<'a> {
    pub service_account: Option<ServiceAccount>,
    exempt: Exempt,
    read_only: Option<bool>,
    custom_workloads: Vec<CustomWorkload>,
    clone_set_revisions: bool,
    pdbs_protect_deletions: bool,
    #[serde(borrow)]
    budgets: Vec<Object<'a>>,
    spreads: Vec<Object<'a>>,
}

impl<'a> PolicySettings<'a> {
    pub fn split<P: Policy>(self) -> (Settings, Vec<Object<'a>>) {
        let Self { exempt, custom_workloads, clone_set_revisions, pdbs_protect_deletions, budgets, spreads, .. } = self;
        let (mut inline, field, kind) = match P::INLINE {
            Some(Slot::Budgets) => (budgets, "settings.budgets", "PodUnavailableBudget"),
            _ => (spreads, "settings.spreads", "WorkloadSpread"),
        };
        for (index, object) in (0..).zip(&mut inline) {
            // In a group of its own, an inline object and a stored one of the same name both apply.
            (object.api_version, object.kind) = ("settings/v1".into(), kind.into());
            object.origin = Origin { field, index: Some(index) };
        }
        let read_only = Settings { read_only: true, ..Settings::default() };
        (Settings { exempt, custom_workloads, clone_set_revisions, pdbs_protect_deletions, ..read_only }, inline)
    }

    pub fn check<P: Policy>(self) -> Result<(), Error> {
        if self.read_only == Some(false) {
            return Err(Error::at("settings.readOnly", "cannot be false, since Kubewarden cannot write"));
        }
        if self.pdbs_protect_deletions && P::INLINE != Some(Slot::Budgets) {
            return Err(Error::at("settings.pdbsProtectDeletions", "only the budget policy reads it"));
        }
        for (slot, objects, kind) in
            [(Slot::Budgets, &self.budgets, "PodUnavailableBudget"), (Slot::Spreads, &self.spreads, "WorkloadSpread")]
        {
            let path = format!("settings.{}", slot.name());
            if !objects.is_empty() && P::INLINE != Some(slot) {
                return Err(Error::at(path, "this policy does not read them"));
            }
            if let Some(index) = objects.iter().position(|object| !object.kind.is_empty() && object.kind != kind) {
                return Err(Error::at(format!("{path}[{index}].kind"), format!("must be {kind}")));
            }
        }
        let (settings, inline) = self.split::<P>();
        for (index, object) in inline.iter().enumerate() {
            let has_same_name =
                |other: &Object<'_>| (other.namespace(), other.name()) == (object.namespace(), object.name());
            let error = if object.name().is_empty() || object.namespace().is_empty() {
                Some(Error::at("metadata", "needs a name and a namespace"))
            } else if inline.iter().take(index).any(has_same_name) {
                Some(Error::at("metadata.name", "an earlier one in this namespace has the same name"))
            } else {
                P::errors(object, &settings).into_iter().next()
            };
            error.map_or(Ok(()), |error| Err(object.locate(error)))?;
        }
        Ok(())
    }
}
