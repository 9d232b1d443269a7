//! Writes an object with only the fields that the rules read, for share links and snapshots.

use super::field::{Entries, Field, Shape};
use super::kinds::fields_of;
use super::placeholders::Placeholders;
use super::readers::{ALL, PATCHES, Readers, WEBHOOK};
use crate::Error;
use crate::json::{self, Raw, Text};
use rustc_hash::FxHashSet;

/// What becomes of the fields that the list does not name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unlisted {
    Dropped,
    /// They stay, with placeholders for their values.
    Hidden,
    /// Those that a subset's patch sets are hidden, and the rest are dropped.
    HiddenIfPatched,
}

/// One redactor serves all the objects of a cluster, so that their placeholders agree. Spreads must come before pods.
pub(crate) struct Redactor {
    placeholders: Placeholders,
    /// Every key in the subsets' patches.
    patched_keys: FxHashSet<String>,
    /// Further annotations whose keys are kept.
    is_annotation_read: fn(&str) -> bool,
    /// The rules that read the object at hand.
    readers: Readers,
    /// The rules that compare parts of the object at hand.
    compared_by: Readers,
    is_in_patch: bool,
}

impl Redactor {
    pub fn new(is_annotation_read: fn(&str) -> bool) -> Self {
        let (placeholders, patched_keys) = Default::default();
        Self { placeholders, patched_keys, is_annotation_read, readers: 0, compared_by: 0, is_in_patch: false }
    }

    /// `compared_by` are the rules that will compare parts of this object with those of others.
    pub fn object(&mut self, api_version: &str, kind: &str, text: &str, compared_by: Readers) -> Result<String, Error> {
        self.compared_by = compared_by;
        self.readers = !WEBHOOK & if kind == "Pod" { !PATCHES | compared_by } else { ALL };
        let mut entries = vec![entry("apiVersion", &json::write(&api_version)), entry("kind", &json::write(&kind))];
        entries.extend(self.entries(text, "", fields_of(api_version, kind), Unlisted::Dropped)?);
        Ok(braced(&entries))
    }

