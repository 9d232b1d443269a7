//! The order in which a spread fills its subsets, where `podballast.dev/` annotations change it. It empties them in
//! the reverse.

use super::subset::Subset;
use crate::model::options::{bad_value, one_of, path, unknown_keys};
use crate::model::{IntOrPercent, Object, Sort};
use crate::{Error, quoted};
use std::collections::VecDeque;

pub const FILL: &str = "podballast.dev/fill";
pub const MIN_REPLICAS: &str = "podballast.dev/min-replicas";

#[derive(Debug, Clone)]
pub struct Fill {
    /// Each subset's share, if they fill evenly.
    pub weights: Option<Vec<i64>>,
    pub minimums: Vec<i64>,
}

/// Sums over the open subsets that have a share.
#[derive(Clone, Copy, Default)]
struct Shares {
    weights: i128,
    pods: i128,
}

impl Shares {
    fn add(&mut self, weight: i64, count: i64, times: i128) {
        if weight > 0 {
            self.weights += times * i128::from(weight);
            self.pods += times * i128::from(count);
        }
    }
}

fn at(numbers: &[i64], subset: usize) -> i64 {
    numbers.get(subset).copied().unwrap_or(0)
}

fn has_room(caps: &[Option<i64>], subset: usize, count: i64) -> bool {
    caps.get(subset).copied().flatten().is_none_or(|cap| count < cap)
}

impl Fill {
    /// `None` where the subsets fill as Kruise fills them. Of a bad value, whatever binds more is kept.
    pub fn read(object: &Object<'_>, subsets: &[Subset<'_>]) -> (Option<Self>, Vec<Error>) {
        let mut errors = unknown_keys(object, &[FILL, MIN_REPLICAS]);
        let is_even = object.annotation(FILL).is_some_and(|value| {
            one_of(value, &[("Ordered", false), ("Even", true)]).unwrap_or_else(|| {
                errors.push(bad_value(FILL, value, "`Ordered` or `Even`"));
                true
            })
        });
        let mut minimums = vec![None; subsets.len()];
        let entries = object.annotation(MIN_REPLICAS).into_iter().flat_map(|value| value.split(','));
        for entry in entries.map(str::trim).filter(|entry| !entry.is_empty()) {
            let parsed =
                entry.rsplit_once('=').and_then(|(name, count)| Some((name.trim(), count.trim().parse::<u32>().ok()?)));
            let Some((name, count)) = parsed else {
                errors.push(bad_value(
                    MIN_REPLICAS,
                    entry,
                    "a subset and a number of pods; write them as in `a=1,b=2`",
                ));
                continue;
            };
            let Some((subset, minimum)) = subsets.iter().zip(&mut minimums).find(|(subset, _)| subset.name == name)
            else {
                let names = crate::model::some_of(subsets.iter().map(|subset| subset.name.as_str()));
                errors.push(bad_value(MIN_REPLICAS, name, &format!("a subset; they are {names}")));
                continue;
            };
            let cap = if let Some(IntOrPercent::Count(cap)) = subset.max_replicas { cap.into() } else { i64::MAX };
            let mut complain =
                |what: String| errors.push(Error::at(path(MIN_REPLICAS), format!("{} {what}", quoted(name))));
            if minimum.is_some() {
                complain("is given twice".into());
            } else if i64::from(count) > cap {
                complain(format!("has a minimum of {count}, above its maxReplicas of {cap}"));
            }
            *minimum = Some(cap.min(count.into())).max(*minimum);
        }
        let minimums: Vec<i64> = minimums.into_iter().map(Option::unwrap_or_default).collect();
        let is_used = is_even || minimums.iter().any(|minimum| *minimum > 0);
        (is_used.then(|| Self { weights: is_even.then(|| weights(subsets)), minimums }), errors)
    }

    /// The subset that takes the next pod, of those that are `open` and below their caps.
    pub fn next(&self, counts: &[i64], caps: &[Option<i64>], is_open: &dyn Fn(usize) -> bool) -> Option<usize> {
        let open = (0..counts.len()).filter(|subset| has_room(caps, *subset, at(counts, *subset)) && is_open(*subset));
        let mut shares = Shares::default();
        open.clone().for_each(|subset| shares.add(self.weight(subset), at(counts, subset), 1));
        self.choose(open, counts, shares)
    }

    fn weight(&self, subset: usize) -> i64 {
        self.weights.as_ref().map_or(0, |weights| at(weights, subset))
    }

    /// Ties go to the earlier subset.
    fn choose(&self, open: impl Iterator<Item = usize>, counts: &[i64], shares: Shares) -> Option<usize> {
        open.min_by_key(|subset| {
            let (count, weight) = (i128::from(at(counts, *subset)), i128::from(self.weight(*subset)));
            if count < at(&self.minimums, *subset).into() {
                (0, if self.weights.is_some() { count } else { 0 }, *subset)
            } else if weight > 0 {
                (1, count * shares.weights - weight * (shares.pods + 1), *subset)
            } else {
                (2, 0, *subset)
            }
        })
    }

    /// The subset of each pod, as the workload grows from none.
    ///
    /// Subsets with the same share and minimum keep their order until one takes a pod. So they wait in one queue, and
    /// only its head is compared.
    pub fn sequence<'f>(
        &'f self,
        caps: &'f [Option<i64>],
        is_open: &'f dyn Fn(usize) -> bool,
    ) -> impl Iterator<Item = usize> + 'f {
        let (mut counts, mut shares) = (vec![0; caps.len()], Shares::default());
        let mut open: Vec<_> =
            (0..caps.len()).filter(|subset| has_room(caps, *subset, 0) && is_open(*subset)).collect();
        open.iter().for_each(|subset| shares.add(self.weight(*subset), 0, 1));
        let class = |subset: &usize| (self.weight(*subset), at(&self.minimums, *subset));
        open.arrange_by(|a, b| (class(a), a).cmp(&(class(b), b)));
        let mut queues: Vec<VecDeque<usize>> =
            open.chunk_by(|a, b| class(a) == class(b)).map(|alike| alike.iter().copied().collect()).collect();
        std::iter::from_fn(move || {
            let subset = self.choose(queues.iter().filter_map(VecDeque::front).copied(), &counts, shares)?;
            let queue = queues.iter_mut().find(|queue| queue.front() == Some(&subset))?;
            let ((weight, minimum), count) = (class(&subset), counts.get_mut(subset)?);
            shares.add(weight, *count, -1);
            *count += 1;
            if !has_room(caps, subset, *count) {
                queue.pop_front();
            } else if weight > 0 || *count == minimum || (*count < minimum && self.weights.is_some()) {
                queue.rotate_left(1);
            }
            shares.add(weight, *count, has_room(caps, subset, *count).into());
            Some(subset)
        })
    }

    /// The subset's share, rounded.
    pub fn percent(&self, subset: usize) -> Option<i64> {
        let weights = self.weights.as_ref()?;
        let whole: i64 = weights.iter().sum();
        (weights.get(subset)?.saturating_mul(100) + whole / 2).checked_div(whole)
    }

    /// Why a subset that has `count` pods is the next.
    pub fn reason(&self, subset: usize, count: i64) -> String {
        match self.minimums.get(subset) {
            Some(minimum) if count < *minimum => format!(", and is below its minimum of {minimum}"),
            _ if self.weights.is_some() => ", and is below its share".into(),
            _ => String::new(),
        }
    }
}

