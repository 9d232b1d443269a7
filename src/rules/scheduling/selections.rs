//! Which pods each affinity term or spread constraint selects.
//!
//! Pods with the same namespace and labels are matched once. Both they and the selectors are filed under the labels
//! that they have or require, so that neither is ever compared with all of the other.

use super::spec::AffinityTerm;
use super::table::{LabelsId, PodId, SelectionId, Table};
use crate::context::Listing;
use crate::json::Text;
use crate::model::{LabelSelector, Object, Pod, Sort, StringMap};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash, Hasher};

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Selects the pods with some labels, in the listed namespaces and in those that `namespace_selector` selects.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct PodSelector {
    /// `None` selects no pod.
    pub labels: Option<LabelSelector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<LabelSelector>,
}

impl PodSelector {
    pub fn within(namespace: &str, labels: Option<LabelSelector>) -> Self {
        Self { labels, namespaces: vec![namespace.into()], namespace_selector: None }
    }

    pub fn of_term(term: &AffinityTerm, pod: &Pod<'_>) -> Self {
        if term.namespaces.is_empty() && term.namespace_selector.is_none() {
            return Self::within(pod.namespace(), term.selector(pod));
        }
        let (namespaces, namespace_selector) = (term.namespaces.clone(), term.namespace_selector.clone());
        Self { labels: term.selector(pod), namespaces, namespace_selector }
    }

    /// `None` if that turns on the labels of a namespace that is not at hand.
    fn matches(&self, pod: &Labelled<'_>, namespaces: Option<&Listing<Object<'_>>>) -> Option<bool> {
        if !self.labels.as_ref().is_some_and(|selector| selector.matches(&pod.labels)) {
            return Some(false);
        }
        let is_listed = self.namespaces.iter().any(|name| pod.namespace == name.as_str());
        let Some(selector) = self.namespace_selector.as_ref().filter(|_| !is_listed) else { return Some(is_listed) };
        namespace_matches(selector, &pod.namespace, namespaces)
    }

    /// Ways to find the pods: every selected pod is filed under one of the keys of each way.
    fn index_keys(&self) -> Vec<Vec<u64>> {
        let Some(selector) = &self.labels else { return vec![Vec::new()] };
        let scopes: Vec<Option<&str>> = match self.namespace_selector {
            Some(_) => vec![None],
            None => self.namespaces.iter().map(|name| Some(name.as_str())).collect(),
        };
        let fixed = selector.match_labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        let listed = selector.match_expressions.iter().filter(|requirement| requirement.operator == "In");
        let mut ways = Vec::new();
        for (key, values) in fixed.chain(listed.map(|requirement| (&requirement.key, &requirement.values[..]))) {
            let labels = values.iter().map(|value| Some((key.as_str(), value.as_str())));
            ways.push(labels.flat_map(|label| scopes.iter().map(move |scope| index_key(*scope, label))).collect());
        }
        ways.push(scopes.iter().map(|scope| index_key(*scope, None)).collect());
        ways
    }
}

/// Whether the selector selects the namespace; `None` if that turns on labels that are not at hand.
pub fn namespace_matches(selector: &LabelSelector, name: &str, all: Option<&Listing<Object<'_>>>) -> Option<bool> {
    let namespace = all.and_then(|all| all.named("", name).first());
    let label = |key: &str| if key == NAMESPACE_NAME { Some(Some(name)) } else { Some(namespace?.label(key)) };
    let fixed = selector.match_labels.iter().map(|(key, value)| Some(label(key)? == Some(value.as_str())));
    let others =
        selector.match_expressions.iter().map(|requirement| Some(requirement.admits(label(&requirement.key)?)));
    all_hold(fixed.chain(others))
}

/// False if one is false, and otherwise unknown if one is unknown.
fn all_hold(tests: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for test in tests {
        match test {
            Some(false) => return test,
            None => result = None,
            Some(true) => {}
        }
    }
    result
}

/// Two keys that clash cost a comparison and nothing else.
fn index_key(namespace: Option<&str>, label: Option<(&str, &str)>) -> u64 {
    FxBuildHasher.hash_one((namespace, label))
}

#[derive(Clone)]
struct Labelled<'a> {
    namespace: Text<'a>,
    labels: StringMap<'a>,
}

impl PartialEq for Labelled<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.namespace == other.namespace && self.labels.iter().eq(other.labels.iter())
    }
}

impl Eq for Labelled<'_> {}

impl Hash for Labelled<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.namespace.hash(state);
        self.labels.iter().for_each(|(_, value)| value.hash(state));
    }
}

