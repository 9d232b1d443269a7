//! One object that a host has read, kept both as JSON and parsed.

use crate::Error;
use crate::context::{Resource, Slot};
use crate::model::{Metadata, Object, Origin, Owner, Pod, fields};
use crate::rules::budget::Scope;
use std::sync::{Arc, OnceLock};

enum Parsed<'a> {
    Pod(Pod<'a>),
    Owner(Owner<'a>),
    /// With its scope, once that is asked for.
    Other(Object<'a>, OnceLock<Option<Box<Scope>>>),
}

self_cell::self_cell!(
    struct TextAndParsed {
        owner: Box<str>,
        #[covariant]
        dependent: Parsed,
    }
);

/// Cloning an entry shares it.
#[derive(Clone)]
pub struct Entry {
    object: Arc<TextAndParsed>,
    /// Its `resourceVersion`.
    pub version: u64,
    /// The host may not read this custom owner, so only its name and its `/scale` are known.
    pub is_scale_only: bool,
}

impl Entry {
    /// Keeps the whole text.
    pub fn whole(slot: Slot, text: String) -> Result<Self, Error> {
        let object = TextAndParsed::try_new(text.into(), |text| match slot {
            Slot::Pod | Slot::Pods => Pod::parse(text, Origin::default()).map(Parsed::Pod),
            Slot::Owners => Owner::parse(text, Origin::default()).map(Parsed::Owner),
            _ => Object::parse(text, Origin::default()).map(|object| Parsed::Other(object, OnceLock::new())),
        })?;
        let mut entry = Self { object: object.into(), version: 0, is_scale_only: false };
        entry.version = entry.metadata().resource_version.parse().unwrap_or(0);
        Ok(entry)
    }

    /// Keeps only the fields that the rules read. The items of a list lack their version and kind, so those are given.
    pub fn trimmed(slot: Slot, api_version: &str, kind: &str, text: &str) -> Result<Self, Error> {
        Self::whole(slot, fields::trim(api_version, kind, text)?)
    }

    pub fn text(&self) -> &str {
        self.object.borrow_owner()
    }

    pub fn metadata(&self) -> &Metadata<'_> {
        match self.object.borrow_dependent() {
            Parsed::Pod(pod) => &pod.metadata,
            Parsed::Owner(owner) => &owner.metadata,
            Parsed::Other(object, _) => &object.metadata,
        }
    }

    pub fn namespace(&self) -> &str {
        &self.metadata().namespace
    }

    pub fn name(&self) -> &str {
        &self.metadata().name
    }

    /// `None` for a custom kind.
    pub fn resource(&self) -> Option<&'static Resource> {
        match self.object.borrow_dependent() {
            Parsed::Pod(_) => Resource::of("v1", "Pod"),
            Parsed::Owner(owner) => Resource::of(&owner.api_version, &owner.kind),
            Parsed::Other(object, _) => Resource::of(&object.api_version, &object.kind),
        }
    }

    pub fn pod(&self) -> Option<&Pod<'_>> {
        if let Parsed::Pod(pod) = self.object.borrow_dependent() { Some(pod) } else { None }
    }

    /// Whether this is a pod that is being replaced ahead of its eviction.
    pub fn is_surging(&self) -> bool {
        self.pod().is_some_and(|pod| pod.is_surging() && !pod.is_terminating())
    }

    pub fn owner(&self) -> Option<&Owner<'_>> {
        if let Parsed::Owner(owner) = self.object.borrow_dependent() { Some(owner) } else { None }
    }

    /// An object that is neither a pod nor an owner.
    pub fn object(&self) -> Option<&Object<'_>> {
        if let Parsed::Other(object, _) = self.object.borrow_dependent() { Some(object) } else { None }
    }

    /// Which pods a budget covers; `None` if that cannot be read.
    pub(super) fn scope(&self) -> Option<&Scope> {
        let Parsed::Other(budget, scope) = self.object.borrow_dependent() else { return None };
        scope.get_or_init(|| Scope::read(budget).ok().map(Box::new)).as_deref()
    }

    /// Whether two versions of a budget or spread differ only in what no rule takes an order from, such as the status.
    pub fn has_same_spec(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.metadata(), other.metadata());
        (&ours.uid, ours.generation) == (&theirs.uid, theirs.generation)
            && ours.annotations.iter().eq(theirs.annotations.iter())
    }
}
