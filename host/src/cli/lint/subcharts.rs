//! Makes a chart whose dependencies are not checked in fit for helm, without a download or a change to the repository.

use crate::cli::files;
use anyhow::{Context, Result, ensure};
use podballast_core::json;
use podballast_core::model::patch::entry;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

pub const CHART_FILE: &str = "Chart.yaml";
/// The only template of an empty chart that stands in for a remote one. helm renders it if that chart is enabled.
const STAND_IN: &str = "templates/podballast-absent.yaml";
/// Local dependencies may go in a circle.
const DEEPEST: usize = 8;

pub fn read_chart_file(path: &Path) -> Result<Value> {
    Ok(json::read(files::file(path)?.only_document()?)?)
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

/// Whether `charts/` has the dependency, as a folder or as `NAME-VERSION.tgz`.
fn is_checked_in(chart: &Path, name: &str) -> bool {
    fs::read_dir(chart.join("charts")).into_iter().flatten().flatten().any(|entry| {
        let file = entry.file_name();
        let rest = file.to_str().and_then(|file| file.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.trim_start_matches(['-', 'v']).starts_with(char::is_numeric))
    })
}

/// Copies a chart, with its `file://` dependencies in place and a stand-in for each other one that it lacks.
pub fn copy_complete(from: &Path, to: &Path, depth: usize) -> Result<()> {
    ensure!(depth < DEEPEST, "the dependencies go in a circle");
    let mut chart = read_chart_file(&from.join(CHART_FILE))?;
    copy_folder(from, to)?;
    let dependencies = chart.get_mut("dependencies").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, dependency) in dependencies.enumerate() {
        let text = |field: &str| dependency.get(field).and_then(Value::as_str);
        let name = text("name").context("a dependency has no name")?;
        // The name is the repository's own text, so it is no part of a path that is written.
        let folder = to.join("charts").join(format!("dependency-{index}"));
        if is_checked_in(from, name) {
            continue;
        } else if let Some(local) = text("repository").and_then(|address| address.strip_prefix("file://")) {
            copy_complete(&from.join(local), &folder, depth + 1)?;
        } else {
            fs::create_dir_all(folder.join("templates"))?;
            fs::write(
                folder.join(CHART_FILE),
                json!({"apiVersion": "v2", "name": name, "version": "0.0.0"}).to_string(),
            )?;
            fs::write(folder.join(STAND_IN), "absent: true\n")?;
            *entry(dependency, &["version"]) = "0.0.0".into();
        }
    }
    // The copy may be read-only, as its original is.
    fs::remove_file(to.join(CHART_FILE))?;
    Ok(fs::write(to.join(CHART_FILE), chart.to_string())?)
}

/// The subchart that a rendered template stands in for, if it is such a template.
pub fn absent_behind(template: &Path) -> Option<String> {
    let subchart = template.ancestors().nth(2).filter(|_| template.ends_with(STAND_IN))?;
    Some(subchart.file_name()?.to_string_lossy().into())
}
