//! What both sets of metrics are built with.

use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};

pub(super) type Labelled<M, const N: usize> = Family<[(&'static str, String); N], M>;

pub(super) fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
