//! A position in JSON text, and the steps that move it past one token or value.

use crate::boxed_error::BoxedError;
use crate::error::quoted;
use crate::memory::Memory;
use crate::scan::{self, Stop};
use std::borrow::Cow;

/// The deepest nesting of objects and lists that is read.
pub const MAX_DEPTH: usize = 256;

/// What the items of all lists and maps may take up. Millions of `{}` would otherwise exhaust wasm's memory.
const MAX_HELD_BYTES: usize = 512 << 20;

pub struct Reader<'a> {
    text: &'a str,
    pub at: usize,
    /// How many more levels of nesting are allowed.
    pub room: usize,
    held: usize,
    /// The last key that was read, as it is written.
    pub key: &'a [u8],
    pub memory: Option<Box<Memory<'a>>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Self { text, at, room: MAX_DEPTH, held: 0, key: &[], memory: None }
    }

    pub fn finish(&mut self) -> Result<(), BoxedError> {
        if self.is_at_end() { Ok(()) } else { Err(self.syntax_error(Stop::Malformed(self.at))) }
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek();
        self.at >= self.text.len()
    }

    #[cold]
    fn syntax_error(&self, stop: Stop) -> BoxedError {
        let (Stop::Malformed(at) | Stop::TooDeep(at)) = stop;
        let before = self.text.as_bytes().get(..at).unwrap_or(self.text.as_bytes());
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        let what = match (stop, self.text.get(at..).and_then(|rest| rest.chars().next())) {
            (Stop::TooDeep(_), _) => format!("JSON nested more than {MAX_DEPTH} deep"),
            (_, Some(found)) => format!("malformed JSON: unexpected `{}`", found.escape_default()),
            (_, None) => "malformed JSON: the input ends early".into(),
        };
        BoxedError::new(format!("{what} at line {line}, column {column}"))
    }

    #[cold]
    pub fn mismatch(&mut self, expected: &str) -> BoxedError {
        let found = match self.peek() {
            b'"' => "a string",
            b'{' => "an object",
            b'[' => "a list",
            b't' | b'f' => "a boolean",
            b'n' => "null",
            _ => "a number",
        };
        self.skip().err().unwrap_or_else(|| BoxedError::new(format!("expected {expected}, found {found}")))
    }

    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        let (next, at) = scan::token(self.text.as_bytes(), self.at);
        self.at = at;
        next
    }

    #[inline(always)]
    fn advance(&mut self, end: Result<usize, Stop>) -> Result<(), BoxedError> {
        self.at = end.map_err(|stop| self.syntax_error(stop))?;
        Ok(())
    }

    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    #[inline(never)]
    pub fn skip(&mut self) -> Result<(), BoxedError> {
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

    /// Moves past a shared field if an earlier item is known to have had the same, and returns that item's position.
    #[inline(never)]
    pub fn skip_repeated(&mut self) -> Option<usize> {
        let (item, length) = self.memory.as_ref()?.recall_shared(self.key, self.text.as_bytes().get(self.at..)?)?;
        self.at += length;
        Some(item)
    }

    #[inline(never)]
    pub fn note_group(&mut self, start: usize) {
        let group = self.since(start);
        self.memory.iter_mut().for_each(|memory| memory.join_group(group));
    }

    #[inline(never)]
    pub fn note_shared(&mut self, key: &'a [u8], start: usize) {
        let text = self.since(start).as_bytes();
        // Only a bracket shows that a value ends where the remembered one did.
        if let (Some(memory), Some(b'{' | b'[')) = (&mut self.memory, text.first()) {
            memory.note_shared(key, text);
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, str>, BoxedError> {
        match self.plain_string()? {
            Some(plain) => Ok(Cow::Borrowed(plain)),
            None => self.escaped_string().map(Cow::Owned),
        }
    }

    /// `None`, without moving, at a string that holds escapes.
    #[inline(always)]
    pub fn plain_string(&mut self) -> Result<Option<&'a str>, BoxedError> {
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
    pub fn string_value(&mut self) -> Result<Cow<'a, str>, BoxedError> {
        self.string()
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<String, BoxedError> {
        let start = self.at;
        self.skip()?;
        serde_json::from_str(self.since(start))
            .map_err(|_| BoxedError::new("a string holds half a surrogate pair".into()))
    }

    /// An object's key, and the colon after it.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Cow<'a, str>, BoxedError> {
        if self.peek() != b'"' {
            return Err(self.syntax_error(Stop::Malformed(self.at)));
        }
        let start = self.at;
        let key = self.string()?;
        self.key = self.text.as_bytes().get(start + 1..self.at - 1).unwrap_or_default();
        self.advance(scan::past_colon(self.text.as_bytes(), self.at))?;
        Ok(key)
    }

    pub fn number(&mut self) -> Result<&'a str, BoxedError> {
        let start = self.at;
        self.advance(scan::number_end(self.text.as_bytes(), start))?;
        Ok(self.since(start))
    }

    #[inline(never)]
    pub fn integer(&mut self) -> Result<i64, BoxedError> {
        if !matches!(self.peek(), b'-' | b'0'..=b'9') {
            return Err(self.mismatch("a whole number"));
        }
        let digits = self.number()?;
        digits.parse().map_err(|_| BoxedError::new(format!("{} is not a whole number in range", quoted(digits))))
    }

    #[inline(never)]
    pub fn open(&mut self, bracket: u8) -> Result<(), BoxedError> {
        if self.peek() != bracket {
            return Err(self.mismatch(if bracket == b'{' { "an object" } else { "a list" }));
        }
        self.room = self.room.checked_sub(1).ok_or_else(|| self.syntax_error(Stop::TooDeep(self.at)))?;
        self.at += 1;
        Ok(())
    }

    /// Moves to the next item of an open list or object; false once it is closed.
    #[inline(always)]
    pub fn more(&mut self, close: u8, first: bool) -> Result<bool, BoxedError> {
        match self.peek() {
            next if next == close => {
                self.at += 1;
                self.room += 1;
                return Ok(false);
            }
            _ if first => {}
            b',' => self.at += 1,
            _ => return Err(self.syntax_error(Stop::Malformed(self.at))),
        }
        Ok(true)
    }

    #[inline(always)]
    pub fn hold(&mut self, bytes: usize) -> Result<(), BoxedError> {
        self.held += bytes;
        if self.held > MAX_HELD_BYTES { Err(BoxedError::new("the input has too many items".into())) } else { Ok(()) }
    }
}
