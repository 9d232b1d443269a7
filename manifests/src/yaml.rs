//! YAML as kubectl reads it, rewritten as JSON that keeps each key on its line. One locator then serves both.
//!
//! It works from the parser's events: a serde layer on top would lose the lines, and would not fit in the
//! playground's download.

use crate::ManifestError;
use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use podballast_core::json::{self, Raw, Text};
use podballast_core::quoted;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// How kubectl's errors start. YAML reads such a line as a key and its value.
const KUBECTL_ERRORS: [&str; 3] =
    ["Error from server", "Unable to connect to the server", "The connection to the server"];

const LARGE_VALUE: usize = 1 << 16;
const MAX_DEPTH: usize = 128;
/// Aliases may repeat this much, and this many times the file's size, which bounds what a small file can expand to.
const REPEATED_BYTES: usize = 16 << 20;
const REPEATED_TIMES: usize = 20;

/// JSON text, and the lines of the YAML that it spans; both are 0 for a value that sets no line.
#[derive(Default)]
struct Lines {
    json: String,
    first: usize,
    last: usize,
}

impl Lines {
    fn of(json: String) -> Self {
        Self { json, first: 0, last: 0 }
    }

    fn advance_to(&mut self, line: usize) {
        if self.first == 0 {
            (self.first, self.last) = (line, line);
        }
        self.json.extend((self.last..line).map(|_| '\n'));
        self.last = self.last.max(line);
    }

    fn push(&mut self, mut value: Self, separator: char) {
        self.advance_to(value.first);
        // A dump's list of items is nearly all of it, and a copy would double the memory.
        if value.json.len() > self.json.len() + LARGE_VALUE {
            value.json.insert_str(0, &self.json);
            self.json = value.json;
        } else {
            self.json.push_str(&value.json);
        }
        self.json.push(separator);
        self.last = self.last.max(value.last);
    }

    fn close(mut self, bracket: char) -> Self {
        self.json.truncate(self.json.strip_suffix(',').map_or(self.json.len(), str::len));
        self.json.push(bracket);
        self
    }
}

/// A key of a map, its line and its value.
type Entry<'y> = (Cow<'y, str>, usize, Lines);

struct Converter<'y> {
    events: Parser<'y, StrInput<'y>>,
    /// Each anchored value, on one line.
    anchors: FxHashMap<usize, String>,
    repeatable: usize,
    /// That of the last event.
    line: usize,
    warnings: Vec<ManifestError>,
}

impl<'y> Converter<'y> {
    fn new(yaml: &'y str) -> Self {
        let mut options = granit_parser::Options::default();
        // kubectl's parser accepts a flow collection that continues at a lower indentation.
        options.strict_indentation = false;
        let repeatable = yaml.len().saturating_mul(REPEATED_TIMES).saturating_add(REPEATED_BYTES);
        let events = Parser::new_from_str_with_options(yaml, options);
        Self { events, anchors: FxHashMap::default(), repeatable, line: 1, warnings: Vec::new() }
    }

    /// The start of the next document's value.
    fn next_node(&mut self) -> Result<Option<(Event<'y>, usize)>, ManifestError> {
        loop {
            match self.next()? {
                Some((event, _)) if !event.is_node() => {}
                next => return Ok(next),
            }
        }
    }

    /// The next event and its line.
    fn next(&mut self) -> Result<Option<(Event<'y>, usize)>, ManifestError> {
        let next = self
            .events
            .next()
            .transpose()
            .map_err(|error| ManifestError::at_line(error.marker().line(), error.info()))?;
        self.line = next.as_ref().map_or(self.line, |(_, span)| span.start.line());
        Ok(next.map(|(event, _)| (event, self.line)))
    }

    /// The next item of a list or key of a map, until that ends.
    fn next_inside(&mut self) -> Result<Option<(Event<'y>, usize)>, ManifestError> {
        Ok(self.next()?.filter(|(event, _)| event.is_node()))
    }

    fn spend(&mut self, bytes: usize, line: usize) -> Result<(), ManifestError> {
        self.repeatable = self
            .repeatable
            .checked_sub(bytes)
            .ok_or_else(|| ManifestError::at_line(line, "the aliases repeat too much"))?;
        Ok(())
    }

