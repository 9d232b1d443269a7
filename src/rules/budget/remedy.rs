//! The smallest change that gives a slot to a budget that never has one.

use super::Limit;
use crate::model::IntOrPercent;

impl Limit {
    /// The edit that lets one of `total` pods go. There is none for a single pod, since that would be an outage.
    pub fn relaxation(&self, total: i64) -> Option<String> {
        (total > 1).then(|| match self {
            Self::MinAvailable(IntOrPercent::Count(_)) => format!("lower minAvailable to {}", total - 1),
            Self::MinAvailable(_) => "replace minAvailable with maxUnavailable: 1".into(),
            Self::MaxUnavailable(_) => "set maxUnavailable to 1".into(),
        })
    }

    /// The smallest changes that let one of `total` pods go and leave its workload with another.
    /// `workload` is what could be scaled up, with its scale.
    pub fn remedy(&self, total: i64, workload: Option<(String, i64)>) -> String {
        let enough = match self {
            Self::MinAvailable(IntOrPercent::Count(least)) => Some(i64::from(*least) + 1),
            // Of 100 pods, any percentage that ever spares one does.
            _ => (total + 1..=100).find(|&more| self.desired(more) < more),
        };
        let is_alone = total <= 1 || workload.as_ref().is_some_and(|(_, scale)| *scale <= 1);
        let grow = |pods: i64| match &workload {
            Some((name, scale)) => format!("scale {name} to {} replicas", scale + pods - total),
            None => format!("run {pods} pods"),
        };
        let edit = |pods: i64| self.relaxation(pods).unwrap_or_default();
        let one_more = (total + 1).max(2);
        match enough {
            Some(enough) if is_alone && enough <= one_more => grow(one_more),
            Some(enough) if is_alone => format!("{}, or {} and {}", grow(enough), grow(one_more), edit(one_more)),
            None if is_alone => format!("{} and {}", grow(one_more), edit(one_more)),
            Some(enough) if workload.is_some() => format!("{}, or {}", grow(enough), edit(total)),
            _ => edit(total),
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
