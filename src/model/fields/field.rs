//! How the list describes a field.

use super::readers::{ALL, Readers};
use crate::json::{Raw, Text};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

#[derive(Debug, Clone, Copy)]
pub(super) struct Field {
    /// A `*` at the end stands for any text. The first field of an object that matches a key describes it.
    pub name: &'static str,
    /// Who reads it. A rule reads a field only if it also reads every field above it.
    pub readers: Readers,
    /// For these readers, caches and masks keep all of it, listed or not.
    pub whole_for: Readers,
    /// These readers compare or copy all of it, so that even what is not listed can change an answer.
    pub compared_by: Readers,
    pub shape: Shape,
}

/// What is read of a value, or of each item if the value is a list.
#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    /// A string, number or boolean.
    Plain,
    /// Only whether it is there.
    Presence,
    Object(&'static [Field]),
    /// An object, or a string that says the same, as a selector may be.
    ObjectOrText(&'static [Field]),
    /// Only the item of a list that has this `name`.
    Named(&'static str, &'static [Field]),
    /// A string that holds a JSON object.
    Json(&'static [Field]),
}

pub(super) const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, readers: ALL, whole_for: 0, compared_by: 0, shape }
}

pub(super) const fn plain(name: &'static str) -> Field {
    field(name, Shape::Plain)
}

pub(super) const fn presence(name: &'static str) -> Field {
    field(name, Shape::Presence)
}

/// An object, or a list of them. It is read by whoever reads one of its fields.
pub(super) const fn object(name: &'static str, fields: &'static [Field]) -> Field {
    let (mut readers, mut rest) = (0, fields);
    while let [first, others @ ..] = rest {
        readers |= first.readers;
        rest = others;
    }
    field(name, Shape::Object(fields)).by(readers)
}

/// An object whose keys are the user's own, such as labels or resource requests.
pub(super) const fn map(name: &'static str) -> Field {
    const ENTRIES: &[Field] = &[plain("*")];
    object(name, ENTRIES).whole_for(ALL)
}

impl Field {
    /// Only these rules read the field.
    pub const fn by(self, readers: Readers) -> Self {
        Self { readers, ..self }
    }

    pub const fn whole_for(self, readers: Readers) -> Self {
        Self { readers: self.readers | readers, whole_for: readers, ..self }
    }

    pub const fn compared_by(self, readers: Readers) -> Self {
        Self { compared_by: readers, ..self.whole_for(readers) }
    }

    pub fn find(fields: &'static [Self], key: &str) -> Option<&'static Self> {
        fields.iter().find(|field| field.name.strip_suffix('*').map_or(field.name == key, |s| key.starts_with(s)))
    }
}

/// The entries of a JSON object in their order, with the values left as text.
pub(super) struct Entries<'a>(pub Vec<(Text<'a>, Raw<'a>)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = Entries<'de>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::with_capacity(16);
                while let Some(entry) = access.next_entry()? {
                    entries.push(entry);
                }
                Ok(Entries(entries))
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}