    fn value(&mut self, (event, line): (Event<'y>, usize), depth: usize) -> Result<Lines, ManifestError> {
        let value = match &event {
            _ if depth > MAX_DEPTH => {
                return Err(ManifestError::at_line(line, format!("YAML nested more than {MAX_DEPTH} deep")));
            }
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Scalar { value, style, tag, .. } => {
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.as_ref().is_some_and(|tag| tag.suffix() == "str");
                Lines::of((!is_text).then(|| typed(value)).flatten().unwrap_or_else(|| json::write(value)))
            }
            _ => {
                let repeated = event.alias_id().and_then(|id| self.anchors.get(&id)).cloned();
                let repeated = repeated
                    .ok_or_else(|| ManifestError::at_line(line, "an alias cannot stand inside its own anchor"))?;
                self.spend(repeated.len(), line)?;
                return Ok(Lines::of(repeated));
            }
        };
        if let Some(id) = event.anchor_id() {
            self.spend(value.json.len(), line)?;
            self.anchors.insert(id, value.json.replace('\n', ""));
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Lines, ManifestError> {
        let mut list = Lines::of("[".into());
        while let Some(item) = self.next_inside()? {
            list.advance_to(item.1);
            list.push(self.value(item, depth)?, ',');
        }
        Ok(list.close(']'))
    }

    fn map(&mut self, depth: usize) -> Result<Lines, ManifestError> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some((event, line)) = self.next_inside()? {
            let Event::Scalar { value: key, style, .. } = event else {
                return Err(ManifestError::at_line(line, "a key must be plain text"));
            };
            let Some(next) = self.next()? else { break };
            let value = self.value(next, depth)?;
            if key == "<<" && matches!(style, ScalarStyle::Plain { .. }) {
                merged.extend(
                    merged_entries(&value.json)
                        .ok_or_else(|| ManifestError::at_line(line, "`<<` takes a map, or a list of maps"))?,
                );
            } else {
                entries.push((key, line, value));
            }
        }
        if depth == 1 { self.document(&mut entries, &merged) } else { Ok(object(&mut entries, &merged)) }
    }

    /// A document's own map. Objects that were joined without `---`, as `>>` joins them, are read as several.
    fn document(&mut self, entries: &mut [Entry<'y>], merged: &[(String, Lines)]) -> Result<Lines, ManifestError> {
        let count = |name: &str| entries.iter().filter(|(key, ..)| key == name).count();
        let is_manifest = count("apiVersion") > 0;
        let is_error = |(key, _, value): &&Entry<'_>| {
            KUBECTL_ERRORS.iter().any(|start| key.starts_with(start))
                || (key == "error" && value.json.starts_with('"') && (is_manifest || entries.len() == 1))
        };
        if let Some((key, line, value)) = entries.iter().find(is_error) {
            let text = quoted(&format!("{key}: {}", value.json.trim_matches('"')));
            return Err(ManifestError::at_line(*line, format!("this is an error message, not an object: {text}"))
                .of_partial_dump());
        }
        let mut kinds = entries.iter().filter(|(key, ..)| key == "kind").map(|(.., kind)| &kind.json);
        let has_other_kinds = kinds.next().is_some_and(|first| kinds.any(|kind| kind != first));
        let is_restarted = count("metadata") > 1 && (count("kind") > 1 || count("apiVersion") > 1);
        if !(is_manifest && (has_other_kinds || is_restarted || count("items") > 1)) {
            return Ok(object(entries, merged));
        }
        let (mut objects, mut rest) = (Lines::default(), entries);
        while let Some(&(_, line, _)) = rest.first() {
            let mut seen = FxHashSet::default();
            let own = rest.iter().take_while(|(key, ..)| seen.insert(key)).count();
            let (own, others) = rest.split_at_mut_checked(own).unwrap_or_default();
            let has = |name: &str| own.iter().any(|(key, ..)| key == name);
            if !(has("apiVersion") && has("kind")) {
                let message = "several objects are joined here without `---`, and this one is cut short";
                return Err(ManifestError::at_line(line, message).of_partial_dump());
            }
            if !objects.json.is_empty() && !has("items") {
                let message =
                    "there is no `---` before this object; all are read here, but kubectl reads only the last";
                self.warnings.push(ManifestError::at_line(line, message));
            }
            objects.push(object(own, merged), ' ');
            rest = others;
        }
        Ok(objects)
    }
}

/// Takes the entries' values.
fn object(entries: &mut [Entry<'_>], merged: &[(String, Lines)]) -> Lines {
    // kubectl sorts its keys, which shows at once that none is repeated.
    let is_plain = merged.is_empty() && entries.is_sorted_by(|a, b| a.0 < b.0);
    // Of a repeated key the last stands, as in kubectl; Helm's output often has one.
    let mut last = FxHashMap::<String, usize>::default();
    if !is_plain {
        last.extend(entries.iter().enumerate().map(|(index, (key, ..))| (key.to_string(), index)));
    }
    let size: usize = entries.iter().map(|(key, _, value)| key.len() + value.json.len() + 5).sum();
    let mut map = Lines::of(String::with_capacity(size.min(LARGE_VALUE) + 2) + "{");
    let mut add = |key: &str, line: usize, value: Lines| {
        map.advance_to(line);
        push_string(&mut map.json, key);
        map.json.push(':');
        map.push(value, ',');
    };
    for (index, (key, line, value)) in entries.iter_mut().enumerate() {
        if is_plain || last.get(key.as_ref()) == Some(&index) {
            add(key, *line, std::mem::take(value));
        }
    }
    for (key, value) in merged.iter().filter(|(key, _)| last.insert(key.clone(), 0).is_none()) {
        add(key, 0, Lines::of(value.json.clone()));
    }
    map.close('}')
}

fn push_string(json: &mut String, text: &str) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        json.push_str(&json::write(&text));
    } else {
        json.extend(["\"", text, "\""]);
    }
}

fn merged_entries(value: &str) -> Option<Vec<(String, Lines)>> {
    let maps: Vec<Raw<'_>> = if value.starts_with('[') { json::read(value).ok()? } else { vec![Raw(value)] };
    let mut entries = Vec::new();
    for Raw(map) in maps {
        let fields: BTreeMap<Text<'_>, Raw<'_>> = json::read(map).ok()?;
        entries
            .extend(fields.into_iter().map(|(key, Raw(value))| (key.to_string(), Lines::of(value.replace('\n', "")))));
    }
    Some(entries)
}

/// The JSON of an unquoted scalar that is not a string. kubectl reads YAML 1.1, where `yes` is true and `0644` octal.
fn typed(text: &str) -> Option<String> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => "null".into(),
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => "true".into(),
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false".into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => number(&text.replace('_', ""))?,
        _ => return None,
    })
}

