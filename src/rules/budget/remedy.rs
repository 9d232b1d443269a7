//! The smallest change that gives a slot to a budget that never has one.

use super::Limit;
use crate::model::IntOrPercent;

/// One change that gives the budget a slot.
pub struct Remedy {
    pub message: String,
    pub more_pods: i64,
    /// The limit to put in place of the budget's.
    pub limit: Option<Limit>,
}

impl Remedy {
    pub fn any_of(remedies: &[Self]) -> String {
        remedies.iter().map(|remedy| remedy.message.as_str()).collect::<Vec<_>>().join(", or ")
    }
}

impl Limit {
    /// The edit that lets one of `total` pods go. There is none for a single pod, since that would be an outage.
    pub fn relaxation(&self, total: i64) -> Option<String> {
        self.relaxed(total).map(|(message, _)| message)
    }

    fn relaxed(&self, total: i64) -> Option<(String, Self)> {
        let one_down = Self::MaxUnavailable(IntOrPercent::Count(1));
        (total > 1).then(|| match self {
            Self::MinAvailable(IntOrPercent::Count(_)) => {
                let least = IntOrPercent::Count((total - 1).try_into().unwrap_or(i32::MAX));
                (format!("lower minAvailable to {least}"), Self::MinAvailable(least))
            }
            Self::MinAvailable(_) => ("replace minAvailable with maxUnavailable: 1".into(), one_down),
            Self::MaxUnavailable(_) => ("set maxUnavailable to 1".into(), one_down),
        })
    }

    /// [`Self::remedies`], in words.
    pub fn remedy(&self, total: i64, workload: Option<(String, i64)>) -> String {
        Remedy::any_of(&self.remedies(total, workload))
    }

    /// The smallest changes that let one of `total` pods go and leave its workload with another.
    /// `workload` is what could be scaled up, with its scale.
    pub fn remedies(&self, total: i64, workload: Option<(String, i64)>) -> Vec<Remedy> {
        let enough = match self {
            Self::MinAvailable(IntOrPercent::Count(least)) => Some(i64::from(*least) + 1),
            // Of 100 pods, any percentage that ever spares one does.
            _ => (total + 1..=100).find(|&more| self.desired(more) < more),
        };
        let is_alone = total <= 1 || workload.as_ref().is_some_and(|(_, scale)| *scale <= 1);
        let remedy = |pods: i64, is_relaxed: bool| {
            let growth = (pods > total).then(|| match &workload {
                Some((name, scale)) => format!("scale {name} to {} replicas", scale + pods - total),
                None => format!("run {pods} pods"),
            });
            let (edit, limit) = self.relaxed(pods).filter(|_| is_relaxed).unzip();
            let message = growth.into_iter().chain(edit).collect::<Vec<_>>().join(" and ");
            Remedy { message, more_pods: pods - total, limit }
        };
        let one_more = (total + 1).max(2);
        match enough {
            Some(enough) if is_alone && enough <= one_more => vec![remedy(one_more, false)],
            Some(enough) if is_alone => vec![remedy(enough, false), remedy(one_more, true)],
            None if is_alone => vec![remedy(one_more, true)],
            Some(enough) if enough > total && workload.is_some() => vec![remedy(enough, false), remedy(total, true)],
            _ => vec![remedy(total, true)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy(limit: Limit, replicas: i64) -> String {
        limit.remedy(replicas, Some(("web".into(), replicas)))
    }

    #[test]
    fn a_single_replica_is_always_scaled_up() {
        assert_eq!(remedy(Limit::MinAvailable(IntOrPercent::Count(1)), 1), "scale web to 2 replicas");
        assert_eq!(
            remedy(Limit::MaxUnavailable(IntOrPercent::Count(0)), 1),
            "scale web to 2 replicas and set maxUnavailable to 1"
        );
    }

    #[test]
    fn several_replicas_may_also_lower_the_limit() {
        assert_eq!(
            remedy(Limit::MinAvailable(IntOrPercent::Count(3)), 3),
            "scale web to 4 replicas, or lower minAvailable to 2"
        );
    }
}
