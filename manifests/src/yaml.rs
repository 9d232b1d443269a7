//! YAML as kubectl reads it, rewritten as JSON that keeps each key on its line. One locator then serves both.

use podballast::json;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned};
use std::fmt;

/// Aliases may repeat this many nodes in all, which bounds what a small file can expand to.
const MOST_REPEATED_NODES: usize = 5_000_000;

/// JSON text, and the lines of the YAML that it spans; both are 0 for a value that sets no line.
#[derive(Default)]
struct Lines {
    json: String,
    first: u64,
    last: u64,
}

impl Lines {
    fn scalar(value: &impl serde::Serialize) -> Self {
        Self { json: json::write(value), ..Self::default() }
    }

    fn advance_to(&mut self, line: u64) {
        if self.first == 0 {
            (self.first, self.last) = (line, line);
        }
        self.json.extend((self.last..line).map(|_| '\n'));
        self.last = self.last.max(line);
    }

    fn push(&mut self, value: &Self) {
        self.advance_to(value.first);
        // What an alias repeats stands earlier in the file, and must not push the rest down.
        if value.first < self.last {
            self.json.extend(value.json.split('\n'));
        } else {
            self.json.push_str(&value.json);
            self.last = value.last;
        }
    }

    fn close(mut self, bracket: char) -> Self {
        self.json.truncate(self.json.strip_suffix(',').map_or(self.json.len(), str::len));
        self.json.push(bracket);
        self
    }
}

impl<'de> Deserialize<'de> for Lines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Lines, E> {
            Ok(Lines::scalar(&value))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Lines;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Lines, E> {
        Ok(Lines::scalar(&()))
    }

    fn visit_none<E>(self) -> Result<Lines, E> {
        Ok(Lines::scalar(&()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Lines, A::Error> {
        let mut list = Lines { json: "[".into(), ..Lines::default() };
        while let Some(item) = items.next_element::<Spanned<Lines>>()? {
            list.advance_to(item.referenced.line());
            list.push(&item.value);
            list.json.push(',');
        }
        Ok(list.close(']'))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Lines, A::Error> {
        let mut map = Lines { json: "{".into(), ..Lines::default() };
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Lines>()? {
            map.advance_to(key.referenced.line());
            map.json.extend([&json::write(&key.value), ":"]);
            map.push(&value);
            map.json.push(',');
        }
        Ok(map.close('}'))
    }
}

/// The documents as JSON, one after another; or the line and text of what is wrong.
pub fn to_json(yaml: &str) -> Result<String, (usize, String)> {
    let mut options = Options::default();
    // kubectl reads YAML 1.1, and Helm's output often repeats a label.
    options.legacy_octal_numbers = true;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.with_snippet = false;
    options.alias_limits.max_total_replayed_events = MOST_REPEATED_NODES;
    if let Some(budget) = &mut options.budget {
        let unlimited = usize::MAX;
        (budget.max_events, budget.max_nodes, budget.max_documents) = (unlimited, unlimited, unlimited);
        (budget.max_total_scalar_bytes, budget.max_aliases, budget.max_anchors) =
            (yaml.len() * 2 + (256 << 20), unlimited, unlimited);
        (budget.max_merge_keys, budget.enforce_alias_anchor_ratio, budget.max_depth) = (unlimited, false, 128);
    }
    let mut all = Lines { first: 1, last: 1, ..Lines::default() };
    for document in serde_saphyr::iter_from_str_with_options::<Lines>(yaml, options) {
        let document = document.map_err(|error| {
            let line = error.location().map_or(all.last, |location| location.line());
            (line as usize, error.to_string().lines().next().unwrap_or_default().to_owned())
        })?;
        all.push(&document);
        all.json.push(' ');
    }
    Ok(all.json)
}
