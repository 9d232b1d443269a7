//! How serde's visitors get at the parts of a list or an object.

use crate::boxed_error::BoxedError;
use crate::reader::Reader;
use crate::scan::is_same;
use serde::de::value::{BorrowedStrDeserializer, CowStrDeserializer, U64Deserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess};
use std::borrow::Cow;

pub struct Items<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub count: usize,
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = BoxedError;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>, BoxedError> {
        if !self.reader.more(b']', self.count == 0)? {
            return Ok(None);
        }
        self.reader.hold(size_of::<T::Value>())?;
        self.reader.start_item();
        self.count += 1;
        seed.deserialize(&mut *self.reader).map(Some).map_err(|error| error.under_index(self.count - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        self.reader.expected_items()
    }
}

/// An object that is read as a map.
pub struct Entries<'r, 'a> {
    reader: &'r mut Reader<'a>,
    key: Cow<'a, str>,
    is_first: bool,
}

impl<'r, 'a> Entries<'r, 'a> {
    pub fn new(reader: &'r mut Reader<'a>) -> Self {
        Self { reader, key: Cow::Borrowed(""), is_first: true }
    }

    #[inline(always)]
    fn next_key(&mut self) -> Result<bool, BoxedError> {
        let has_more = self.reader.more(b'}', std::mem::take(&mut self.is_first))?;
        if has_more {
            self.key = self.reader.key()?;
        }
        Ok(has_more)
    }

    #[inline(never)]
    fn advance(&mut self) -> Result<bool, BoxedError> {
        self.reader.hold(size_of::<(String, String)>())?;
        self.next_key()
    }
}

impl<'a> MapAccess<'a> for Entries<'_, 'a> {
    type Error = BoxedError;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, BoxedError> {
        if !self.advance()? {
            return Ok(None);
        }
        match self.key {
            Cow::Borrowed(key) => seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some),
            Cow::Owned(_) => seed.deserialize(CowStrDeserializer::new(self.key.clone())).map(Some),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, BoxedError> {
        seed.deserialize(&mut *self.reader).map_err(|error| error.under(&self.key))
    }
}

/// An object that is read as a struct. Its keys are matched here, once for every view, and handed on as positions
/// in `names`; so no view may use `#[serde(alias)]`, which would shift them.
pub struct Fields<'r, 'a> {
    pub entries: Entries<'r, 'a>,
    pub names: &'static [&'static str],
}

impl Fields<'_, '_> {
    /// The position of the next field that is not null; past the last for one that is unknown.
    #[inline(never)]
    fn advance(&mut self) -> Result<Option<usize>, BoxedError> {
        while self.entries.next_key()? {
            if self.entries.reader.peek() == b'n' {
                self.entries.reader.skip()?;
                continue;
            }
            let key = self.entries.key.as_bytes();
            let is_key = |name: &&str| is_same(name.as_bytes(), key);
            return Ok(Some(self.names.iter().position(is_key).unwrap_or(self.names.len())));
        }
        Ok(None)
    }
}

impl<'a> MapAccess<'a> for Fields<'_, 'a> {
    type Error = BoxedError;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, BoxedError> {
        let Some(position) = self.advance()? else { return Ok(None) };
        // Only a view that denies unknown fields refuses a position.
        let field = seed.deserialize(U64Deserializer::<BoxedError>::new(position as u64));
        field.map(Some).map_err(|_| BoxedError::unknown_field(&self.entries.key, self.names))
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, BoxedError> {
        self.entries.next_value_seed(seed)
    }
}

/// Yields a value, and then the text that it was read from.
pub struct ValueThenText<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub start: usize,
}

impl<'a> MapAccess<'a> for ValueThenText<'_, 'a> {
    type Error = BoxedError;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, BoxedError> {
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, BoxedError> {
        seed.deserialize(BorrowedStrDeserializer::new(self.reader.since(self.start)))
    }
}
