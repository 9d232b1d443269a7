//! Finds Helm charts, renders them, and traces an object back to its template.

use super::subcharts::{CHART_FILE, copy_complete, read_chart_file};
use super::tool;
use crate::cli::files;
use anyhow::{Context, Result, ensure};
use path_clean::PathClean;
use podballast_manifests::Location;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub const LACKS_DEPENDENCIES: &str = "missing in charts/ directory";
/// The folders of a chart that only helm can read.
const OWN_FOLDERS: [&str; 4] = ["templates", "charts", "crds", "files"];

pub fn is_chart_file(path: &Path) -> bool {
    path.ends_with(CHART_FILE)
}

pub struct Chart {
    pub file: PathBuf,
    /// As the user gave them.
    values: Vec<PathBuf>,
}

fn is_library(chart_file: &Path) -> bool {
    read_chart_file(chart_file).is_ok_and(|chart| chart.get("type").is_some_and(|kind| kind == "library"))
}

/// Takes the charts and their files out of `paths`. A subchart is rendered with its parent.
pub fn take(paths: &mut BTreeSet<PathBuf>, values: &[PathBuf]) -> Result<Vec<Chart>> {
    let chart_files = paths.iter().filter(|path| is_chart_file(path));
    let own: BTreeSet<_> = chart_files.flat_map(|file| OWN_FOLDERS.map(|name| file.with_file_name(name))).collect();
    paths.retain(|path| !path.ancestors().any(|above| own.contains(above)));
    let files = paths.extract_if(.., |path| is_chart_file(path)).filter(|file| !is_library(file));
    let mut charts: Vec<_> = files.map(|file| Chart { file, values: Vec::new() }).collect();
    ensure!(values.is_empty() || !charts.is_empty(), "--values is for charts, and -f leads to none");
    for path in values {
        let real = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        let home = real.ancestors().find(|above| above.join(CHART_FILE).is_file());
        let is_home = |chart: &Chart| chart.folder().canonicalize().ok().as_deref() == home;
        let has_home = charts.iter().any(is_home);
        charts.iter_mut().filter(|chart| !has_home || is_home(chart)).for_each(|chart| chart.values.push(path.clean()));
    }
    Ok(charts)
}

impl Chart {
    fn folder(&self) -> PathBuf {
        self.file.with_file_name("").clean()
    }

    pub fn name(&self) -> String {
        let values: Vec<_> = self.values.iter().map(|path| files::name(path)).collect();
        let folder = self.folder().display().to_string();
        if values.is_empty() { folder } else { format!("{folder} with {}", values.join(" and ")) }
    }

    /// A chart that lacks dependencies is tried again as a completed copy. If that fails too, the lack is the cause.
    pub fn render(&self, namespace: Option<&str>) -> Result<String, tool::Error> {
        let completed = || {
            let scratch = tempfile::tempdir()?;
            copy_complete(&self.folder(), scratch.path(), 0)?;
            anyhow::Ok(self.template(scratch.path(), namespace)?)
        };
        self.template(&self.folder(), namespace).or_else(|error| match &error {
            tool::Error::Failed(_, cause) if cause.contains(LACKS_DEPENDENCIES) => completed().or(Err(error)),
            _ => Err(error),
        })
    }

    fn template(&self, folder: &Path, namespace: Option<&str>) -> Result<String, tool::Error> {
        let mut arguments = vec!["template".into(), tool::argument(folder), "--skip-tests".into()];
        arguments.push(format!("--namespace={}", namespace.unwrap_or("default")).into());
        // helm reads this flag as a line of CSV.
        let quoted = |path: &PathBuf| tool::argument(path).to_string_lossy().replace('"', "\"\"");
        arguments.extend(self.values.iter().map(|path| OsString::from(format!("--values=\"{}\"", quoted(path)))));
        tool::run("helm", &arguments)
    }

    /// Each line of helm's output at which a template's part starts, and that template.
    pub fn templates_in(&self, output: &str) -> Vec<(usize, PathBuf)> {
        let template =
            |line: &str| Some(self.folder().join(line.strip_prefix("# Source: ")?.split_once('/')?.1).clean());
        output.lines().enumerate().filter_map(|(index, line)| Some((index + 1, template(line)?))).collect()
    }
}

/// The line of a template that has the field's key, within an object of this kind. `None` for a packed subchart's.
pub fn trace(template: &Path, kind: &str, field: &str) -> Option<Location> {
    let text = files::text(template).ok()?;
    let after = |start: usize, key: &str, value: &str| {
        let has = |line: &str| {
            line.trim_start().strip_prefix(key).is_some_and(|rest| rest.starts_with(':') && rest.contains(value))
        };
        text.lines().skip(start).position(has).map_or(start, |offset| start + offset)
    };
    let line = field.split(['.', '[']).fold(after(0, "kind", kind), |start, key| after(start, key, ""));
    Some(Location { file: files::name(template), line: line + 1 })
}
