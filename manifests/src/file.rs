//! One file's documents as JSON text, whose lines are the file's own.

use crate::{Location, ManifestError, large_list};
use podballast_core::Error;
use podballast_core::json::{self, Raw, Text};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

/// Up to this size, what starts like JSON and is not may still be YAML in flow style.
const LARGEST_FLOW_YAML: usize = 4 << 20;

#[derive(Debug)]
pub struct File {
    pub name: String,
    pub(crate) json: String,
    pub(crate) documents: Vec<Range<usize>>,
    pub(crate) warnings: Vec<ManifestError>,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    pub fn read(name: String, mut text: String) -> Result<Self, ManifestError> {
        let as_json = text.trim_start_matches(is_blank).starts_with(['{', '[']).then(|| documents(&text));
        let (json, documents, warnings) = match as_json {
            Some(Ok(documents)) => (text, documents, Vec::new()),
            Some(Err(error)) if text.len() > LARGEST_FLOW_YAML => return Err(error.in_file(&name)),
            _ => {
                let is_json = text.trim_start_matches(|c: char| is_blank(c) || "{[".contains(c)).starts_with('"');
                let (json, warnings) = large_list::to_json(&mut text).map_err(|mut error| match as_json {
                    Some(Err(json_error)) if is_json => json_error.in_file(&name),
                    _ => {
                        error
                            .message
                            .extend(text.contains("{{").then_some("; if this is a Helm template, render it first"));
                        error.in_file(&name)
                    }
                })?;
                let documents = documents(&json).map_err(|error| error.in_file(&name))?;
                (json, documents, warnings.into_iter().map(|warning| warning.in_file(&name)).collect())
            }
        };
        Ok(Self { name, json, documents, warnings, line_starts: OnceLock::new() })
    }

    /// The JSON of each document.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.documents.iter().map(|range| self.slice(range))
    }

    /// The JSON of a file that holds one document, such as an AdmissionReview.
    pub fn only_document(&self) -> Result<&str, ManifestError> {
        match &self.documents[..] {
            [only] => Ok(self.slice(only)),
            others => Err(self.error_at(0, format!("expected one document, found {}", others.len()))),
        }
    }

    pub(crate) fn slice(&self, range: &Range<usize>) -> &str {
        self.json.get(range.clone()).unwrap_or_default()
    }

    pub(crate) fn range_of(&self, part: &str) -> Range<usize> {
        range_in(&self.json, part)
    }

    pub(crate) fn error_at(&self, offset: usize, message: String) -> ManifestError {
        ManifestError::new(self.location(offset), message)
    }

    /// An error whose path starts at `value`.
    pub(crate) fn error_in(&self, value: &str, error: &Error) -> ManifestError {
        ManifestError::new(self.locate(value, &error.path), error.to_string())
    }

    fn location(&self, offset: usize) -> Location {
        let starts = self.line_starts.get_or_init(|| self.json.match_indices('\n').map(|(at, _)| at + 1).collect());
        Location { file: self.name.clone(), line: starts.partition_point(|start| *start <= offset) + 1 }
    }

    /// The line of a path, such as `spec.subsets[1].name`, within `value`; or of as much of the path as exists.
    pub fn locate<'f>(&'f self, value: &'f str, path: &str) -> Location {
        self.follow(value, path).0
    }

    /// Like [`Self::locate`], and whether all of the path exists.
    pub(crate) fn follow<'f>(&'f self, mut value: &'f str, mut path: &str) -> (Location, bool) {
        let mut offset = self.range_of(value).start;
        while let Some((anchor, child, rest)) = descend(value, path) {
            offset = Some(self.range_of(anchor).start).filter(|at| *at < self.json.len()).unwrap_or(offset);
            (value, path) = (child, rest.strip_prefix('.').unwrap_or(rest));
        }
        (self.location(offset), path.is_empty())
    }
}

/// One step along a path: the text that marks its line, its value, and the rest of the path.
fn descend<'v, 'p>(value: &'v str, path: &'p str) -> Option<(&'v str, &'v str, &'p str)> {
    let bracketed = path.strip_prefix('[').and_then(|path| path.split_once(']'));
    if value.starts_with('[') {
        let (index, rest) = bracketed?;
        let Raw(item) = *json::read::<Vec<Raw<'_>>>(value).ok()?.get(index.parse::<usize>().ok()?)?;
        return Some((item, item, rest));
    }
    // Keys may hold dots, so the longest that fits is taken.
    let entries: BTreeMap<Text<'v>, Raw<'v>> = json::read(value).ok()?;
    entries.into_iter().rev().find_map(|(key, Raw(child))| {
        let rest = match bracketed {
            Some((name, rest)) => (key == name).then_some(rest)?,
            None => path.strip_prefix(key.as_str()).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?,
        };
        let anchor = if let Cow::Borrowed(key) = key.0 { key } else { child };
        (rest.len() < path.len()).then_some((anchor, child, rest))
    })
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    start..start.wrapping_add(part.len())
}

/// Where each document that is not empty stands.
fn documents(text: &str) -> Result<Vec<Range<usize>>, ManifestError> {
    let documents = json::read_each::<Raw<'_>>(text).map_err(|error| {
        let line = error.message.rsplit_once("at line ").and_then(|(_, place)| place.split(',').next()?.parse().ok());
        ManifestError::at_line(line.unwrap_or(1), error.message)
    })?;
    Ok(documents.into_iter().filter(|raw| raw.0 != "null").map(|raw| range_in(text, raw.0)).collect())
}
