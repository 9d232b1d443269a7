//! One stable sort for every type. The standard library's is compiled anew for each use, at 5 KB of wasm a time.

use std::cmp::Ordering;

pub trait Sort<T> {
    /// `compare` gets the items and two positions, so that it can use keys which were worked out beforehand.
    fn arrange_by_position(&mut self, compare: impl Fn(&[T], usize, usize) -> Ordering);

    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        self.arrange_by_position(|items, a, b| {
            items.get(a).zip(items.get(b)).map_or(Ordering::Equal, |(a, b)| compare(a, b))
        });
    }

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Sort<T> for [T] {
    fn arrange_by_position(&mut self, compare: impl Fn(&[T], usize, usize) -> Ordering) {
        for (a, b) in swaps(self.len(), &|a, b| compare(self, a, b)) {
            self.swap(a, b);
        }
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
