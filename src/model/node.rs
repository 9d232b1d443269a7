//! The part of a node that says whether pods may stay on it.

use super::{Object, Time};
use crate::json::Text;
use serde::Deserialize;

pub type Node<'a> = Object<'a, NodeSpec<'a>>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec<'a> {
    pub unschedulable: bool,
    #[serde(borrow)]
    pub taints: Vec<Taint<'a>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint<'a> {
    #[serde(borrow)]
    pub key: Text<'a>,
    pub value: Text<'a>,
    pub effect: Text<'a>,
    pub time_added: Option<Time>,
}

impl Taint<'_> {
    /// The key of the taint that the node controller puts on a cordoned node.
    pub const CORDON: &'static str = "node.kubernetes.io/unschedulable";
}
