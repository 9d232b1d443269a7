//! Filling a cluster piece by piece, for hosts that meet needs as they come and write no bundle.

use super::cluster::ALL_NAMESPACES;
use super::{Cluster, Need, NotFound, Slot};
use crate::Error;
use crate::json::{self, Alike, Inherit, Text};
use crate::model::{Object, Origin, Owner, Pod};
use serde::Deserialize;

/// Objects as JSON text.
#[derive(Clone, Copy)]
pub enum Supply<'s, 'a> {
    /// One object each. An error's path counts from the first.
    Each(&'s [&'a str]),
    /// The pages of a list as the API server returns them, whose items may lack their kind.
    Pages(&'s [&'a str]),
}

/// A page of a list, as the API server returns it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<'a, Items> {
    #[serde(borrow, default)]
    api_version: Text<'a>,
    #[serde(default)]
    kind: Text<'a>,
    pub items: Option<Items>,
}

impl<'a, Items: Deserialize<'a>> Page<'a, Items> {
    /// `kind` is then that of the items.
    pub fn read(text: &'a str, slot: Slot) -> Result<Self, Error> {
        let page: Self = json::read(text).map_err(|error| error.under(slot.path()))?;
        // Anything but a list, such as a Status, is an error and not an empty list.
        let kind = page.kind.strip_suffix("List").ok_or_else(|| Error::at(slot.path(), "expected a list"))?;
        Ok(Self { kind: kind.to_owned().into(), ..page })
    }
}

impl<'a> Supply<'_, 'a> {
    fn read<Spec, Status>(self, slot: Slot) -> Result<Vec<Object<'a, Spec, Status>>, Error>
    where
        Spec: Deserialize<'a> + Default,
        Status: Deserialize<'a> + Default + Inherit,
    {
        let mut objects: Vec<Object<'a, Spec, Status>> = Vec::new();
        let origin = |index: usize| Origin { field: slot.path(), index: index.try_into().ok() };
        match self {
            Self::Each(texts) => {
                objects = json::read_alike(texts).map_err(|(index, error)| error.under(&origin(index).path()))?;
                objects.iter_mut().enumerate().for_each(|(index, object)| object.origin = origin(index));
            }
            Self::Pages(pages) => {
                for page in pages {
                    let Page { api_version, kind, items } = Page::<Alike<Object<'a, Spec, Status>>>::read(page, slot)?;
                    let (first, mut items) = (objects.len(), items.map(|items| items.0).unwrap_or_default());
                    for (index, object) in (first..).zip(&mut items) {
                        object.origin = origin(index);
                        if object.kind.is_empty() && slot != Slot::Pods {
                            (object.api_version, object.kind) = (api_version.clone(), kind.clone());
                        }
                    }
                    if first == 0 { objects = items } else { objects.append(&mut items) }
                }
            }
        }
        Ok(objects)
    }
}

impl<'a> Cluster<'a> {
    /// Adds objects to a slot, which is present from then on. Owners count as listed only after [`Self::mark_listed`].
    #[inline]
    pub fn supply(&mut self, slot: Slot, objects: Supply<'_, 'a>) -> Result<(), Error> {
        match slot {
            Slot::Now => {}
            Slot::Pod => self.pod = objects.read(slot)?.pop(),
            Slot::Node => self.node = objects.read(slot)?.pop(),
            Slot::Pods => self.pods.get_or_insert_default().extend(objects.read(slot)?),
            Slot::Owners => self.supply_owners(objects.read(slot)?),
            Slot::Nodes => self.nodes.get_or_insert_default().extend(objects.read(slot)?),
            _ => self.supply_objects(slot, objects.read(slot)?),
        }
        Ok(())
    }

    /// Adds objects that are read already, to one of the slots whose specs are read on demand.
    pub fn supply_objects(&mut self, slot: Slot, objects: Vec<Object<'a>>) {
        let listing = match slot {
            Slot::Budgets => &mut self.budgets,
            Slot::Spreads => &mut self.spreads,
            Slot::Claims => &mut self.claims,
            Slot::Revisions => &mut self.revisions,
            Slot::CustomObjects => &mut self.custom_objects,
            Slot::Autoscalers => &mut self.autoscalers,
            Slot::Objects => &mut self.objects,
            Slot::Volumes => &mut self.volumes,
            Slot::Namespaces => &mut self.namespaces,
            Slot::Webhooks => &mut self.webhooks,
            Slot::Now | Slot::Pod | Slot::Node | Slot::Pods | Slot::Owners | Slot::Nodes => return,
        };
        listing.get_or_insert_default().extend(objects);
    }

    /// Like [`Self::supply_objects`], for a host that keeps its pods read.
    pub fn supply_pods(&mut self, pods: Vec<Pod<'a>>) {
        self.pods.get_or_insert_default().extend(pods);
    }

    /// Adds owners that are read already. That changes nothing about which owners count as listed.
    pub fn supply_owners(&mut self, owners: Vec<Owner<'a>>) {
        if self.owners.is_none() {
            self.owners_listed_in.get_or_insert_default();
        }
        self.owners.get_or_insert_default().extend(owners);
    }

    /// Records that a need for a whole slot has been met, even if there were no objects.
    pub fn mark_listed(&mut self, need: &Need) {
        self.supply(need.slot, Supply::Each(&[])).ok();
        if need.slot == Slot::Owners {
            let namespace = need.namespace.as_deref().unwrap_or(ALL_NAMESPACES);
            self.owners_listed_in.iter_mut().for_each(|listed| listed.push(namespace.into()));
        }
    }

    /// Records that the need cannot be met. An operation that cannot do without it asks again.
    pub fn mark_unmet(&mut self, need: &Need) {
        self.unmet.insert(need.clone());
    }

    /// Like [`Self::mark_unmet`], for an owner that the host will never be allowed to read.
    pub fn mark_forbidden(&mut self, need: &Need) {
        self.forbidden.insert(need.clone());
    }

    /// Whether a list has brought the owner that `need` names.
    pub fn has_owner_for(&self, need: &Need) -> bool {
        let [namespace, api_version, kind, name] = [&need.namespace, &need.api_version, &need.kind, &need.name]
            .map(|part| part.as_deref().unwrap_or_default());
        self.known_owner(namespace, api_version, kind, name).is_some()
    }

    /// Records that the object which `need` names does not exist.
    pub fn supply_not_found(&mut self, need: &Need) {
        let part = |part: &Option<String>| part.clone().unwrap_or_default();
        let name = part(&need.name);
        let position = self.not_found.partition_point(|gone| gone.name < name);
        let (api_version, kind, namespace) = (part(&need.api_version), part(&need.kind), part(&need.namespace));
        self.not_found.insert(position, NotFound { api_version, kind, namespace, name });
    }
}
