//! Finds the kustomizations that nothing includes, renders them, and traces an object back to its file.

use super::manifests::Manifests;
use super::tool;
use crate::cli::files;
use path_clean::PathClean;
use podballast_core::json;
use podballast_core::model::group_of;
use podballast_core::ops::lint::Finding;
use podballast_manifests::Location;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The fields whose folders are kustomizations.
const INCLUDING: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];

pub fn is_named_so(path: &Path) -> bool {
    path.file_name().is_some_and(|name| NAMES.iter().any(|known| name == *known))
}

/// One name for a file, whichever links and `..` lead to it.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// A file that a kustomization names.
#[derive(Clone)]
pub struct Input {
    pub path: PathBuf,
    /// False for a patch, or a generator's data.
    is_resource: bool,
}

/// What a kustomization refers to. All the rest is left to kustomize.
#[derive(Default)]
struct References {
    is_component: bool,
    kustomizations: Vec<PathBuf>,
    inputs: Vec<Input>,
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// `None` for one of Flux's Kustomizations, which is an ordinary object in a file of the same name.
fn references(path: &Path) -> Option<References> {
    let file = files::file(path).ok();
    // If it is broken, kustomize says how.
    let whole: Value = file.iter().find_map(|file| json::read(file.documents().next()?).ok()).unwrap_or_default();
    let text = |field: &str| whole.get(field).and_then(Value::as_str).unwrap_or_default();
    if group_of(text("apiVersion")).ends_with("fluxcd.io") {
        return None;
    }
    let mut found = References { is_component: text("kind") == "Component", ..References::default() };
    for (field, value) in whole.as_object().into_iter().flatten() {
        // A generator's file may be `key=path`.
        for name in strings(value).into_iter().filter_map(|name| name.rsplit('=').next()) {
            let path = path.with_file_name(name).clean();
            if path.is_file() && files::has_manifest_ending(&path) {
                found.inputs.push(Input { path, is_resource: field == "resources" });
            } else if INCLUDING.contains(&field.as_str()) {
                found.kustomizations.extend(NAMES.iter().map(|name| path.join(name)).find(|file| file.is_file()));
            }
        }
    }
    Some(found)
}

pub struct Overlay {
    /// Its kustomization file.
    pub file: PathBuf,
    /// Its own files first, and then those of what it includes.
    pub inputs: Vec<Input>,
    /// The identities of the kustomizations below it.
    included: BTreeSet<PathBuf>,
}

/// The overlays among `paths` that nothing includes, and the identities of the files that kustomize reads.
pub fn find(paths: &BTreeSet<PathBuf>) -> (Vec<Overlay>, BTreeSet<PathBuf>) {
    let (mut known, mut overlays, mut taken) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
    for file in paths.iter().filter(|path| is_named_so(path)) {
        let Some(own) = known.entry(identity(file)).or_insert_with(|| references(file)) else { continue };
        taken.insert(identity(file));
        if own.is_component {
            // It cannot be rendered alone. Unless an overlay includes it, its resources count as plain manifests.
            taken.extend(own.inputs.iter().filter(|input| !input.is_resource).map(|input| identity(&input.path)));
            continue;
        }
        let mut overlay = Overlay { file: file.clone(), inputs: own.inputs.clone(), included: BTreeSet::new() };
        let mut waiting = own.kustomizations.clone();
        while let Some(next) = waiting.pop() {
            let is_new = overlay.included.insert(identity(&next));
            if let Some(below) =
                known.entry(identity(&next)).or_insert_with(|| references(&next)).as_ref().filter(|_| is_new)
            {
                overlay.inputs.extend_from_slice(&below.inputs);
                waiting.extend_from_slice(&below.kustomizations);
            }
        }
        overlays.push(overlay);
    }
    let inputs: BTreeSet<_> = overlays.iter().flat_map(|overlay| &overlay.inputs).map(|input| &input.path).collect();
    taken.extend(inputs.into_iter().map(|path| identity(path)));
    let included: BTreeSet<_> = overlays.iter().flat_map(|overlay| overlay.included.iter().cloned()).collect();
    // Those that include each other stay, for kustomize to refuse.
    overlays.retain(|overlay| {
        let own = identity(&overlay.file);
        !included.contains(&own) || overlay.included.contains(&own)
    });
    (overlays, taken)
}

impl Overlay {
    pub fn folder(&self) -> PathBuf {
        self.file.with_file_name("").clean()
    }

    /// Plugins and functions stay off, as they are by default. Files outside the folder may be read, as in Flux.
    pub fn render(&self, enable_helm: bool) -> Result<String, tool::Error> {
        let arguments = |command: &str| {
            let words = [command, "--load-restrictor=LoadRestrictionsNone"].into_iter();
            let words = words.chain(enable_helm.then_some("--enable-helm")).map(OsString::from);
            Vec::from_iter(words.chain([tool::argument(&self.folder())]))
        };
        match tool::run("kustomize", &arguments("build")) {
            Err(absent @ tool::Error::Absent(_)) => tool::run("kubectl", &arguments("kustomize"))
                .map_err(|error| if matches!(error, tool::Error::Absent(_)) { absent } else { error }),
            rendered => rendered,
        }
    }

    /// Where the finding's object is defined, or where a patch sets the field of a budget or a spread.
    pub fn trace(&self, finding: &Finding, read: &BTreeMap<&Path, Manifests>) -> Option<Location> {
        let (object, mut candidates) = (&finding.object, Vec::new());
        let may_be_patched =
            finding.field != "spec" && (object.kind.ends_with("Budget") || object.kind == "WorkloadSpread");
        for Input { path, is_resource } in &self.inputs {
            let Some(Manifests { bundle, .. }) = read.get(path.as_path()) else { continue };
            // An overlay may add to a name, and change a namespace.
            for (named, ..) in
                bundle.definitions().filter(|(d, ..)| d.kind == object.kind && object.name.contains(&d.name))
            {
                let Some((location, has_field)) = bundle.find(named, &finding.field) else { continue };
                if *is_resource || (may_be_patched && has_field) {
                    let is_elsewhere = *is_resource && named.namespace != object.namespace;
                    candidates.push(((std::cmp::Reverse(named.name.len()), *is_resource, is_elsewhere), location));
                }
            }
        }
        candidates.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, location)| location)
    }
}
