//! The objects of some files, sorted into the context's slots.

use crate::{File, Location, Problem};
use podballast_core::Error;
use podballast_core::context::{Cluster, Need, Resource, Slot, Supply};
use podballast_core::json::{self, Raw, Spanned, Text};
use podballast_core::model::patch::entry;
use podballast_core::model::{Origin, Owner, group_of, title};
use podballast_core::rules::budget::Scope as Target;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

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

/// Which namespaces to read.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'s> {
    /// For manifests that name none; `default` if absent.
    pub namespace: Option<&'s str>,
    /// Leave out the objects of other namespaces.
    pub is_exclusive: bool,
}

struct Entry {
    file: usize,
    range: Range<usize>,
    /// The object with its kind or namespace filled in, if it lacked one.
    completed: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head<'a> {
    #[serde(borrow)]
    api_version: Text<'a>,
    kind: Text<'a>,
    metadata: Names<'a>,
    items: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    namespace: Text<'a>,
    uid: Text<'a>,
}

#[derive(Default)]
pub struct Bundle {
    files: Vec<File>,
    slots: BTreeMap<Slot, Vec<Entry>>,
    /// From an object's title and group to its entry. Pods are left out: there are many, and no finding names one.
    named: BTreeMap<(String, String), (Slot, usize)>,
    /// What was read differently than a user may expect.
    pub warnings: Vec<Problem>,
}

impl Bundle {
    /// Returns how many Kubernetes objects and lists the file has. Other documents, such as Helm values, are passed over.
    pub fn add(&mut self, file: File, scope: Scope<'_>) -> Result<usize, Problem> {
        let mut count = 0;
        for range in &file.documents {
            count += self.add_value(&file, file.slice(range), &Head::default(), scope)?;
        }
        self.files.push(file);
        Ok(count)
    }

