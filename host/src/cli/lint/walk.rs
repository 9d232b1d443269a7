//! Finds the files of a repository that may hold manifests, charts or kustomizations.

use super::kustomize;
use crate::cli::files::has_manifest_ending;
use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use path_clean::PathClean;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub fn exclusions(patterns: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder.add_line(None, pattern.strip_prefix("./").unwrap_or(pattern)).context("--exclude")?;
    }
    Ok(builder.build()?)
}

/// A link that leads nowhere, or in a circle, hides no file.
fn is_harmless(error: &ignore::Error) -> bool {
    match error {
        ignore::Error::WithPath { err, .. } | ignore::Error::WithDepth { err, .. } => is_harmless(err),
        ignore::Error::Loop { .. } => true,
        _ => error.io_error().is_some_and(|error| error.kind() == ErrorKind::NotFound),
    }
}

/// A pattern may start at the folder, or where the command runs.
pub fn files_in(folder: &Path, excluded: &Gitignore) -> Result<Vec<PathBuf>> {
    let is_in_git = folder.canonicalize()?.ancestors().any(|above| above.join(".git").exists());
    let (root, excluded) = (folder.to_owned(), excluded.clone());
    let mut walk = WalkBuilder::new(folder);
    // Only the ignore files that are checked in count, so that every machine finds the same.
    walk.ignore(false).git_global(false).git_exclude(false).require_git(is_in_git).parents(is_in_git);
    walk.follow_links(true).filter_entry(move |entry| {
        let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()));
        let forms = [path.strip_prefix(&root).unwrap_or(path), &path.clean()];
        !forms.iter().any(|form| form.is_relative() && excluded.matched(form, is_folder).is_ignore())
    });
    let mut paths = Vec::new();
    for entry in walk.build().filter(|entry| !entry.as_ref().is_err_and(is_harmless)) {
        let path = entry?.path().clean();
        if (has_manifest_ending(&path) || kustomize::is_named_so(&path)) && path.is_file() {
            paths.push(path);
        }
    }
    Ok(paths)
}