    fn entries(
        &mut self,
        text: &str,
        parent: &str,
        fields: &'static [Field],
        unlisted: Unlisted,
    ) -> Result<Vec<String>, Error> {
        let (mut entries, readers) = (Vec::new(), self.readers);
        for (key, Raw(value)) in json::read::<Entries<'_>>(text)?.0 {
            if self.is_in_patch {
                self.patched_keys.insert(key.to_string());
            }
            let listed = |key| Field::find(fields, key).filter(|field| field.readers & readers != 0);
            let directive = Directive::of(&key).filter(|_| unlisted == Unlisted::Hidden);
            let (key, value) = match (directive, listed(&key)) {
                (Some(Directive::Keywords), _) => (key.to_string(), self.keywords(value)?),
                (Some(Directive::About(name)), _) => {
                    let value = match listed(name) {
                        Some(field) => self.value(value, field, unlisted)?,
                        None => self.hidden(value)?,
                    };
                    (key.to_string(), value)
                }
                (None, Some(field)) => (key.to_string(), self.value(value, field, unlisted)?),
                _ if parent == "annotations" && (self.is_annotation_read)(&key) => {
                    (key.to_string(), self.hidden(value)?)
                }
                _ if self.hides(&key, unlisted) => (self.placeholders.key(&key), self.hidden(value)?),
                _ => continue,
            };
            // Most objects have some annotation, and few have one that is read.
            if !(value == "{}" && key == "annotations" || value == "[]" && key == "env") || unlisted == Unlisted::Hidden
            {
                entries.push(entry(&key, &value));
            }
        }
        Ok(entries)
    }

    fn hides(&self, key: &str, unlisted: Unlisted) -> bool {
        // With these directives, a patch also changes the fields that it does not name.
        let is_patched = || [key, "$patch", "$retainKeys"].iter().any(|key| self.patched_keys.contains(*key));
        unlisted == Unlisted::Hidden || (unlisted == Unlisted::HiddenIfPatched && is_patched())
    }

    fn value(&mut self, text: &str, field: &Field, mut unlisted: Unlisted) -> Result<String, Error> {
        if field.compared_by & self.compared_by != 0 {
            unlisted = if field.compared_by == PATCHES { Unlisted::HiddenIfPatched } else { Unlisted::Hidden };
        }
        let was_in_patch = self.is_in_patch;
        self.is_in_patch |= field.name == "patch" && field.compared_by != 0;
        let value = self.shaped(text, field, unlisted);
        self.is_in_patch = was_in_patch;
        value
    }

    fn shaped(&mut self, text: &str, field: &Field, unlisted: Unlisted) -> Result<String, Error> {
        let hides = self.hides(field.name, unlisted);
        Ok(match (field.shape, text.as_bytes().first()) {
            (Shape::Presence | Shape::Json(_), _) if unlisted == Unlisted::Hidden => self.hidden(text)?,
            (_, Some(b'[')) => {
                let mut items = Vec::new();
                for Raw(item) in json::read::<Vec<Raw<'_>>>(text)? {
                    match field.shape {
                        Shape::Named(name, _) if !has_name(item, name) => {
                            items.extend(hides.then(|| self.hidden(item)).transpose()?);
                        }
                        _ => items.push(self.shaped(item, field, unlisted)?),
                    }
                }
                format!("[{}]", items.join(","))
            }
            (Shape::Object(fields) | Shape::ObjectOrText(fields) | Shape::Named(_, fields), Some(b'{')) => {
                braced(&self.entries(text, field.name, fields, unlisted)?)
            }
            (_, Some(b'{')) if !hides => "{}".into(),
            (Shape::Json(fields), Some(b'"')) => {
                match self.entries(&json::read::<Text<'_>>(text)?, field.name, fields, Unlisted::Dropped) {
                    Ok(entries) => json::write(&braced(&entries)),
                    Err(_) => self.hidden(text)?,
                }
            }
            (Shape::Plain | Shape::ObjectOrText(_), first) if first != Some(&b'{') => text.into(),
            _ => self.hidden(text)?,
        })
    }

    /// The value with a placeholder for each string and number. Types stay, so that what was invalid still is.
    fn hidden(&mut self, text: &str) -> Result<String, Error> {
        Ok(match text.as_bytes().first() {
            Some(b'{') => braced(&self.entries(text, "", &[], Unlisted::Hidden)?),
            Some(b'[') => {
                let items = json::read::<Vec<Raw<'_>>>(text)?.into_iter().map(|Raw(item)| self.hidden(item));
                format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(","))
            }
            Some(b'"') => json::write(&self.placeholders.text(&json::read::<Text<'_>>(text)?)),
            Some(b't' | b'f' | b'n') => text.into(),
            _ => self.placeholders.number(text).to_string(),
        })
    }

    /// A directive's word, or its list of keys.
    fn keywords(&mut self, text: &str) -> Result<String, Error> {
        if let Ok(keys) = json::read::<Vec<Text<'_>>>(text) {
            return Ok(json::write(&keys.iter().map(|key| self.placeholders.key(key)).collect::<Vec<_>>()));
        }
        if matches!(text, r#""replace""# | r#""delete""# | r#""merge""#) { Ok(text.into()) } else { self.hidden(text) }
    }
}

/// A key that steers a strategic merge patch.
#[derive(Clone, Copy)]
enum Directive<'k> {
    Keywords,
    /// It holds items of the list with this name.
    About(&'k str),
}

impl<'k> Directive<'k> {
    fn of(key: &'k str) -> Option<Self> {
        match key.split_once('/') {
            Some(("$setElementOrder" | "$deleteFromPrimitiveList", name)) => Some(Self::About(name)),
            _ => matches!(key, "$patch" | "$retainKeys").then_some(Self::Keywords),
        }
    }
}

fn has_name(item: &str, name: &str) -> bool {
    let is_name =
        |(key, value): &(Text<'_>, Raw<'_>)| *key == "name" && value.read::<Text<'_>>("").is_ok_and(|v| v == name);
    json::read::<Entries<'_>>(item).is_ok_and(|entries| entries.0.iter().any(is_name))
}

fn entry(key: &str, value: &str) -> String {
    [&json::write(&key), ":", value].concat()
}

fn braced(entries: &[String]) -> String {
    format!("{{{}}}", entries.join(","))
}