fn number(text: &str) -> Option<String> {
    let (sign, unsigned) = text.split_at_checked(usize::from(text.starts_with(['+', '-'])))?;
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let whole = prefixes.into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with(['+', '-']))?;
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    });
    let fraction = || text.parse::<f64>().ok().filter(|value| value.is_finite());
    // `3.0` reaches the API server as `3`.
    let written = |value: f64| json::write(&value).trim_end_matches(".0").to_owned();
    whole.map(|whole| whole.to_string()).or_else(|| fraction().map(written))
}

/// The documents as JSON, one after another, and warnings about them.
pub fn to_json(yaml: &str) -> Result<(String, Vec<ManifestError>), ManifestError> {
    let (mut converter, mut all) = (Converter::new(yaml), Lines { json: String::new(), first: 1, last: 1 });
    while let Some(next) = converter.next_node()? {
        all.advance_to(next.1);
        all.push(converter.value(next, 0)?, ' ');
    }
    Ok((all.json, converter.warnings))
}

/// Some whole lines of a list's `items` as JSON on as many lines, with a comma after each item. `None` unless they mean
/// the same alone as they do in their file.
pub fn items_to_json(yaml: &str) -> Option<String> {
    let mut converter = Converter::new(yaml);
    let start = converter.next_node().ok()??;
    let mut list = converter.value(start, 1).ok()?;
    if converter.next_node().ok()?.is_some() || !converter.anchors.is_empty() || list.first != 1 {
        return None;
    }
    list.json.pop();
    list.json.push(',');
    list.advance_to(converter.line);
    list.json.remove(0);
    Some(list.json)
}
