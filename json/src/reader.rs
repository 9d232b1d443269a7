//! The serde deserializer over [`scan`].

use super::MAX_DEPTH;
use super::access::{Entries, Fields, Items, ValueThenText};
use super::alike::{ALIKE, SHARED};
use super::fault::Fault;
use super::memory::Memory;
use super::scan::{self, Stop};
use super::text::{LAZY, SPANNED};
use crate::error::quoted;
use serde::de::value::{BorrowedStrDeserializer, CowStrDeserializer};
use serde::de::{self, Visitor};
use std::borrow::Cow;

/// What the items of all lists and maps may take up. Millions of `{}` would otherwise exhaust wasm's memory.
const MAX_HELD_BYTES: usize = 512 << 20;

pub struct Reader<'a> {
    text: &'a str,
    at: usize,
    room: usize,
    held: usize,
    /// The last key that was read, as it is written.
    key: &'a [u8],
    memory: Option<Box<Memory<'a>>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Self { text, at, room: MAX_DEPTH, held: 0, key: &[], memory: None }
    }

    pub fn finish(&mut self) -> Result<(), Fault> {
        if self.is_at_end() { Ok(()) } else { Err(self.fault(Stop::Malformed(self.at))) }
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek();
        self.at >= self.text.len()
    }

    #[cold]
    fn fault(&self, stop: Stop) -> Fault {
        let (Stop::Malformed(at) | Stop::TooDeep(at)) = stop;
        let before = self.text.as_bytes().get(..at).unwrap_or(self.text.as_bytes());
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        let what = match (stop, self.text.get(at..).and_then(|rest| rest.chars().next())) {
            (Stop::TooDeep(_), _) => format!("JSON nested more than {MAX_DEPTH} deep"),
            (_, Some(found)) => format!("malformed JSON: unexpected `{}`", found.escape_default()),
            (_, None) => "malformed JSON: the input ends early".into(),
        };
        Fault::new(format!("{what} at line {line}, column {column}"))
    }

    #[cold]
    fn mismatch(&mut self, expected: &str) -> Fault {
        let found = match self.peek() {
            b'"' => "a string",
            b'{' => "an object",
            b'[' => "a list",
            b't' | b'f' => "a boolean",
            b'n' => "null",
            _ => "a number",
        };
        self.skip().err().unwrap_or_else(|| Fault::new(format!("expected {expected}, found {found}")))
    }

    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        let (next, at) = scan::token(self.text.as_bytes(), self.at);
        self.at = at;
        next
    }

    #[inline(always)]
    fn advance(&mut self, end: Result<usize, Stop>) -> Result<(), Fault> {
        self.at = end.map_err(|stop| self.fault(stop))?;
        Ok(())
    }

    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    #[inline(never)]
    pub fn skip(&mut self) -> Result<(), Fault> {
        let (bytes, is_nested) = (self.text.as_bytes(), matches!(self.peek(), b'{' | b'['));
        let Some(memory) = self.memory.as_mut().filter(|_| is_nested) else {
            return self.advance(scan::value_end(bytes, self.at, self.room));
        };
        if let Some(length) = memory.recall_skipped(self.key, self.room, bytes.get(self.at..).unwrap_or_default()) {
            self.at += length;
            return Ok(());
        }
        let end = scan::value_end(bytes, self.at, self.room);
        if let Some(text) = end.ok().and_then(|end| bytes.get(self.at..end)) {
            memory.note_skipped(self.key, self.room, text);
        }
        self.advance(end)
    }

    #[inline(always)]
    pub fn start_item(&mut self) {
        self.memory.iter_mut().filter(|memory| memory.room == self.room + 1).for_each(|memory| memory.start_item());
    }

    /// A guess at the length of an alike list that has just been opened, which saves moving its large items.
    pub fn expected_items(&self) -> Option<usize> {
        const SMALL_OBJECT: usize = 512;
        self.memory
            .as_ref()
            .filter(|memory| memory.room == self.room + 1)
            .map(|_| (self.text.len() - self.at) / SMALL_OBJECT)
    }

    /// Moves past a shared field if the previous item had the same.
    #[inline(never)]
    fn skip_repeated(&mut self) -> bool {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        let length = self.memory.as_ref().and_then(|memory| memory.recall_shared(self.key, rest));
        self.at += length.unwrap_or(0);
        length.is_some()
    }

    #[inline(never)]
    fn note_shared(&mut self, key: &'a [u8], start: usize) {
        let text = self.since(start).as_bytes();
        // Only a bracket shows that a value ends where the remembered one did.
        if let (Some(memory), Some(b'{' | b'[')) = (&mut self.memory, text.first()) {
            memory.note_shared(key, text);
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, str>, Fault> {
        match self.plain_string()? {
            Some(plain) => Ok(Cow::Borrowed(plain)),
            None => self.escaped_string().map(Cow::Owned),
        }
    }

    /// `None`, without moving, at a string that holds escapes.
    #[inline(always)]
    fn plain_string(&mut self) -> Result<Option<&'a str>, Fault> {
        if self.peek() != b'"' {
            return Err(self.mismatch("a string"));
        }
        let end = scan::plain_run(self.text.as_bytes(), self.at + 1);
        if scan::byte(self.text.as_bytes(), end) != b'"' {
            return Ok(None);
        }
        let plain = self.text.get(self.at + 1..end).unwrap_or_default();
        self.at = end + 1;
        Ok(Some(plain))
    }

    #[inline(never)]
    fn string_value(&mut self) -> Result<Cow<'a, str>, Fault> {
        self.string()
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<String, Fault> {
        let start = self.at;
        self.skip()?;
        serde_json::from_str(self.since(start)).map_err(|_| Fault::new("a string holds half a surrogate pair".into()))
    }

    /// An object's key, and the colon after it.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Cow<'a, str>, Fault> {
        if self.peek() != b'"' {
            return Err(self.fault(Stop::Malformed(self.at)));
        }
        let start = self.at;
        let key = self.string()?;
        self.key = self.text.as_bytes().get(start + 1..self.at - 1).unwrap_or_default();
        self.advance(scan::past_colon(self.text.as_bytes(), self.at))?;
        Ok(key)
    }

    fn number(&mut self) -> Result<&'a str, Fault> {
        let start = self.at;
        self.advance(scan::number_end(self.text.as_bytes(), start))?;
        Ok(self.since(start))
    }

    #[inline(never)]
    fn integer(&mut self) -> Result<i64, Fault> {
        if !matches!(self.peek(), b'-' | b'0'..=b'9') {
            return Err(self.mismatch("a whole number"));
        }
        let digits = self.number()?;
        digits.parse().map_err(|_| Fault::new(format!("{} is not a whole number in range", quoted(digits))))
    }

    #[inline(never)]
    fn open(&mut self, bracket: u8) -> Result<(), Fault> {
        if self.peek() != bracket {
            return Err(self.mismatch(if bracket == b'{' { "an object" } else { "a list" }));
        }
        self.room = self.room.checked_sub(1).ok_or_else(|| self.fault(Stop::TooDeep(self.at)))?;
        self.at += 1;
        Ok(())
    }

    /// Moves to the next item of an open list or object; false once it is closed.
    #[inline(always)]
    pub fn more(&mut self, close: u8, first: bool) -> Result<bool, Fault> {
        match self.peek() {
            next if next == close => {
                self.at += 1;
                self.room += 1;
                return Ok(false);
            }
            _ if first => {}
            b',' => self.at += 1,
            _ => return Err(self.fault(Stop::Malformed(self.at))),
        }
        Ok(true)
    }

    #[inline(always)]
    pub fn hold(&mut self, bytes: usize) -> Result<(), Fault> {
        self.held += bytes;
        if self.held > MAX_HELD_BYTES { Err(Fault::new("the input has too many items".into())) } else { Ok(()) }
    }
}

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.$to(visitor)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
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
                        Err(_) => Err(Fault::new(format!("{} is out of range", quoted(digits)))),
                    },
                }
            }
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let first = self.peek();
        if !matches!(first, b't' | b'f') {
            return Err(self.mismatch("true or false"));
        }
        self.skip()?;
        visitor.visit_bool(first == b't')
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_i64(self.integer()?)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.string_value()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.peek() != b'n' {
            return visitor.visit_some(self);
        }
        self.skip()?;
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value, Fault> {
        self.peek();
        let (key, start) = (self.key, self.at);
        match name {
            SPANNED => visitor.visit_map(ValueThenText { start, reader: self }),
            SHARED => {
                let value =
                    if self.skip_repeated() { visitor.visit_unit() } else { visitor.visit_newtype_struct(&mut *self) };
                self.note_shared(key, start);
                value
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

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.open(b'[')?;
        visitor.visit_seq(Items { reader: self, count: 0 })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.open(b'{')?;
        visitor.visit_map(Entries::new(self))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.open(b'{')?;
        visitor.visit_map(Fields { entries: Entries::new(self), names })
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_enum(CowStrDeserializer::new(self.string_value()?))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.skip()?;
        visitor.visit_unit()
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier );
    serde::forward_to_deserialize_any!(<V: Visitor<'a>> f32 f64 bytes byte_buf unit unit_struct tuple tuple_struct);
}
