//! The part of a pod that is read for every pod.

use super::{Object, Time};
use crate::Error;
use crate::json::{Inherit, Raw, Shared, Text};
use serde::Deserialize;
use std::sync::Arc;

pub type Pod<'a> = Object<'a, PodSpec<'a>, PodStatus<'a>>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", remote = "Self")]
pub struct PodSpec<'a> {
    #[serde(borrow)]
    pub node_name: Text<'a>,
    /// Containers and their statuses are left as text, since few pods need them read.
    pub containers: Raw<'a>,
    /// Any pod's anti-affinity may keep another pod away, so the scheduler looks at this for all of them.
    pub affinity: Raw<'a>,
    /// The whole spec, which the scheduler reads again for the pods that it needs.
    #[serde(skip)]
    pub text: Raw<'a>,
}

impl<'de: 'a, 'a> Deserialize<'de> for PodSpec<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Fields<'a>(#[serde(borrow, with = "PodSpec")] PodSpec<'a>);
        let crate::json::Spanned(Fields(spec), text) = Deserialize::deserialize(deserializer)?;
        Ok(Self { text: Raw(text), ..spec })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Container<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub image: Text<'a>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus<'a> {
    pub phase: Phase,
    #[serde(borrow)]
    pub conditions: Shared<Conditions<'a>>,
    pub container_statuses: Raw<'a>,
    pub init_container_statuses: Raw<'a>,
}

impl Inherit for PodStatus<'_> {
    fn inherit<'e>(&mut self, earlier: impl Fn(usize) -> Option<&'e Self>)
    where
        Self: 'e,
    {
        self.conditions.inherit(|item| Some(&earlier(item)?.conditions));
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
    #[default]
    #[serde(rename = "")]
    Unset,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Arc<[Condition<'a>]>", bound = "'de: 'a")]
pub struct Conditions<'a> {
    all: Arc<[Condition<'a>]>,
    /// Worked out while the text is at hand, since a drain asks it of each pod again and again.
    is_ready: bool,
}

impl<'a> From<Arc<[Condition<'a>]>> for Conditions<'a> {
    fn from(all: Arc<[Condition<'a>]>) -> Self {
        Self { is_ready: all.iter().find(|condition| condition.kind == "Ready").is_some_and(Condition::is_true), all }
    }
}

impl<'a> Conditions<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &Condition<'a>> {
        self.all.iter()
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Text<'a>,
    pub status: Text<'a>,
    pub reason: Text<'a>,
    /// Left as text, since few rules read it.
    pub last_transition_time: Text<'a>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub image: Text<'a>,
    #[serde(rename = "imageID")]
    pub image_id: Text<'a>,
    #[serde(rename = "containerID")]
    pub container_id: Text<'a>,
    pub restart_count: i32,
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn since(&self) -> Option<Time> {
        Time::parse(&self.last_transition_time)
    }
}

impl<'a> Pod<'a> {
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_active(&self) -> bool {
        !self.is_terminating() && !self.is_finished()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition<'a>> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_ready
    }

    pub fn containers(&self) -> Result<Vec<Container<'a>>, Error> {
        self.spec.containers.read("spec.containers").map_err(|error| self.locate(error))
    }

    pub fn container_statuses(&self) -> Result<Vec<ContainerStatus<'a>>, Error> {
        self.status.container_statuses.read("status.containerStatuses").map_err(|error| self.locate(error))
    }

    pub fn init_container_statuses(&self) -> Result<Vec<ContainerStatus<'a>>, Error> {
        self.status.init_container_statuses.read("status.initContainerStatuses").map_err(|error| self.locate(error))
    }

    /// Like [`Object::title`], for the pods of a typed list, which carry no kind.
    pub fn pod_title(&self) -> String {
        super::title("pod", self.namespace(), self.name())
    }
}