/// The caps are the shares. Subsets without one split what percentages leave, or weigh as the largest number.
fn weights(subsets: &[Subset<'_>]) -> Vec<i64> {
    let caps = || subsets.iter().map(|subset| subset.max_replicas.as_ref());
    let weight = |cap: &IntOrPercent| {
        if let IntOrPercent::Count(count) = cap { i64::from(*count) } else { cap.percent().unwrap_or(0) }
    };
    if caps().flatten().any(|cap| cap.percent().is_some()) {
        let (uncapped, left) =
            (caps().filter(Option::is_none).count() as i64, 100 - caps().flatten().map(weight).sum::<i64>());
        return caps().map(|cap| cap.map_or(left.max(0), |cap| weight(cap) * uncapped.max(1))).collect();
    }
    let largest = caps().flatten().map(weight).max().unwrap_or(0).max(1);
    caps().map(|cap| cap.map_or(largest, weight)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn first_six(fill: &Fill, caps: &[Option<i64>]) -> Vec<usize> {
        fill.sequence(caps, &|_| true).take(6).collect()
    }

    #[test]
    fn minimums_are_met_before_the_first_subset_fills() {
        assert_eq!(first_six(&Fill { weights: None, minimums: vec![0, 2] }, &[Some(3), None]), [1, 1, 0, 0, 0, 1]);
    }

    #[test]
    fn an_even_fill_keeps_the_shares_at_every_size() {
        let fill = Fill { weights: Some(vec![2, 1]), minimums: vec![0, 0] };
        assert_eq!(first_six(&fill, &[None, None]), [0, 1, 0, 0, 1, 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn the_sequence_is_what_placing_one_pod_at_a_time_gives(
            is_even: bool,
            subsets in prop::collection::vec((0..3i64, 0..3i64, prop::option::of(0..9i64), prop::bool::weighted(0.9)), 1..9),
        ) {
            let weights = is_even.then(|| subsets.iter().map(|subset| subset.0).collect());
            let fill = Fill { weights, minimums: subsets.iter().map(|subset| subset.1).collect() };
            let (caps, is_open): (Vec<_>, _) = (subsets.iter().map(|subset| subset.2).collect(), |at: usize| subsets[at].3);
            let mut counts = vec![0; caps.len()];
            let placed = std::iter::from_fn(|| fill.next(&counts, &caps, &is_open).inspect(|at| counts[*at] += 1));
            prop_assert_eq!(Vec::from_iter(fill.sequence(&caps, &is_open).take(60)), Vec::from_iter(placed.take(60)));
        }
    }
}
