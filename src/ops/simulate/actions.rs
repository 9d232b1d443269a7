//! The operation's input and answer, and what each action does.

use super::overview::Overview;
use super::world::{Event, Snapshot, World};
use crate::context::{Cluster, Lookup, both};
use crate::model::{Reference, SECOND, Settings};
use crate::ops::drain::{DrainOptions, treatment};
use crate::{Error, quoted};
use serde::{Deserialize, Serialize};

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
    /// For `scale` and `rollout`.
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
    Evict,
    Delete,
    /// Gives the pod's first container another image.
    Update,
    /// The pod stops being ready.
    Fail,
    /// Cordons the node, and tries each of its pods once.
    Drain,
    Uncordon,
    Scale,
    /// One pass of a CloneSet's controller.
    Rollout,
    Tick,
    /// Controllers make the pods that they lack, and every scheduled pod turns ready.
    Ready,
    /// Like `ready`, but only for pods that are starting; those that run and are not ready stay so.
    Start,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Simulation {
    pub context: Snapshot,
    /// What happened, in order.
    pub events: Vec<Event>,
    pub overview: Overview,
}

pub fn simulate(input: SimulateInput<'_>) -> Lookup<Simulation> {
    let SimulateInput { action, context, settings } = input;
    let lists = both(both(context.pods(None), context.nodes()), both(context.budgets(None), context.spreads(None)));
    let (now, _) = both(context.now(), both(lists, context.workloads(None)))?;
    let texts = elsa::FrozenVec::new();
    let mut world = World { cluster: context, now, settings: &settings, texts: &texts, events: Vec::new(), serial: 0 };
    world.reconcile()?;
    act(&mut world, &action)?;
    let statuses = world.reconcile()?;
    Ok(Simulation {
        context: world.snapshot()?,
        overview: Overview::of(&world.cluster, &statuses, &settings)?,
        events: world.events,
    })
}

fn act(world: &mut World<'_>, action: &Action) -> Lookup<()> {
    let Action { namespace, name, .. } = action;
    let unknown = |what: &str| Error::at("action.name", format!("there is no {what} {}", quoted(name)));
    let required = |field: &str| Error::at(format!("action.{field}"), "this action requires it");
    let pod = || world.pod(namespace, name).ok_or_else(|| unknown("pod"));
    let workload = || {
        let owner = world.cluster.owner(namespace, action.workload.as_ref().ok_or_else(|| required("workload"))?)?;
        Lookup::Ok(owner.cloned().ok_or_else(|| Error::at("action.workload", "there is no such workload"))?)
    };
    match action.r#type {
        ActionType::Look => Ok(()),
        ActionType::Evict => world.remove_and_replace(&pod()?, true),
        ActionType::Delete => world.remove_and_replace(&pod()?, false),
        ActionType::Update => world.update(&pod()?),
        ActionType::Fail => world.fail(&pod()?),
        ActionType::Scale => world.scale(&workload()?, action.replicas.ok_or_else(|| required("replicas"))?),
        ActionType::Rollout => world.roll(&workload()?, true),
        ActionType::Ready | ActionType::Start => world.settle(action.r#type == ActionType::Ready),
        ActionType::Tick => {
            world.now = world.now.plus(i64::from(action.seconds.ok_or_else(|| required("seconds"))?) * SECOND);
            world.cluster.now = Some(world.now);
            world.note(format!("it is now {}", world.now));
            Ok(())
        }
        ActionType::Uncordon => world.cordon(name, false)?.then_some(()).ok_or_else(|| unknown("node").into()),
        ActionType::Drain => {
            let on_node: Vec<_> =
                world.cluster.pods(None)?.iter().filter(|pod| pod.spec.node_name == name.as_str()).cloned().collect();
            if !world.cordon(name, true)? && on_node.is_empty() {
                return Err(unknown("node").into());
            }
            for pod in on_node {
                let treatment = treatment(&pod, &world.cluster)?;
                match (treatment.stays, treatment.flags.iter().find(|(flag, _)| !DrainOptions::default().has(flag))) {
                    (Some(why), _) => world.note(format!("{} stays: {why}", pod.pod_title())),
                    (_, Some((flag, why))) => world.note(format!("{} stays without {flag}: {why}", pod.pod_title())),
                    _ => world.remove_and_replace(&pod, true)?,
                }
            }
            Ok(())
        }
    }
}