    fn add_value(&mut self, file: &File, text: &str, list: &Head<'_>, scope: Scope<'_>) -> Result<usize, Problem> {
        let located = |fault: Error| Problem { location: file.locate(text, &fault.path), message: fault.to_string() };
        if text.starts_with('[') {
            let items: Vec<Spanned<'_, Head<'_>>> = match json::read(text) {
                Err(_) if list.kind.is_empty() => return Ok(0),
                items => items.map_err(located)?,
            };
            return items.into_iter().map(|Spanned(head, text)| self.add_object(file, text, head, list, scope)).sum();
        }
        match json::read::<Head<'_>>(text) {
            Ok(head) => self.add_object(file, text, head, list, scope),
            Err(fault) if text.contains("\"apiVersion\"") => Err(located(fault)),
            Err(_) => Ok(0),
        }
    }

    fn add_object(
        &mut self,
        file: &File,
        text: &str,
        head: Head<'_>,
        list: &Head<'_>,
        scope: Scope<'_>,
    ) -> Result<usize, Problem> {
        if head.kind.ends_with("List") && (head.items.0.starts_with('[') || head.metadata.name.is_empty()) {
            return Ok(1 + if head.items.is_absent() { 0 } else { self.add_value(file, head.items.0, &head, scope)? });
        }
        let range = file.range_of(text);
        let Names { name, namespace, uid } = &head.metadata;
        let (api_version, kind) = match list.kind.strip_suffix("List").filter(|_| head.kind.is_empty()) {
            Some(kind) => (list.api_version.as_str(), kind),
            None => (head.api_version.as_str(), head.kind.as_str()),
        };
        let known = Resource::of(api_version, kind).map(|resource| resource.slot);
        let lacking = [("kind", kind), ("apiVersion", api_version), ("metadata.name", name)]
            .into_iter()
            .find(|(_, text)| text.is_empty());
        match lacking {
            // Jobs and pods may leave their name to the API server.
            Some(("metadata.name", _)) if known.is_none() || text.contains("\"generateName\"") => return Ok(1),
            Some(_) if name.is_empty() && known.is_none() => return Ok(0),
            Some((field, _)) => return Err(file.problem(range.start, format!("this object has no {field}"))),
            None => {}
        }
        if known.is_none() && matches!(kind, "PodUnavailableBudget" | "PodDisruptionBudget" | "WorkloadSpread") {
            let message = format!("{kind} is not in the API group of {}", podballast_core::quoted(api_version));
            return Err(Problem { location: file.locate(text, "apiVersion"), message });
        }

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
            return Ok(1);
        }
        let mut completed = None;
        if needs_namespace || (head.kind.is_empty() && slot != Slot::Pods) {
            let mut object: Value = json::read(text).map_err(|fault| file.problem(range.start, fault.to_string()))?;
            *entry(&mut object, &["apiVersion"]) = api_version.into();
            *entry(&mut object, &["kind"]) = kind.into();
            *entry(&mut object, &["metadata", "namespace"]) = namespace.into();
            completed = Some(object.to_string().into());
        }
        let entry = Entry { file: self.files.len(), range, completed };
        self.file_under(slot, (slot != Slot::Pods).then(|| (title(kind, namespace, name), group.into())), entry, file);
        Ok(1)
    }

    /// As with `kubectl apply`, the last definition of an object stands.
    fn file_under(&mut self, slot: Slot, key: Option<(String, String)>, entry: Entry, file: &File) {
        let entries = self.slots.entry(slot).or_default();
        let earlier = key.as_ref().and_then(|key| self.named.get(key)).filter(|(known, _)| *known == slot);
        match (earlier.and_then(|(_, index)| entries.get_mut(*index)), key) {
            (Some(earlier), Some((title, _))) => {
                self.warnings.push(
                    file.problem(entry.range.start, format!("{title} is defined again here, and this one is used")),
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
        let entries = self.slots.get(&slot).into_iter().flatten();
        entries
            .filter_map(|entry| entry.completed.as_deref().or(Some(self.files.get(entry.file)?.slice(&entry.range))))
            .collect()
    }

    /// Files without a webhook say nothing about a cluster's webhooks, so that slot stays absent.
    fn present_slots(&self) -> impl Iterator<Item = Slot> {
        SLOTS.into_iter().filter(|slot| *slot != Slot::Webhooks || self.slots.contains_key(slot))
    }

    /// The files are taken to be all there is, so every list is present. Only `now` is left to the host.
    pub fn cluster(&self) -> Result<Cluster<'_>, Problem> {
        let mut cluster = Cluster::default();
        for slot in self.present_slots() {
            cluster.supply(slot, Supply::Each(&self.texts(slot))).map_err(|fault| {
                self.explain(&fault).unwrap_or(Problem {
                    location: Location { file: String::new(), line: 0 },
                    message: fault.to_string(),
                })
            })?;
        }
        cluster.mark_listed(&Need::list(Slot::Owners, None));
        absent_targets(&cluster).iter().for_each(|need| cluster.supply_not_found(need));
        Ok(cluster)
    }

    /// The context bundle as JSON. Paths into it can be given to [`Self::explain`].
    pub fn to_json(&self) -> Result<String, Problem> {
        let as_field = |slot: Slot| format!("\"{}\":[{}]", slot.name(), self.texts(slot).join(","));
        let slots: Vec<String> = self.present_slots().map(as_field).collect();
        Ok(format!("{{{},\"notFound\":{}}}", slots.join(","), json::write(&self.cluster()?.not_found())))
    }

    fn location(&self, (slot, index): (Slot, usize), path: &str) -> Option<Location> {
        let entry = self.slots.get(&slot)?.get(index)?;
        let file = self.files.get(entry.file)?;
        Some(file.locate(file.slice(&entry.range), path))
    }

    /// Where a field of an object was written.
    pub fn locate(&self, api_version: &str, kind: &str, namespace: &str, name: &str, field: &str) -> Option<Location> {
        self.location(*self.named.get(&(title(kind, namespace, name), group_of(api_version).into()))?, field)
    }

    /// An error whose path is in the context, in terms of the file that it came from.
    pub fn explain(&self, error: &Error) -> Option<Problem> {
        let (slot, rest) = error.path.split_once('[')?;
        let (index, field) = rest.split_once(']')?;
        let (slot, field) = (SLOTS.into_iter().find(|known| known.path() == slot)?, field.trim_start_matches('.'));
        let location = self.location((slot, index.parse().ok()?), field)?;
        Some(Problem { location, message: Error::at(field, &error.message).to_string() })
    }
}

/// Targets that the files neither hold nor name as a controller have no pods here, so they count as not found.
/// A controller that is named and absent is a gap in the input, and stays a need.
fn absent_targets(cluster: &Cluster<'_>) -> Vec<Need> {
    let aimed = cluster.budgets(None).into_iter().chain(cluster.spreads(None)).flatten();
    let targets = aimed.filter_map(|object| Some((object.namespace(), Target::read(object).ok()?.target_ref?)));
    let absent: Vec<_> = targets.filter(|(namespace, target)| cluster.owner(namespace, target).is_err()).collect();
    if absent.is_empty() {
        return Vec::new();
    }
    let pods = cluster.pods(None).into_iter().flatten().map(|pod| &pod.metadata);
    let controlled = pods.chain(cluster.workloads(None).into_iter().flatten().map(|owner| &owner.metadata));
    let named: BTreeSet<[&str; 3]> = controlled
        .filter_map(|metadata| metadata.controller().map(|c| [&*metadata.namespace, &*c.kind, &*c.name]))
        .collect();
    let unnamed = absent
        .into_iter()
        .filter(|(namespace, target)| !named.contains(&[*namespace, target.kind.as_str(), target.name.as_str()]));
    unnamed.map(|(namespace, target)| Need::object(Slot::Owners, namespace, target)).collect()
}
