//! The operation's input and answer, and what each action does.

use super::overview::Overview;
use super::placement::NodeVerdicts;
use super::world::{Event, Snapshot, World};
use crate::context::{Cluster, Lookup, both};
use crate::model::{Owner, Pod, Reference, SECOND, Settings};
use crate::rules::rollout::Batch;
use crate::{Error, quoted};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SimulateInput<'a> {
    pub action: Action,
    #[serde(borrow, default)]
    pub context: Cluster<'a>,
    #[serde(default)]
    pub settings: Settings,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub r#type: ActionType,
    #[serde(default)]
    pub namespace: String,
    /// A pod's or a node's.
    #[serde(default)]
    pub name: String,
    /// Several nodes, in place of `name`.
    pub nodes: Option<Vec<String>>,
    /// For `drainNodes`: try only these, each as `namespace/name`.
    pub pods: Option<Vec<String>>,
    /// For `patch`: a workload, a budget or an autoscaler.
    pub object: Option<Reference>,
    /// For `patch`: a JSON merge patch.
    pub patch: Option<Value>,
    /// For `scale`, `rollout` and `wait`.
    pub workload: Option<Reference>,
    /// For `scale`.
    pub replicas: Option<u32>,
    /// For `tick`.
    pub seconds: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum ActionType {
    /// Brings the statuses up to date, and nothing else.
    Look,
    /// Like `look`, and says which rule the pod fails on each node.
    Explain,
    /// The controllers catch up with the specs, as they do after `kubectl apply`.
    Apply,
    Patch,
    Evict,
    Delete,
    /// Gives the pod's first container another image.
    Update,
    /// The pod stops being ready.
    Fail,
    /// Cordons the node, and tries each of its pods once.
    Drain,
    /// Like `drain`, for several nodes or some of their pods. All are tried before any is replaced.
    DrainNodes,
    Uncordon,
    /// The nodes and their pods vanish at once.
    Lose,
    /// Adds a copy of each of the nodes.
    AddNodes,
    Scale,
    /// One pass of a CloneSet's controller.
    Rollout,
    Tick,
    /// Controllers make the pods that they lack, and every scheduled pod turns ready.
    Ready,
    /// Like `ready`, but only for pods that are starting; those that run and are not ready stay so.
    Start,
    /// Time passes until nothing more happens by itself. The controller of `workload` makes no pass meanwhile.
    Wait,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Simulation {
    /// What happened, in order.
    pub events: Vec<Event>,
    /// For `rollout`: the pass that the controller made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
    /// For `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeVerdicts>,
    pub overview: Overview,
    pub context: Snapshot,
}

pub fn simulate(input: SimulateInput<'_>) -> Lookup<Simulation> {
    let SimulateInput { action, context, settings } = input;
    let lists = both(both(context.pods(None), context.nodes()), both(context.budgets(None), context.spreads(None)));
    let (now, _) = both(context.now(), both(lists, context.workloads(None)))?;
    let texts = elsa::FrozenVec::new();
    let mut world = World::new(context, now, &settings, &texts);
    world.reconcile(None)?;
    let (mut batch, mut nodes) = (None, None);
    match action.r#type {
        ActionType::Rollout => batch = Some(world.roll(&action.workload(&world)?, true)?),
        ActionType::Explain => nodes = Some(world.explain(&action.pod(&world)?)?),
        _ => act(&mut world, &action)?,
    }
    let statuses = world.come_to_rest()?;
    let (context, overview) = (world.snapshot()?, Overview::of(&world.cluster, &statuses, &settings)?);
    Ok(Simulation { events: world.events, batch, nodes, overview, context })
}

fn required<T>(value: Option<T>, field: &str) -> Result<T, Error> {
    value.ok_or_else(|| Error::at(format!("action.{field}"), "this action requires it"))
}

impl Action {
    fn pod<'a>(&self, world: &World<'a>) -> Result<Pod<'a>, Error> {
        let unknown = || Error::at("action.name", format!("there is no pod {}", quoted(&self.name)));
        world.pod(&self.namespace, &self.name).ok_or_else(unknown)
    }

    fn workload<'a>(&self, world: &World<'a>) -> Lookup<Owner<'a>> {
        let reference = required(self.workload.as_ref(), "workload")?;
        let owner = world.cluster.owner(&self.namespace, reference)?.cloned();
        Ok(owner.ok_or_else(|| Error::at("action.workload", format!("there is no {reference}")))?)
    }

    /// The names of its nodes, and the pods on those.
    fn nodes<'a>(&self, world: &World<'a>) -> Lookup<(&[String], Vec<Pod<'a>>)> {
        let (names, path) = match &self.nodes {
            Some(names) => (names.as_slice(), "action.nodes"),
            None => (std::slice::from_ref(&self.name), "action.name"),
        };
        Ok((names, world.pods_on(names, path)?))
    }
}

fn act(world: &mut World<'_>, action: &Action) -> Lookup<()> {
    match action.r#type {
        ActionType::Look | ActionType::Explain | ActionType::Rollout => Ok(()),
        ActionType::Apply => world.apply(),
        ActionType::Evict => world.remove_and_replace(&action.pod(world)?, true),
        ActionType::Delete => world.remove_and_replace(&action.pod(world)?, false),
        ActionType::Update => world.update(&action.pod(world)?),
        ActionType::Fail => world.fail(&action.pod(world)?),
        ActionType::Scale => world.scale(&action.workload(world)?, required(action.replicas, "replicas")?.into()),
        ActionType::Patch => {
            let object = required(action.object.as_ref(), "object")?;
            world.patch(&action.namespace, object, required(action.patch.as_ref(), "patch")?)
        }
        ActionType::Ready | ActionType::Start => world.settle(action.r#type == ActionType::Ready),
        ActionType::Wait => world.wait(action.workload.as_ref().map(|_| action.workload(world)).transpose()?.as_ref()),
        ActionType::Tick => {
            world.set_clock(world.now.plus(i64::from(required(action.seconds, "seconds")?) * SECOND));
            world.note(format!("it is now {}", world.now));
            Ok(())
        }
        ActionType::Uncordon => action.nodes(world)?.0.iter().try_for_each(|name| world.cordon(name, false)),
        ActionType::Drain | ActionType::DrainNodes => {
            let (nodes, mut pods) = action.nodes(world)?;
            if let Some(chosen) = &action.pods {
                let named =
                    |name: &String| name.split_once('/').and_then(|(namespace, name)| world.pod(namespace, name));
                pods = chosen
                    .iter()
                    .filter_map(named)
                    .filter(|pod| nodes.iter().any(|n| pod.spec.node_name == n.as_str()))
                    .collect();
            }
            nodes.iter().try_for_each(|name| world.cordon(name, true))?;
            let at_once = if action.r#type == ActionType::Drain { 1 } else { pods.len().max(1) };
            pods.chunks(at_once).try_for_each(|pods| world.evict_together(pods))
        }
        ActionType::Lose => action.nodes(world).and_then(|(nodes, pods)| world.lose(nodes, &pods)),
        ActionType::AddNodes => action.nodes(world).and_then(|(nodes, pods)| world.add_spares(nodes, &pods)),
    }
}
