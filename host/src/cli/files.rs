//! Reads the files, folders and standard input that `-f` names.

use super::print;
use anyhow::{Context, Result, ensure};
use podballast_manifests::{Bundle, File, Scope};
use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

fn bytes(path: &Path) -> Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(bytes)
}

/// A path as messages give it.
pub fn name(path: &Path) -> String {
    if path == "-" { "stdin".into() } else { path.strip_prefix(".").unwrap_or(path).display().to_string() }
}

pub fn text(path: &Path) -> Result<String> {
    let bytes = bytes(path)?;
    Ok(match encoding_rs::UTF_8.decode(&bytes).0 {
        // A large dump is not copied.
        Cow::Borrowed(text) if text.len() == bytes.len() => String::from_utf8(bytes)?,
        text => text.into_owned(),
    })
}

pub fn file(path: &Path) -> Result<File> {
    Ok(File::read(name(path), text(path)?)?)
}

pub fn has_manifest_ending(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub fn no_objects(path: &Path) -> String {
    let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
    format!("{name} holds no Kubernetes objects")
}

/// The manifests below a folder, by name. Hidden folders hold repositories and workflows, not manifests.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut paths = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry))
    {
        let path = entry?.into_path();
        paths.extend(Some(path).filter(|path| has_manifest_ending(path) && path.is_file()));
    }
    Ok(paths)
}

pub fn bundle(paths: &[PathBuf], scope: Scope<'_>) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    for path in paths {
        let mut objects = 0;
        for path in if path.is_dir() { manifests_in(path)? } else { vec![path.clone()] } {
            objects += bundle.add(file(&path)?, scope)?;
        }
        // An empty pipe, as from a kubectl that failed, must not pass for a cluster with no budgets.
        ensure!(objects > 0, no_objects(path));
    }
    bundle.warnings.iter().for_each(|warning| print::complain("warning", print::NOTABLE, &warning.to_string()));
    Ok(bundle)
}
