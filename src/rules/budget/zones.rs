//! A budget whose disruptions may go on in only one zone, which here is any value of a node label.

use crate::context::Listing;
use crate::model::{Node, Pod};

#[derive(Debug, Clone)]
pub struct Zones<'p> {
    key: String,
    nodes: &'p Listing<Node<'p>>,
    /// The pods that were charged since the count, each with its zone.
    pub(super) charged: Vec<(String, Option<&'p str>)>,
}

impl<'p> Zones<'p> {
    pub(super) fn new(key: &str, nodes: &'p Listing<Node<'p>>) -> Self {
        Self { key: key.into(), nodes, charged: Vec::new() }
    }

    pub fn of_node(&self, name: &str) -> Option<&'p str> {
        self.nodes.named("", name).first()?.label(&self.key)
    }

    pub fn of(&self, pod: &Pod<'_>) -> Option<&'p str> {
        self.of_node(&pod.spec.node_name)
    }

    pub fn describe(&self, zone: Option<&str>) -> String {
        zone.map_or_else(|| format!("no known {}", self.key), |zone| format!("{}={zone}", self.key))
    }

    /// Why `pod` must wait, if it must. A pod that is `down` in no known zone, or is `lost`, could be in any.
    pub(super) fn obstacle<'d>(
        &self,
        pod: &Pod<'_>,
        down: impl Iterator<Item = &'d Pod<'d>>,
        lost: i64,
    ) -> Option<String> {
        let own = self.of(pod);
        let is_elsewhere = |name: &str, zone: Option<&str>| name != pod.name() && (zone != own || own.is_none());
        let mut down = down.map(|other| (other.name(), self.of(other)));
        let mut charged = self.charged.iter().map(|(name, zone)| (name.as_str(), *zone));
        let cause = match down.find(|(name, zone)| is_elsewhere(name, *zone)) {
            Some((name, zone)) => format!("{name} is down in {}", self.describe(zone)),
            None => match charged.find(|(name, zone)| is_elsewhere(name, *zone)) {
                Some((name, zone)) => format!("{name} is going in {}", self.describe(zone)),
                None if lost > 0 => {
                    format!("{} could be in any", crate::model::counted(lost, "missing or unscheduled pod"))
                }
                None => return None,
            },
        };
        Some(format!(
            "allows disruptions in one {} at a time: this pod is in {}, and {cause}",
            self.key,
            own.unwrap_or("none")
        ))
    }
}
