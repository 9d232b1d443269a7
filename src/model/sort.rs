//! One stable sort for every type. The standard library's is compiled anew for each use, at 5 KB of wasm a time.

use std::cmp::Ordering;

pub trait Sort<T> {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Sort<T> for [T] {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let by_position =
            |a: usize, b: usize| self.get(a).zip(self.get(b)).map_or(Ordering::Equal, |(a, b)| compare(a, b));
        for (a, b) in swaps(self.len(), &by_position) {
            self.swap(a, b);
        }
    }
}

/// Sorts by a number that is worked out once for each item, and by `compare` where those tie.
pub fn arrange_by_rank<T>(items: &mut [T], rank: impl Fn(&T) -> u64, compare: impl Fn(&T, &T) -> Ordering) {
    let ranks: Vec<u64> = items.iter().map(rank).collect();
    let by_position = |a: usize, b: usize| {
        ranks
            .get(a)
            .cmp(&ranks.get(b))
            .then_with(|| items.get(a).zip(items.get(b)).map_or(Ordering::Equal, |(a, b)| compare(a, b)))
    };
    for (a, b) in swaps(items.len(), &by_position) {
        items.swap(a, b);
    }
}

/// The swaps that sort `count` items. Large items, such as pods, then move once and are never copied aside.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources: Vec<usize> = (0..count).collect();
    sources.sort_by(|a, b| compare(*a, *b));
    let mut swaps = Vec::new();
    for start in 0..count {
        let mut position = start;
        while let Some(source) = sources.get_mut(position).map(|source| std::mem::replace(source, position)) {
            if source == start || source == position {
                break;
            }
            swaps.push((position, source));
            position = source;
        }
    }
    swaps
}
