//! The choices that a real drain leaves to chance, made from a seed so that a plan is the same on every host.

/// What a replay must time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    /// An allowed eviction takes effect.
    Terminate,
    /// The pod has stopped and is deleted.
    Delete,
    /// Its replacement is created and goes to the scheduler.
    Create,
    /// The replacement turns ready.
    Ready,
    /// The scheduler tries the pending pods again.
    Reschedule,
    /// The refused evictions are tried again.
    Retry,
}

/// How a replay treats a replacement whose fate the input cannot show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outlook {
    /// It goes by the rules that we know.
    Plain,
    /// It finds a node if anything might give it one.
    Best,
    /// It finds none if anything might deny it one.
    Worst,
}

/// How a node is chosen among those that accept a pod. The scheduler's scores are near the first, but its
/// configuration and a pod's preferences can give any of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    Emptiest,
    Any,
    Fullest,
}

pub(super) struct Variation {
    seed: u64,
    draws: u64,
    pub outlook: Outlook,
    pub preference: Preference,
    /// kubectl cordons all the nodes and then empties one after another. Other tools empty them at once.
    pub is_node_by_node: bool,
}

/// SplitMix64's finishing step.
fn mix(a: u64, b: u64) -> u64 {
    let mut x = a.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(b.wrapping_mul(0xd1b5_4a32_d192_ed03));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Variation {
    /// Seed 0 is the drain that the plan shows: each wave settles before the next begins.
    pub fn new(seed: u64) -> Self {
        let outlook = match seed % 3 {
            0 => Outlook::Plain,
            1 => Outlook::Worst,
            _ => Outlook::Best,
        };
        let preference = match seed % 4 {
            0 => Preference::Emptiest,
            2 => Preference::Fullest,
            _ => Preference::Any,
        };
        Self { seed, draws: 0, outlook, preference, is_node_by_node: seed % 5 == 3 }
    }

    pub fn is_orderly(&self) -> bool {
        self.seed == 0
    }

    /// A number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.draws += 1;
        (mix(self.seed, self.draws) % (bound as u64).max(1)) as usize
    }

    /// How long a step takes, in no unit. Within one replay, some steps and some workloads are slow throughout.
    pub fn delay(&mut self, step: Step, workload: usize) -> u64 {
        if self.is_orderly() {
            return match step {
                Step::Terminate | Step::Delete => 1,
                Step::Create | Step::Ready => 2,
                Step::Reschedule => 1 << 20,
                Step::Retry => 1 << 40,
            };
        }
        let slowness = |subject: u64| 1 << (3 * (mix(!self.seed, subject) % 3));
        let scale: u64 = slowness(step as u64) * slowness(8 + workload as u64);
        scale * (1 + self.below(16) as u64)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        if !self.is_orderly() {
            (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fewest_replays_cover_every_outlook() {
        let outlooks = [0, 1, 2].map(|seed| Variation::new(seed).outlook);
        assert_eq!(outlooks, [Outlook::Plain, Outlook::Worst, Outlook::Best]);
    }

    #[test]
    fn a_replacement_may_come_before_or_after_the_old_pod_is_gone() {
        let is_created_first = |seed| {
            let mut variation = Variation::new(seed);
            variation.delay(Step::Create, 1) < variation.delay(Step::Delete, 1)
        };
        assert!(!is_created_first(0));
        assert!((30..70).contains(&(1..=100).filter(|seed| is_created_first(*seed)).count()));
    }
}
