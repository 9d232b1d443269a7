//! Objects that are deployed together, and so are checked together: an overlay, a chart or a group of plain files.

use super::groups::Group;
use super::helm::{self, Chart};
use super::kustomize::Overlay;
use super::manifests::{Expect, Manifests};
use super::outcome::Located;
use super::{subcharts, tool};
use crate::cli::files;
use anyhow::{Result, anyhow};
use path_clean::PathClean;
use podballast_core::context::{LookupError, Slot};
use podballast_core::model::{Settings, Time, some_of};
use podballast_core::ops::lint::{self, Code, Finding, Report, Severity};
use podballast_manifests::{Bundle, Location, ManifestError, Scope};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub enum Origin {
    Files,
    Overlay(Overlay),
    /// With the lines of the output at which each template's part starts.
    Chart(Chart, Vec<(usize, PathBuf)>),
}

pub struct Unit {
    pub name: String,
    pub origin: Origin,
    pub manifests: Manifests,
    /// Until [`Self::trace`], a location is one in the tool's output.
    pub findings: Vec<Located>,
    pub suppressed: usize,
    pub namespaces: BTreeSet<String>,
}

/// What every unit is checked with.
pub struct Checker {
    pub settings: Settings,
    /// A snapshot's own time stands in for it.
    pub now: Option<Time>,
}

impl Checker {
    /// The report, and the namespaces that it is about.
    pub fn check(&self, bundle: &Bundle) -> Result<(Report, BTreeSet<String>)> {
        let mut cluster = bundle.cluster()?;
        cluster.gaps.clear();
        cluster.now = Some(self.now.or(cluster.now).unwrap_or_else(crate::clock::now));
        let report = lint::lint_cluster(&cluster, &self.settings).map_err(|error| match error {
            LookupError::Error(error) => bundle.explain(&error).map_or(anyhow!(error), Into::into),
            LookupError::Needs(_) => anyhow!("the input lacks objects that lint needs"),
        })?;
        Ok((report, lint::namespaces(&cluster).into_iter().map(String::from).collect()))
    }
}

fn first_line(path: &Path) -> Location {
    Location { file: files::name(path), line: 1 }
}

fn render_failed((kind, name): (&str, &str), file: &Path, error: &tool::Error) -> Located {
    let fix = match error {
        tool::Error::Absent(program) => &format!("install {program}"),
        tool::Error::Failed(_, cause) if cause.contains("--enable-helm") => {
            "pass --enable-helm if you trust the repository"
        }
        tool::Error::Failed(_, cause) if cause.contains(helm::LACKS_DEPENDENCIES) => {
            "run `helm dependency build` first"
        }
        tool::Error::Failed("helm", _) => "correct the chart, or give it values with --values",
        tool::Error::Failed(..) => "correct it, or let kustomize reach what it downloads",
    };
    let error = ManifestError::new(first_line(file), error.to_string());
    let problem =
        Located::unchecked(Code::RenderFailed, (kind, name), error, &format!("{fix}, or leave it out with --exclude"));
    Located { sources: vec![name.into()], ..problem }
}

impl Unit {
    fn new(name: String, origin: Origin, manifests: Manifests) -> Self {
        Self { name, origin, manifests, findings: Vec::new(), suppressed: 0, namespaces: BTreeSet::new() }
    }

    pub fn of_files(Group { path, files }: Group<'_>) -> Self {
        let mut all = Manifests::default();
        for file in files {
            all.bundle.include(&file.bundle);
            all.lacking.extend(&file.lacking);
        }
        Self::new(path.clean().display().to_string(), Origin::Files, all)
    }

    fn of_output(name: String, origin: Origin, output: String, scope: Scope<'_>) -> Self {
        let mut manifests = Manifests::default();
        manifests.add(name.clone(), output, Expect::Manifests, scope);
        Self::new(name, origin, manifests)
    }

