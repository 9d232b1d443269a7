//! `scatterStrategy`: spaces the pods that carry a label evenly through the update order.

use super::clone_set::ScatterTerm;
use super::queued::Queued;
use super::replica::Replica;
use crate::model::Sort;
use std::cmp::Reverse;

pub(super) fn scatter<'r>(queue: Vec<Queued<'r>>, all: &[Replica<'_>], terms: &[ScatterTerm]) -> Vec<Queued<'r>> {
    let carriers =
        |term: &ScatterTerm| queue.iter().filter(|q| q.replica.pod.label(&term.key) == Some(&term.value)).count();
    // The rarest label is scattered last, so that its spacing survives.
    let mut order: Vec<_> = terms.iter().enumerate().map(|(index, term)| (Reverse(carriers(term)), index)).collect();
    order.retain(|(Reverse(count), _)| *count > 0 || terms.len() == 1);
    order.arrange();
    let ordered = order.into_iter().filter_map(|(_, index)| terms.get(index).map(|term| (index, term)));
    let distinct = ordered.filter(|(index, term)| terms.iter().position(|first| first == *term) == Some(*index));
    distinct.fold(queue, |queue, (_, term)| by_term(queue, all, term))
}

/// How many pods with and without the label make up one round, the smaller number being 1.
fn rhythm(with: usize, without: usize) -> (usize, usize) {
    let rounds = with.min(without).max(1);
    let nearest = |count: usize| ((2 * count + rounds) / (2 * rounds)).max(1);
    (nearest(with), nearest(without))
}

fn by_term<'r>(queue: Vec<Queued<'r>>, all: &[Replica<'_>], term: &ScatterTerm) -> Vec<Queued<'r>> {
    let has = |replica: &Replica<'_>| replica.pod.label(&term.key).unwrap_or_default() == term.value;
    let (mut with, without): (Vec<Queued<'r>>, Vec<Queued<'r>>) = queue.iter().partition(|queued| has(queued.replica));
    if with.len() < 2 || without.len() < 2 {
        return queue;
    }
    with.iter_mut().for_each(|queued| queued.is_scattered = true);
    // One of them closes the order, so the rest have gaps on one side only.
    let last = with.pop();
    let all_with = all.iter().filter(|replica| has(replica)).count();
    let (all_with, all_without) = (all_with - 1, all.len() - all_with);

    // Part-way through, the whole set's rhythm is kept, and the pods that do not fit it go first.
    let is_thinned = (all_without as f32 / all_with as f32) < (without.len() as f32 / with.len() as f32);
    let (with_each, without_each) =
        if is_thinned { rhythm(all_with, all_without) } else { rhythm(with.len(), without.len()) };
    let rounds = if is_thinned {
        (with.len() / with_each).min(without.len() / without_each)
    } else {
        with.len().min(without.len())
    };
    let lead = if is_thinned { without.len() - rounds * without_each } else { 0 };

    let (mut with, mut without) = (with.into_iter(), without.into_iter());
    let mut order: Vec<Queued<'r>> = without.by_ref().take(lead).collect();
    for _ in 0..rounds {
        order.extend(with.by_ref().take(with_each).chain(without.by_ref().take(without_each)));
    }
    order.extend(with.chain(without).chain(last));
    order
}
