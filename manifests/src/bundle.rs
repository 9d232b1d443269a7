//! The objects of some files, sorted into the context's slots.

use crate::head::{Head, Items, Metadata, check_reach, is_meant_as_object};
use crate::pages::Pages;
use crate::targets::absent_targets;
use crate::variables::set_replicas_aside;
use crate::{Definition, File, Location, ManifestError};
use podballast_core::context::{Cluster, Need, NotFound, Resource, Slot, Supply, misspelt_kind};
use podballast_core::json::{self, Spanned};
use podballast_core::model::patch::entry;
use podballast_core::model::{Origin, Owner, Reference, Time, group_of, title};
use podballast_core::{Error, quoted};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

const SLOTS: [Slot; 12] = [
    Slot::Pods,
    Slot::Owners,
    Slot::Budgets,
    Slot::Spreads,
    Slot::Nodes,
    Slot::Claims,
    Slot::Revisions,
    Slot::Autoscalers,
    Slot::Objects,
    Slot::Volumes,
    Slot::Namespaces,
    Slot::Webhooks,
];

/// Which namespaces to read, and how.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'s> {
    /// For manifests that name none; `default` if absent.
    pub namespace: Option<&'s str>,
    /// Leave out the objects of other namespaces.
    pub is_exclusive: bool,
    /// Read as `lint` does: keep misspelt kinds for it to report, and go on past an object that cannot be read.
    pub is_for_lint: bool,
}

#[derive(Clone)]
struct Entry {
    file: Arc<File>,
    range: Range<usize>,
    /// The object with its kind or namespace filled in, if it lacked one.
    completed: Option<Arc<str>>,
}

impl Entry {
    fn text(&self) -> &str {
        self.completed.as_deref().unwrap_or_else(|| self.file.slice(&self.range))
    }
}

/// What `podballast snapshot` records beside the objects.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Snapshot {
    taken_at: Option<Time>,
    not_found: Vec<NotFound>,
    has_webhooks: bool,
}

#[derive(Default)]
pub struct Bundle {
    slots: BTreeMap<Slot, Vec<Entry>>,
    /// From an object to its entry. Pods are left out: there are many, and no finding names one.
    named: BTreeMap<Definition, (Slot, usize)>,
    pages: Pages,
    snapshot: Option<Snapshot>,
    /// Signs of a partial dump that are usual in a repository. They go into the context's `gaps`.
    gaps: Vec<String>,
    /// The namespaces that the objects are in, or define.
    namespaces: BTreeSet<String>,
    /// The objects that were left out for `lint` to go on, each with its error.
    pub unreadable: Vec<ManifestError>,
    /// What was read differently than a user may expect.
    pub warnings: Vec<ManifestError>,
}

impl Bundle {
    /// Returns how many Kubernetes objects and lists the file has. Other documents, such as Helm values, are passed over.
    pub fn add(&mut self, mut file: File, scope: Scope<'_>) -> Result<usize, ManifestError> {
        let (mut warnings, file) = (std::mem::take(&mut file.warnings), Arc::new(file));
        let mut count = 0;
        for text in file.documents() {
            let added = self.add_document(&file, text, scope);
            count += self.go_on(added, || is_meant_as_object(text), scope)?;
        }
        if count == 0 {
            let name = &file.name;
            self.gaps.push(format!("{name} holds no Kubernetes objects, so the input may be partial; leave the file out if it is no part of the cluster"));
        }
        self.warnings.append(&mut warnings);
        Ok(count)
    }

    /// For `lint`, an error is kept if it is about an object, and is otherwise passed over.
    fn go_on(
        &mut self,
        added: Result<usize, ManifestError>,
        is_object: impl FnOnce() -> bool,
        scope: Scope<'_>,
    ) -> Result<usize, ManifestError> {
        match added {
            Err(error) if scope.is_for_lint => {
                self.unreadable.extend((error.is_partial_dump || is_object()).then_some(error));
                Ok(0)
            }
            added => added,
        }
    }

    /// Adds the objects of other files, as if those were read now.
    pub fn include(&mut self, other: &Self) {
        for (definition, (slot, index)) in &other.named {
            let entry = other.slots.get(slot).and_then(|entries| entries.get(*index));
            entry.into_iter().for_each(|entry| self.file_under(*slot, Some(definition.clone()), entry.clone()));
        }
        let pods = other.slots.get(&Slot::Pods).into_iter().flatten();
        pods.for_each(|pod| self.file_under(Slot::Pods, None, pod.clone()));
        other.snapshot.iter().for_each(|snapshot| self.add_snapshot(snapshot.clone()));
        self.pages.extend(&other.pages);
        self.namespaces.extend(other.namespaces.iter().cloned());
    }

