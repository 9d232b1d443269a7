//! What the reader remembers of the earlier items of an [`Alike`](crate::Alike) list.

use crate::scan::starts_with;

const SLOTS: usize = 256;

pub struct Memory<'a> {
    /// How much nesting was left where the list stands, which tells its items from those of lists within them.
    pub room: usize,
    /// The objects and lists that were skipped, each with the nesting that was left.
    skipped: [(&'a [u8], usize); SLOTS],
    /// The shared fields of the item before this one, and of this one, by key.
    previous: Vec<(&'a [u8], &'a [u8])>,
    current: Vec<(&'a [u8], &'a [u8])>,
}

/// The entry for a key. Two keys may share one, which only costs a failed comparison.
fn slot(key: &[u8], room: usize) -> usize {
    let [first, last] = [key.first(), key.last()].map(|byte| usize::from(byte.copied().unwrap_or(0)));
    (key.len() * 37 + first * 7 + last + room * 101) % SLOTS
}

impl<'a> Memory<'a> {
    pub fn new(room: usize) -> Box<Self> {
        Box::new(Self { room, skipped: [(&[], 0); SLOTS], previous: Vec::new(), current: Vec::new() })
    }

    pub fn start_item(&mut self) {
        std::mem::swap(&mut self.previous, &mut self.current);
        self.current.clear();
    }

    /// The length of the value at the start of `rest`, if the same was skipped before.
    #[inline(always)]
    pub fn recall_skipped(&self, key: &[u8], room: usize, rest: &[u8]) -> Option<usize> {
        let (text, known_room) = self.skipped.get(slot(key, room))?;
        (*known_room == room && !text.is_empty() && starts_with(rest, text)).then_some(text.len())
    }

    #[inline(always)]
    pub fn note_skipped(&mut self, key: &[u8], room: usize, text: &'a [u8]) {
        self.skipped.get_mut(slot(key, room)).into_iter().for_each(|slot| *slot = (text, room));
    }

    /// The length of the value at the start of `rest`, if the previous item had the same under this key.
    pub fn recall_shared(&self, key: &[u8], rest: &[u8]) -> Option<usize> {
        let (_, text) = self.previous.iter().find(|(known, _)| known.len() == key.len() && starts_with(known, key))?;
        starts_with(rest, text).then_some(text.len())
    }

    pub fn note_shared(&mut self, key: &'a [u8], text: &'a [u8]) {
        self.current.push((key, text));
    }
}
