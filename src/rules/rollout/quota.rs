//! The arithmetic of one pass: how many pods may be created, deleted and updated.

use super::CloneSet;
use super::replica::Replica;

#[derive(Debug)]
pub(super) struct Quota {
    /// How many pods are missing, surge included. It is negative if there are too many.
    pub shortfall: i64,
    /// How many of the pods that are created take the current revision.
    pub shortfall_of_old: i64,
    pub excess: i64,
    pub excess_of_old: i64,
    /// Pods that are out of service, apart from those specified for deletion.
    pub unavailable: i64,
    /// How many pods may be out of service at once: `maxUnavailable`, plus any pods beyond `replicas`.
    pub allowance: i64,
    pub ready_deletions: i64,
    pub updates: i64,
}

impl Quota {
    pub fn of(set: &CloneSet<'_>, replicas: &[Replica<'_>], update_hash: &str) -> Self {
        #[derive(Default)]
        struct Tally {
            staying: i64,
            leaving: i64,
            specified: i64,
        }
        let (mut old, mut new, mut unavailable, mut unready_specified) = (Tally::default(), Tally::default(), 0, 0);
        for replica in replicas {
            let tally = if replica.revision == update_hash { &mut new } else { &mut old };
            let is_specified = replica.is_specified() && !replica.is_preparing_delete();
            *(if replica.is_preparing_delete() { &mut tally.leaving } else { &mut tally.staying }) += 1;
            tally.specified += i64::from(is_specified);
            unavailable += i64::from(!is_specified && !replica.is_available());
            unready_specified += i64::from(is_specified && !replica.is_ready());
        }
        // Raising the partition rolls nothing back, so neither count goes below 0.
        let updates = (old.staying - set.partition).min(set.replicas - set.partition - new.staying).max(0);

        // Surge makes up for specified pods that the limit cannot spare, or else runs ahead of the update.
        let specified = old.specified + new.specified;
        let to_replace = (unavailable + specified - set.max_unavailable).clamp(0, specified);
        let surge = to_replace.max(updates).min(set.max_surge);
        let surge_of_old = if to_replace >= updates { (to_replace - new.specified).clamp(0, surge) } else { 0 };

        let counted = |tally: &Tally| tally.staying + if set.excludes_preparing_delete { 0 } else { tally.leaving };
        let shortfall = set.replicas + surge - counted(&old) - counted(&new);
        let shortfall_of_old = set.partition + surge_of_old - counted(&old);
        let allowance = set.max_unavailable + replicas.len() as i64 - set.replicas;
        Self {
            shortfall: shortfall.max(0),
            shortfall_of_old: shortfall_of_old.max(0),
            excess: (-shortfall - specified).max(0),
            excess_of_old: (-shortfall_of_old - old.specified).max(0),
            unavailable,
            allowance,
            ready_deletions: (allowance - unavailable - unready_specified).max(0),
            updates,
        }
    }
}
