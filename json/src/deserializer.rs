//! The serde deserializer over a [`Reader`].

use crate::access::{Entries, Fields, Items, ValueThenText};
use crate::alike::{ALIKE, GROUP_KEY, SHARED};
use crate::boxed_error::BoxedError;
use crate::error::quoted;
use crate::memory::Memory;
use crate::reader::Reader;
use crate::text::{LAZY, SPANNED};
use serde::de::value::{BorrowedStrDeserializer, CowStrDeserializer};
use serde::de::{self, Visitor};
use std::borrow::Cow;

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
            self.$to(visitor)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = BoxedError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        match self.peek() {
            b'"' => self.deserialize_str(visitor),
            b'{' => self.deserialize_map(visitor),
            b'[' => self.deserialize_seq(visitor),
            b't' | b'f' => self.deserialize_bool(visitor),
            b'n' => self.deserialize_ignored_any(visitor),
            _ => {
                let digits = self.number()?;
                match (digits.parse(), digits.parse()) {
                    (Ok(whole), _) => visitor.visit_i64(whole),
                    (_, Ok(large)) => visitor.visit_u64(large),
                    _ => match serde_json::from_str(digits) {
                        Ok(fraction) => visitor.visit_f64(fraction),
                        Err(_) => Err(BoxedError::new(format!("{} is out of range", quoted(digits)))),
                    },
                }
            }
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        let first = self.peek();
        if !matches!(first, b't' | b'f') {
            return Err(self.mismatch("true or false"));
        }
        self.skip()?;
        visitor.visit_bool(first == b't')
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        visitor.visit_i64(self.integer()?)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        match self.string_value()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        if self.peek() != b'n' {
            return visitor.visit_some(self);
        }
        self.skip()?;
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, BoxedError> {
        self.peek();
        let (key, start) = (self.key, self.at);
        match name {
            SPANNED => visitor.visit_map(ValueThenText { start, reader: self }),
            SHARED => {
                let value = match self.skip_repeated() {
                    Some(item) => visitor.visit_u64(item as u64),
                    None => visitor.visit_newtype_struct(&mut *self),
                };
                self.note_shared(key, start);
                value
            }
            GROUP_KEY => {
                let group = visitor.visit_newtype_struct(&mut *self);
                self.note_group(start);
                group
            }
            LAZY => match self.plain_string()? {
                Some(plain) => visitor.visit_borrowed_str(plain),
                None => self.skip().and_then(|()| visitor.visit_some(BorrowedStrDeserializer::new(self.since(start)))),
            },
            ALIKE => {
                let outer = self.memory.replace(Memory::new(self.room));
                let items = visitor.visit_newtype_struct(&mut *self);
                self.memory = outer;
                items
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        self.open(b'[')?;
        visitor.visit_seq(Items { reader: self, count: 0 })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        self.open(b'{')?;
        visitor.visit_map(Entries::new(self))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, BoxedError> {
        self.open(b'{')?;
        visitor.visit_map(Fields { entries: Entries::new(self), names })
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, BoxedError> {
        visitor.visit_enum(CowStrDeserializer::new(self.string_value()?))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, BoxedError> {
        self.skip()?;
        visitor.visit_unit()
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier );
    serde::forward_to_deserialize_any!(<V: Visitor<'a>> f32 f64 bytes byte_buf unit unit_struct tuple tuple_struct);
}
