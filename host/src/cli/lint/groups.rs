//! Sorts plain manifests into groups that can stand in one cluster. Files that define the same object cannot.

use super::manifests::Manifests;
use podballast_core::context::Slot;
use podballast_core::model::{Object, Origin};
use podballast_manifests::{Bundle, Definition};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The objects that tell one cluster from another, each with its UID. The folders of one cluster often repeat
/// the others, such as their Namespace, which matters only if a copy asks for protection.
pub fn identities(bundle: &Bundle) -> impl Iterator<Item = (&Definition, String)> {
    let telling = bundle.definitions().filter(|(_, slot, text)| match slot {
        Slot::Owners | Slot::Budgets | Slot::Spreads | Slot::Autoscalers | Slot::Nodes => true,
        _ => text.contains("kruise"),
    });
    telling.map(|(definition, _, text)| {
        let object: Object<'_> = Object::parse(text, Origin::default()).unwrap_or_default();
        (definition, object.metadata.uid.to_string())
    })
}

pub struct Group<'m> {
    /// The folder or file that holds them all.
    pub path: PathBuf,
    pub files: Vec<&'m Manifests>,
}

/// Which of these sets of files define an object that another does. Two dumps of one object are no conflict.
fn conflicting(children: &[&[&Manifests]]) -> BTreeSet<usize> {
    let (mut first, mut found) = (BTreeMap::new(), BTreeSet::new());
    for (index, files) in children.iter().enumerate().filter(|_| children.len() > 1) {
        for (definition, uid) in files.iter().flat_map(|file| identities(&file.bundle)) {
            let (other, other_uid) = first.entry(definition).or_insert_with(|| (index, uid.clone()));
            if *other != index && (uid.is_empty() || uid != *other_uid) {
                found.extend([*other, index]);
            }
        }
    }
    found
}

/// `files` are sorted by their paths, which differ and share their first `depth` parts. A folder is split only as
/// far as its conflicts demand, and what has none stays together.
pub fn split<'m>(files: &[&'m Manifests], depth: usize) -> Vec<Group<'m>> {
    let Some(first) = files.first() else { return Vec::new() };
    if files.len() == 1 {
        return vec![Group { path: first.path.iter().take(depth.max(1)).collect(), files: files.into() }];
    }
    let children: Vec<_> = files.chunk_by(|a, b| a.path.iter().nth(depth) == b.path.iter().nth(depth)).collect();
    let conflicting = conflicting(&children);
    let (mut rest, mut groups) =
        (Group { path: first.path.iter().take(depth).collect(), files: Vec::new() }, Vec::new());
    for (index, child) in children.into_iter().enumerate() {
        match split(child, depth + 1) {
            parts if parts.len() > 1 || conflicting.contains(&index) => groups.extend(parts),
            _ => rest.files.extend(child),
        }
    }
    groups.extend(Some(rest).filter(|rest| !rest.files.is_empty()));
    groups
}
