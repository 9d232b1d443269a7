//! What the reader remembers of the earlier items of an [`Alike`](crate::Alike) list.

use crate::scan::{is_same, starts_with};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

const SLOTS: usize = 256;
const GROUPS: usize = 1024;

pub struct Memory<'a> {
    /// How much nesting was left where the list stands, which tells its items from those of lists within them.
    pub room: usize,
    /// The objects and lists that were skipped, each with the nesting that was left.
    skipped: [(&'a [u8], usize); SLOTS],
    /// The key and text of every shared field so far, and where each item's begin.
    shared: Vec<(&'a [u8], &'a [u8])>,
    starts: Vec<usize>,
    /// The earlier item that this one is compared with.
    model: usize,
    /// By the hash of a [`GroupKey`](crate::GroupKey), the last item that had it.
    last_of_group: [u32; GROUPS],
}

/// The entry for a key. Two keys may share one, which only costs a failed comparison.
fn slot(key: &[u8], room: usize) -> usize {
    let [first, last] = [key.first(), key.last()].map(|byte| usize::from(byte.copied().unwrap_or(0)));
    (key.len() * 37 + first * 7 + last + room * 101) % SLOTS
}

impl<'a> Memory<'a> {
    pub fn new(room: usize) -> Box<Self> {
        let (skipped, last_of_group) = ([(&[][..], 0); SLOTS], [u32::MAX; GROUPS]);
        Box::new(Self { room, skipped, shared: Vec::new(), starts: Vec::new(), model: 0, last_of_group })
    }

    pub fn start_item(&mut self) {
        self.model = self.starts.len().saturating_sub(1);
        self.starts.push(self.shared.len());
    }

    /// From here on, the item is compared with the last of its group. Two groups may share an entry.
    pub fn join_group(&mut self, group: &str) {
        let item = self.starts.len().saturating_sub(1);
        if let Some(last) = self.last_of_group.get_mut(FxBuildHasher.hash_one(group) as usize % GROUPS) {
            let earlier = std::mem::replace(last, item as u32) as usize;
            self.model = if earlier < item { earlier } else { self.model };
        }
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

    /// The earlier item that had the value at the start of `rest` under this key, and the value's length.
    pub fn recall_shared(&self, key: &[u8], rest: &[u8]) -> Option<(usize, usize)> {
        let fields = self.shared.get(*self.starts.get(self.model)?..*self.starts.get(self.model + 1)?)?;
        let (_, text) = fields.iter().find(|(known, _)| is_same(known, key))?;
        starts_with(rest, text).then_some((self.model, text.len()))
    }

    pub fn note_shared(&mut self, key: &'a [u8], text: &'a [u8]) {
        self.shared.push((key, text));
    }
}
