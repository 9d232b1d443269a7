//! Reads one file, or one tool's output. What is no manifest is passed over, and what is broken becomes a finding.

use super::outcome::Located;
use crate::cli::files;
use podballast_core::context::{RESOURCES, Slot};
use podballast_core::ops::lint::Code;
use podballast_manifests::{Bundle, File, Location, ManifestError, Scope, fill_variables};
use regex::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

type Pattern = LazyLock<Result<Regex, regex::Error>>;

static API_VERSION: Pattern =
    LazyLock::new(|| Regex::new(r#"apiVersion["']?\s*:?\s*["']?(([a-z0-9.-]+/)?v[0-9]|\{\{)"#));
/// In JSON anywhere, and in YAML at the start of a line, since playbooks and values hold objects further in.
static TYPE_FIELD: Pattern = LazyLock::new(|| Regex::new(r#"(?m)^(kind|apiVersion)\b|"kind"\s*:"#));
static KIND: Pattern = LazyLock::new(|| Regex::new(r#"(?m)(?:^\s*kind|"kind")\s*:\s*["']?([A-Za-z]+)"#));
/// An action of Go's or Jinja's templates that stands outside quotes.
static ACTION: Pattern = LazyLock::new(|| Regex::new(r#"(?m)^[^"'#\n]*\{[{%]"#));

fn matches(pattern: &Pattern, text: &str) -> bool {
    pattern.as_ref().is_ok_and(|pattern| pattern.is_match(text))
}

/// The slots of the kinds that a text seems to define.
fn slots_in(text: &str) -> BTreeSet<Slot> {
    let kinds = KIND.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1));
    kinds
        .filter_map(|kind| RESOURCES.iter().find(|known| known.kind == kind.as_str()))
        .map(|known| known.slot)
        .collect()
}

/// The text with blank lines in place of the documents that cannot be read, and their errors.
fn without_broken_documents(name: &str, text: &str) -> (String, Vec<ManifestError>) {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (mut kept, mut errors, mut lines_before) = (String::new(), Vec::new(), 0);
    for lines in lines.chunk_by(|_, next| !next.starts_with("---")) {
        match File::read(name.into(), lines.concat()) {
            Ok(_) => kept.extend(lines.iter().copied()),
            Err(mut error) => {
                error.location.line += lines_before;
                errors.push(error);
                kept.push_str(&"\n".repeat(lines.len()));
            }
        }
        lines_before += lines.len();
    }
    (kept, errors)
}

#[derive(Default)]
pub struct Manifests {
    pub path: PathBuf,
    pub bundle: Bundle,
    /// How many objects and lists were read.
    pub count: usize,
    pub problems: Vec<Located>,
    pub partial_dump: Option<ManifestError>,
    /// The slots that may lack an object because of the problems.
    pub lacking: BTreeSet<Slot>,
}

/// Whether a text must be manifests, or only may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Manifests,
    Anything,
}

impl Manifests {
    pub fn of_file(path: &Path, scope: Scope<'_>) -> Self {
        let (mut manifests, file) = (Self { path: path.into(), ..Self::default() }, files::name(path));
        match files::text(path) {
            Ok(text) => manifests.add(file, text, Expect::Anything, scope),
            Err(error) => manifests.report(ManifestError::new(Location { file, line: 1 }, format!("{error:#}"))),
        }
        manifests
    }

    pub fn report(&mut self, error: ManifestError) {
        if error.is_partial_dump {
            self.partial_dump.get_or_insert_with(|| error.clone());
        }
        let (name, fix) = (error.location.file.clone(), "correct the file, or leave it out with --exclude");
        self.problems.push(Located::unchecked(Code::UnreadableFile, ("File", &name), error, fix));
    }

    pub fn add(&mut self, name: String, text: String, expect: Expect, scope: Scope<'_>) {
        let filled = fill_variables(&text);
        // A default in a script may break the YAML around it.
        let read = |text: &str| File::read(name.clone(), text.into());
        let file = read(&filled).or_else(|error| if *filled == text { Err(error) } else { read(&text).or(Err(error)) });
        let problems = self.problems.len();
        let file = file.map_or_else(|error| self.salvage(&filled, error, expect), Some);
        let unreadable = match file.map(|file| self.bundle.add(file, scope)).transpose() {
            Ok(count) => {
                self.count += count.unwrap_or(0);
                std::mem::take(&mut self.bundle.unreadable)
            }
            Err(error) => vec![error],
        };
        unreadable.into_iter().for_each(|error| self.report(error));
        if self.problems.len() > problems {
            self.lacking.extend(slots_in(&text));
        }
    }

    /// Reports a text that cannot be read whole, and gives those of its documents that can.
    fn salvage(&mut self, text: &str, error: ManifestError, expect: Expect) -> Option<File> {
        let is_expected = expect == Expect::Manifests || error.is_partial_dump;
        if !(is_expected || (matches(&API_VERSION, text) && matches(&TYPE_FIELD, text))) {
            return None;
        }
        let line = text.lines().nth(error.location.line.saturating_sub(1)).unwrap_or_default();
        let is_json = text.trim_start().trim_start_matches(['{', '[', ' ', '\r', '\n']).starts_with('"');
        if !is_expected && !is_json && (line.contains("{{") || matches(&ACTION, text)) {
            self.report_template(&slots_in(text), error.location);
            return None;
        }
        let (kept, errors) = without_broken_documents(&error.location.file, text);
        let file = File::read(error.location.file.clone(), kept).ok().filter(|_| !errors.is_empty());
        if file.is_some() { errors } else { vec![error] }.into_iter().for_each(|error| self.report(error));
        file
    }

    /// A template outside a chart belongs to a tool that we do not know. It matters if the checks read its kinds.
    fn report_template(&mut self, slots: &BTreeSet<Slot>, location: Location) {
        if [Slot::Budgets, Slot::Spreads, Slot::Owners, Slot::Autoscalers].iter().any(|slot| slots.contains(slot)) {
            let name = location.file.clone();
            let error = ManifestError::new(location, "a template that is in no chart cannot be rendered");
            let fix = "pipe what it renders to `podballast lint -f -`, and leave it out with --exclude";
            let problem = Located::unchecked(Code::RenderFailed, ("File", &name), error, fix);
            self.problems.push(Located { sources: vec![name], ..problem });
        }
    }
}