    fn add_snapshot(&mut self, mut later: Snapshot) {
        later.not_found.extend(self.snapshot.take().into_iter().flat_map(|earlier| earlier.not_found));
        self.snapshot = Some(later);
    }

    /// Every object but the pods, with its slot and its JSON.
    pub fn definitions(&self) -> impl Iterator<Item = (&Definition, Slot, &str)> {
        self.named
            .iter()
            .filter_map(|(key, (slot, index))| Some((key, *slot, self.slots.get(slot)?.get(*index)?.text())))
    }

    /// The error of a list that lacks a page, which then no longer keeps [`Self::cluster`] from answering.
    pub fn take_missing_page(&mut self) -> Option<ManifestError> {
        std::mem::take(&mut self.pages).check().err()
    }

    pub fn is_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Whether the files are a snapshot that holds every webhook of its cluster.
    pub fn has_all_webhooks(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.has_webhooks)
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.contains(namespace)
    }

    fn add_document(&mut self, file: &Arc<File>, text: &str, scope: Scope<'_>) -> Result<usize, ManifestError> {
        match Head::with_items(text) {
            Some((head, items)) if head.is_list() => return self.add_list(file, text, &head, items, scope),
            Some((head, _)) => return self.add_item(file, text, &head, None, scope),
            None => {}
        }
        let heads = if text.starts_with('[') { json::read(text) } else { json::read(text).map(|head| vec![head]) };
        match heads {
            Ok(heads) => {
                heads.into_iter().map(|Spanned(head, text)| self.add_item(file, text, &head, None, scope)).sum()
            }
            Err(error) if text.contains("\"apiVersion\"") => Err(file.error_in(text, &error)),
            Err(_) => Ok(0),
        }
    }

    /// The list itself counts as one, so that an empty list is no empty file.
    fn add_list(
        &mut self,
        file: &Arc<File>,
        text: &str,
        list: &Head<'_>,
        items: Items<'_>,
        scope: Scope<'_>,
    ) -> Result<usize, ManifestError> {
        self.pages.add(list, items.len(), || file.locate(text, "metadata.continue"));
        let add = |Spanned(head, text)| {
            let added = self.add_item(file, text, &head, Some(list), scope);
            // Other APIs have lists too, such as Google's `compute#diskTypeList`.
            self.go_on(added, || list.kind == "List" || !list.api_version.is_empty(), scope)
        };
        items.into_iter().map(add).chain([Ok(1)]).sum()
    }

    /// Takes a document, or an item of `list`.
    fn add_item(
        &mut self,
        file: &Arc<File>,
        text: &str,
        head: &Head<'_>,
        list: Option<&Head<'_>>,
        scope: Scope<'_>,
    ) -> Result<usize, ManifestError> {
        if head.is_list() {
            let items = head.items.read("items").map_err(|error| file.error_in(text, &error))?;
            return self.add_list(file, text, head, items, scope);
        }
        let error = |message: String| file.error_at(file.range_of(text).start, message);
        let typed = list.and_then(|list| Some((list.api_version.as_str(), list.kind.strip_suffix("List")?)));
        let (api_version, kind) = typed.filter(|_| head.kind.is_empty()).unwrap_or((&head.api_version, &head.kind));
        let Metadata { name, generate_name, .. } = &head.metadata;
        let known = Resource::of(api_version, kind).map(|resource| resource.slot);
        match (api_version, kind) {
            ("v1" | "meta.k8s.io/v1", "Status") => {
                let status: Value = json::read(text).unwrap_or_default();
                let cause = ["message", "reason"].into_iter().find_map(|field| status.get(field)?.as_str());
                return Err(error(format!(
                    "this is the API server's refusal, not an object: {}",
                    quoted(cause.unwrap_or("Status"))
                ))
                .of_partial_dump());
            }
            ("podballast.dev/v1", "Snapshot") => {
                self.add_snapshot(json::read(text).map_err(|error| file.error_in(text, &error))?);
                return Ok(1);
            }
            _ if head.has_items() && name.is_empty() && !api_version.is_empty() => {
                if scope.is_for_lint && !is_meant_as_object(text) {
                    return Ok(0);
                }
                return Err(
                    error("this list does not end in `kind: List`, so it may be cut short".into()).of_partial_dump()
                );
            }
            ("", _) | (_, "") if name.is_empty() && known.is_none() && list.is_none() => return Ok(0),
            (_, "") => return Err(error("this object has no kind".into())),
            ("", _) => return Err(error("this object has no apiVersion".into())),
            _ => {}
        }
        // `lint` reports a misspelt kind itself, but only of an object with a name.
        if known.is_none()
            && (!scope.is_for_lint || name.is_empty())
            && let Some((error, fix)) = misspelt_kind(api_version, kind)
        {
            return Err(ManifestError::new(file.locate(text, &error.path), format!("{}; {fix}", error.message)));
        }
        let is_rule = matches!(known, Some(Slot::Budgets | Slot::Spreads));
        if name.is_empty() {
            return match known {
                // kubectl's tables have no objects in them.
                None => Ok(usize::from(group_of(api_version) != "meta.k8s.io")),
                // Jobs and pods may leave their name to the API server.
                _ if !generate_name.is_absent() && !is_rule => Ok(1),
                _ => Err(error("this object has no metadata.name".into())),
            };
        }
        let is_saved_pod = known == Some(Slot::Pods) && !head.metadata.resource_version.is_absent();
        if head.spec.is_absent() && (is_rule || is_saved_pod) {
            self.gaps
                .push(error(format!("{kind} {} has no spec, so the file may be cut short", quoted(name))).to_string());
        }
        if let Some(Err(error)) = (known == Some(Slot::Budgets)).then(|| check_reach(head)) {
            self.gaps.push(file.error_in(text, &error).to_string());
        }
        self.add_object(file, text, head, (api_version, kind), scope).map(|()| 1)
    }

    fn add_object(
        &mut self,
        file: &Arc<File>,
        text: &str,
        head: &Head<'_>,
        (api_version, kind): (&str, &str),
        scope: Scope<'_>,
    ) -> Result<(), ManifestError> {
        let (range, Metadata { name, namespace, uid, .. }) = (file.range_of(text), &head.metadata);
        let known = Resource::of(api_version, kind).map(|resource| resource.slot);
        // Any custom kind may own pods, unless it cannot be read as a workload.
        let group = group_of(api_version);
        let may_own =
            || group.contains('.') && !group.ends_with(".k8s.io") && Owner::parse(text, Origin::default()).is_ok();
        let slot = known.unwrap_or_else(|| if may_own() { Slot::Owners } else { Slot::Objects });
        let is_global =
            known.map_or(kind == "CustomResourceDefinition" || !uid.is_empty(), |slot| !slot.is_namespaced());
        let needs_namespace = namespace.is_empty() && !is_global;
        let namespace = if needs_namespace { scope.namespace.unwrap_or("default") } else { namespace };
        if scope.is_exclusive && !namespace.is_empty() && Some(namespace) != scope.namespace {
            return Ok(());
        }
        let home = if slot == Slot::Namespaces { name } else { namespace };
        if !self.has_namespace(home) {
            self.namespaces.insert(home.into());
        }
        let check = |text: &str| Cluster::default().supply(slot, Supply::Each(&[text]));
        let is_unreadable = scope.is_for_lint && check(text).is_err();
        let mut completed: Option<Arc<str>> = None;
        if needs_namespace || is_unreadable || (head.kind.is_empty() && slot != Slot::Pods) {
            let mut object: Value = json::read(text).map_err(|error| file.error_at(range.start, error.to_string()))?;
            *entry(&mut object, &["apiVersion"]) = api_version.into();
            *entry(&mut object, &["kind"]) = kind.into();
            *entry(&mut object, &["metadata", "namespace"]) = namespace.into();
            if is_unreadable {
                set_replicas_aside(&mut object);
            }
            completed = Some(object.to_string().into());
        }
        if let Some(Err(error)) = completed.as_deref().filter(|_| is_unreadable).map(check) {
            let field = error.path.split_once("].").map_or("", |(_, field)| field);
            return Err(file.error_in(text, &Error::at(field, &error.message)));
        }
        let key = (slot != Slot::Pods).then(|| Definition::new(api_version, kind, namespace, name));
        self.file_under(slot, key, Entry { file: file.clone(), range, completed });
        Ok(())
    }

    /// As with `kubectl apply`, the last definition of an object stands.
    fn file_under(&mut self, slot: Slot, key: Option<Definition>, entry: Entry) {
        let entries = self.slots.entry(slot).or_default();
        let earlier = key.as_ref().and_then(|key| self.named.get(key)).filter(|(known, _)| *known == slot);
        match (earlier.and_then(|(_, index)| entries.get_mut(*index)), key) {
            (Some(earlier), Some(Definition { kind, name, namespace, .. })) => {
                let title = title(&kind, &namespace, &name);
                self.warnings.push(
                    entry
                        .file
                        .error_at(entry.range.start, format!("{title} is defined again here, and this one is used")),
                );
                *earlier = entry;
            }
            (_, key) => {
                self.named.extend(key.map(|key| (key, (slot, entries.len()))));
                entries.push(entry);
            }
        }
    }

    /// The JSON of a slot's objects.
    pub fn texts(&self, slot: Slot) -> Vec<&str> {
        self.slots.get(&slot).into_iter().flatten().map(Entry::text).collect()
    }

    /// Files without a webhook say nothing about a cluster's webhooks, so that slot stays absent.
    fn present_slots(&self) -> impl Iterator<Item = Slot> {
        SLOTS
            .into_iter()
            .filter(|slot| *slot != Slot::Webhooks || self.slots.contains_key(slot) || self.has_all_webhooks())
    }

    /// The files are taken to be all there is, so every list is present. `now` is set only by a snapshot.
    pub fn cluster(&self) -> Result<Cluster<'_>, ManifestError> {
        self.pages.check()?;
        let mut cluster = Cluster::default();
        for slot in self.present_slots() {
            cluster.supply(slot, Supply::Each(&self.texts(slot))).map_err(|error| {
                self.explain(&error).unwrap_or(ManifestError::new(Location::default(), error.to_string()))
            })?;
        }
        cluster.mark_listed(&Need::list(Slot::Owners, None));
        for NotFound { api_version, kind, namespace, name } in self.snapshot.iter().flat_map(|one| &one.not_found) {
            cluster.supply_not_found(&Need::object(Slot::Owners, namespace, Reference::new(api_version, kind, name)));
        }
        absent_targets(&cluster).iter().for_each(|need| cluster.supply_not_found(need));
        cluster.now = self.snapshot.as_ref().and_then(|snapshot| snapshot.taken_at);
        cluster.gaps.clone_from(&self.gaps);
        Ok(cluster)
    }

    /// The context bundle as JSON. Paths into it can be given to [`Self::explain`].
    pub fn to_json(&self) -> Result<String, ManifestError> {
        let as_field = |slot: Slot| format!("\"{}\":[{}]", slot.name(), self.texts(slot).join(","));
        let cluster = self.cluster()?;
        let mut fields: Vec<String> = self.present_slots().map(as_field).collect();
        fields.push(format!("\"notFound\":{}", json::write(&cluster.not_found())));
        fields.extend(cluster.now.map(|now| format!("\"now\":{}", json::write(&now))));
        fields.extend((!self.gaps.is_empty()).then(|| format!("\"gaps\":{}", json::write(&self.gaps))));
        Ok(format!("{{{}}}", fields.join(",")))
    }

    fn location(&self, (slot, index): (Slot, usize), path: &str) -> Option<(Location, bool)> {
        let Entry { file, range, .. } = self.slots.get(&slot)?.get(index)?;
        Some(file.follow(file.slice(range), path))
    }

    /// Where a field of an object was written, or else what is nearest to it; and whether it is the field itself.
    pub fn find(&self, object: &Definition, field: &str) -> Option<(Location, bool)> {
        self.location(*self.named.get(object)?, field)
    }

    /// Where a field of an object was written.
    pub fn locate(&self, api_version: &str, kind: &str, namespace: &str, name: &str, field: &str) -> Option<Location> {
        Some(self.find(&Definition::new(api_version, kind, namespace, name), field)?.0)
    }

    /// An error whose path is in the context, in terms of the file that it came from.
    pub fn explain(&self, error: &Error) -> Option<ManifestError> {
        let (slot, rest) = error.path.split_once('[')?;
        let (index, field) = rest.split_once(']')?;
        let (slot, field) = (SLOTS.into_iter().find(|known| known.path() == slot)?, field.trim_start_matches('.'));
        let (location, _) = self.location((slot, index.parse().ok()?), field)?;
        Some(ManifestError::new(location, Error::at(field, &error.message).to_string()))
    }
}