    pub fn of_overlay(overlay: Overlay, enable_helm: bool, scope: Scope<'_>) -> Result<Self, Box<Located>> {
        let name = overlay.folder().display().to_string();
        let output = overlay
            .render(enable_helm)
            .map_err(|error| render_failed(("Kustomization", &name), &overlay.file, &error))?;
        Ok(Self::of_output(name, Origin::Overlay(overlay), output, scope))
    }

    pub fn of_chart(chart: Chart, scope: Scope<'_>) -> Result<Self, Box<Located>> {
        let name = chart.name();
        let output =
            chart.render(scope.namespace).map_err(|error| render_failed(("Chart", &name), &chart.file, &error))?;
        let templates = chart.templates_in(&output);
        let absent = some_of(templates.iter().filter_map(|(_, template)| subcharts::absent_behind(template)));
        let lack = (!absent.is_empty()).then(|| {
            let message = format!("only its own templates were checked, since it lacks the subcharts {absent}");
            let error = ManifestError::new(first_line(&chart.file), message);
            Located::unchecked(Code::RenderFailed, ("Chart", &name), error, "run `helm dependency build` first")
        });
        let mut unit = Self::of_output(name, Origin::Chart(chart, templates), output, scope);
        unit.manifests.lacking.extend(lack.iter().flat_map(|_| [Slot::Owners, Slot::Budgets]));
        unit.manifests.problems.extend(lack);
        Ok(unit)
    }

    pub fn is_rendered(&self) -> bool {
        !matches!(self.origin, Origin::Files)
    }

    pub fn locate(&self, finding: Finding) -> Located {
        let (object, bundle) = (&finding.object, &self.manifests.bundle);
        let location =
            bundle.locate(&object.api_version, &object.kind, &object.namespace, &object.name, &finding.field);
        Located { finding, location, sources: self.is_rendered().then(|| self.name.clone()).into_iter().collect() }
    }

    pub fn check(&mut self, checker: &Checker) -> Result<()> {
        if let Some(error) = self.manifests.bundle.take_missing_page() {
            self.manifests.report(error);
        }
        let (report, namespaces) = checker.check(&self.manifests.bundle)?;
        self.findings = report.findings.into_iter().map(|finding| self.locate(finding)).collect();
        (self.suppressed, self.namespaces) = (report.suppressed, namespaces);
        Ok(())
    }

    /// What seems to be absent may be in a file that could not be read.
    pub fn allow_for_unreadable_files(&mut self) {
        for found in &mut self.findings {
            let absent = match found.finding.code {
                _ if found.is_unmatched() => Slot::Owners,
                Code::WorkloadWithoutBudget | Code::NoDisruptionBudget => Slot::Budgets,
                _ => continue,
            };
            if self.manifests.lacking.contains(&absent) && found.finding.severity != Severity::Note {
                found.finding.severity = Severity::Note;
                found.finding.message.push_str("; but part of the input went unchecked");
            }
        }
    }

    /// Moves each finding from the tool's output to the file that a person would edit, or else to the unit's own.
    pub fn trace(&mut self, inputs: &BTreeMap<&Path, Manifests>) {
        let sources = Vec::from_iter(self.is_rendered().then(|| self.name.clone()));
        let problems = self.manifests.problems.drain(..);
        self.findings.extend(problems.map(|problem| Located { sources: sources.clone(), ..problem }));
        for Located { finding, location, .. } in &mut self.findings {
            let (traced, file) = match &self.origin {
                Origin::Files => return,
                Origin::Overlay(overlay) => (overlay.trace(finding, inputs), &overlay.file),
                Origin::Chart(chart, templates) => {
                    let line = location.as_ref().map_or(0, |location| location.line);
                    let template =
                        templates.iter().rfind(|(start, _)| *start <= line && finding.code != Code::RenderFailed);
                    (
                        template.and_then(|(_, path)| helm::trace(path, &finding.object.kind, &finding.field)),
                        &chart.file,
                    )
                }
            };
            *location = Some(traced.unwrap_or_else(|| first_line(file)));
        }
    }
}
