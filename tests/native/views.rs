//! Every field and annotation that the source reads from an object is in the list of fields.

use podballast_core::context::RESOURCES;
use podballast_core::model::fields::paths;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// These read a call's own input, not a Kubernetes object.
const OTHER_INPUTS: [&str; 3] = ["src/context", "src/model/request.rs", "src/model/settings.rs"];
const OTHER_STRUCTS: [&str; 3] = ["Input", "Options", "Action"];

fn sources(folder: &Path, found: &mut Vec<(PathBuf, String)>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            sources(&path, found);
        } else if !OTHER_INPUTS.iter().any(|other| path.starts_with(other)) {
            let text = std::fs::read_to_string(&path).unwrap();
            found.push((path, text.split("#[cfg(test)]\nmod tests").next().unwrap().into()));
        }
    }
}

fn between<'t>(text: &'t str, start: &str, end: char) -> Option<&'t str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn camel_case(name: &str) -> String {
    let mut words = name.trim_start_matches("r#").split('_');
    let first = words.next().unwrap().to_owned();
    words.fold(first, |name, word| {
        name + &word.chars().take(1).collect::<String>().to_uppercase() + word.get(1..).unwrap_or("")
    })
}

/// The JSON names of the fields of the structs that derive `Deserialize`. It relies on rustfmt's layout.
fn fields_read(source: &str) -> Vec<String> {
    let (mut names, mut derives, mut is_in_view, mut attributes) = (Vec::new(), false, false, String::new());
    for line in source.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        if line.starts_with("#[derive(") {
            derives = line.contains("Deserialize");
        } else if line.starts_with("#[") {
            attributes += line;
            continue;
        } else if let Some((_, rest)) = line.split_once("struct ").filter(|_| derives) {
            let name = rest.split(['<', ' ']).next().unwrap();
            // A struct that is made from another type reads that type's fields, not its own.
            is_in_view = line.ends_with('{')
                && !attributes.contains("serde(from =")
                && !OTHER_STRUCTS.iter().any(|ending| name.ends_with(ending));
            derives = false;
        } else if let Some((name, _)) = line.split_once(": ").filter(|_| is_in_view) {
            let renamed = between(&attributes, "rename = \"", '"').map(String::from);
            let is_skipped = attributes.contains("skip)") || attributes.contains("flatten");
            names.extend((!is_skipped).then(|| renamed.unwrap_or(camel_case(name.rsplit(' ').next().unwrap()))));
        } else {
            (derives, is_in_view) = (false, false);
        }
        attributes.clear();
    }
    names
}

/// The keys that are passed to `annotation`, as text or through a constant of the same file.
fn annotations_read(source: &str) -> Vec<String> {
    let key = |call: &str| {
        let argument = call.split_once(')')?.0;
        let constant = || between(source, &format!("const {argument}: &str = \""), '"');
        argument.strip_prefix('"').and_then(|text| text.strip_suffix('"')).or_else(constant).map(String::from)
    };
    source.split(".annotation(").skip(1).filter_map(key).collect()
}

#[test]
fn every_field_that_a_view_reads_is_listed() {
    let kinds = RESOURCES.iter().map(|resource| (resource.api_versions[0], resource.kind));
    let kinds = kinds.chain([("apiextensions.k8s.io/v1", "CustomResourceDefinition")]);
    let listed: BTreeSet<_> = kinds.flat_map(|(api_version, kind)| paths(api_version, kind)).flatten().collect();
    // A patch is checked only for the types of these, which their placeholders keep.
    let is_listed = |name: &str| listed.contains(name) || matches!(name, "command" | "args");

    let (mut files, mut read, mut unlisted) = (Vec::new(), BTreeSet::new(), Vec::new());
    sources(Path::new("src"), &mut files);
    for (path, source) in &files {
        for name in [fields_read(source), annotations_read(source)].concat() {
            unlisted.extend((!is_listed(&name)).then(|| format!("{}: {name}", path.display())));
            read.insert(name);
        }
    }
    for known in ["imageID", "restartCount", "type", "pub.kruise.io/no-protect", "kubernetes.io/config.mirror"] {
        assert!(read.contains(known), "the scan of the source misses {known}");
    }
    assert!(unlisted.is_empty(), "add these to src/model/fields:\n{}", unlisted.join("\n"));
}