/// The pods that have one namespace and the same labels.
pub(super) struct LabelGroup<'a> {
    labelled: Labelled<'a>,
    pub pods: Vec<PodId>,
    pub selections: Vec<SelectionId>,
    /// Some selection may or may not take these pods, by the labels of their namespace.
    pub lacks_namespace: bool,
}

/// The pods that all of some selectors select.
pub(super) struct Selection {
    selectors: Vec<PodSelector>,
    pub groups: Vec<LabelsId>,
    /// It may or may not take some pods, by the labels of their namespace.
    pub lacks_namespace: bool,
}

#[derive(Default)]
struct IndexEntry {
    groups: Vec<LabelsId>,
    selections: Vec<SelectionId>,
}

#[derive(Default)]
pub(super) struct Selections<'a> {
    namespaces: Option<&'a Listing<Object<'a>>>,
    pub groups: Table<LabelsId, LabelGroup<'a>>,
    group_ids: FxHashMap<Labelled<'a>, LabelsId>,
    pub selections: Table<SelectionId, Selection>,
    selection_ids: FxHashMap<Vec<PodSelector>, SelectionId>,
    index: FxHashMap<u64, IndexEntry>,
}

impl<'a> Selections<'a> {
    pub fn new(namespaces: Option<&'a Listing<Object<'a>>>) -> Self {
        Self { namespaces, ..Self::default() }
    }

    pub fn group_of(&mut self, pod: &Pod<'a>) -> LabelsId {
        let labelled =
            Labelled { namespace: pod.metadata.namespace.clone(), labels: StringMap::clone(&pod.metadata.labels) };
        if let Some(id) = self.group_ids.get(&labelled) {
            return *id;
        }
        let group =
            LabelGroup { labelled: labelled.clone(), pods: Vec::new(), selections: Vec::new(), lacks_namespace: false };
        let id = self.groups.push(group);
        self.group_ids.insert(labelled, id);
        let mut candidates = Vec::new();
        for label in pod.metadata.labels.iter().map(Some).chain([None]) {
            for scope in [Some(pod.namespace()), None] {
                let entry = self.index.entry(index_key(scope, label)).or_default();
                entry.groups.push(id);
                candidates.extend(&entry.selections);
            }
        }
        distinct(candidates).into_iter().for_each(|selection| self.compare(id, selection));
        id
    }

    pub fn select(&mut self, selectors: Vec<PodSelector>) -> SelectionId {
        if let Some(id) = self.selection_ids.get(&selectors) {
            return *id;
        }
        let size =
            |keys: &Vec<u64>| keys.iter().filter_map(|key| self.index.get(key)).map(|e| e.groups.len()).sum::<usize>();
        let narrowest = selectors.iter().flat_map(PodSelector::index_keys).min_by_key(size).unwrap_or_default();
        let id = self.selections.push(Selection {
            selectors: selectors.clone(),
            groups: Vec::new(),
            lacks_namespace: false,
        });
        self.selection_ids.insert(selectors, id);
        let mut candidates = Vec::new();
        for key in narrowest {
            let entry = self.index.entry(key).or_default();
            entry.selections.push(id);
            candidates.extend(&entry.groups);
        }
        distinct(candidates).into_iter().for_each(|group| self.compare(group, id));
        id
    }

    fn compare(&mut self, group_id: LabelsId, selection_id: SelectionId) {
        let Some((group, selection)) = self.groups.get_mut(group_id).zip(self.selections.get_mut(selection_id)) else {
            return;
        };
        match all_hold(selection.selectors.iter().map(|selector| selector.matches(&group.labelled, self.namespaces))) {
            Some(true) => {
                group.selections.push(selection_id);
                selection.groups.push(group_id);
            }
            Some(false) => {}
            None => (group.lacks_namespace, selection.lacks_namespace) = (true, true),
        }
    }

    /// The selections that take the group's pods.
    pub fn of_group(&self, group: LabelsId) -> &[SelectionId] {
        self.groups.get(group).map_or(&[], |group| &group.selections)
    }

    pub fn pods_of(&self, selection: SelectionId) -> impl Iterator<Item = PodId> {
        let groups = self.selections.get(selection).into_iter().flat_map(|selection| &selection.groups);
        groups.filter_map(|group| self.groups.get(*group)).flat_map(|group| group.pods.iter().copied())
    }
}

fn distinct<T: Ord>(mut ids: Vec<T>) -> Vec<T> {
    ids.arrange();
    ids.dedup();
    ids
}
