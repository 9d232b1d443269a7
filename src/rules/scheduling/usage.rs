//! What a pod takes up on a node: resources, host ports and volume attachments.

use super::spec::{Container, Spec, read};
use crate::json::{Raw, Text};
use crate::model::{Node, Pod, quantity};
use crate::{Error, quoted};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::rc::Rc;

/// A resource's name, as a number that is quick to compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Resource(usize);

impl Resource {
    pub const CPU: Self = Self(0);
    pub const MEMORY: Self = Self(1);
    pub const PODS: Self = Self(2);
}

/// Amounts of resources, in thousandths of their units.
#[derive(Debug, Clone, Default)]
pub(super) struct Quantities(Vec<(Resource, i64)>);

const UNIT: i64 = 1000;
/// Far above any real amount, and low enough that sums over a node's pods can be undone exactly.
const LARGEST: i64 = i64::MAX >> 4;

impl Quantities {
    fn find(&self, resource: Resource) -> Option<i64> {
        self.0.iter().find(|(known, _)| *known == resource).map(|(_, amount)| *amount)
    }

    pub fn get(&self, resource: Resource) -> i64 {
        self.find(resource).unwrap_or(0)
    }

    fn merge(&mut self, other: &Self, combine: &dyn Fn(i64, i64) -> i64) {
        for &(resource, amount) in &other.0 {
            match self.0.iter_mut().find(|(known, _)| *known == resource) {
                Some((_, own)) => *own = combine(*own, amount),
                None => self.0.push((resource, combine(0, amount))),
            }
        }
    }

    /// Adds `other`, or with a `sign` of -1 subtracts it.
    pub fn add(&mut self, other: &Self, sign: i64) {
        self.merge(other, &|own, amount| own.saturating_add(amount.saturating_mul(sign)));
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, &i64::max);
    }

    fn fill_in(&mut self, defaults: &Self) {
        let missing: Vec<_> = defaults.0.iter().filter(|(resource, _)| self.find(*resource).is_none()).collect();
        self.0.extend(missing);
    }

    /// A request of zero fits even where the resource is overcommitted.
    pub fn fits_in(&self, free: &Self) -> bool {
        self.0.iter().all(|&(resource, amount)| amount == 0 || amount <= free.get(resource))
    }

    pub fn is_more_than_a_pod(&self) -> bool {
        self.0.iter().any(|&(resource, amount)| resource != Resource::PODS && amount > 0)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Port<'a> {
    container_port: i32,
    host_port: i32,
    #[serde(borrow, rename = "hostIP")]
    host_ip: Text<'a>,
    protocol: Text<'a>,
}

impl Port<'_> {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let is_any_address = |port: &Self| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
        let is_tcp = |port: &Self| matches!(port.protocol.as_str(), "" | "TCP");
        self.host_port == other.host_port
            && (self.protocol == other.protocol || (is_tcp(self) && is_tcp(other)))
            && (self.host_ip == other.host_ip || is_any_address(self) || is_any_address(other))
    }
}

#[derive(Debug, Default)]
pub(super) struct Usage<'a> {
    /// With one of the resource `pods`.
    pub requests: Quantities,
    pub ports: Vec<Port<'a>>,
    pub volumes: i64,
    pub priority: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Map<String, Value>,
    limits: Map<String, Value>,
}

/// What the kubelet has given a container, which differs from its spec during a resize.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    resources: Raw<'a>,
    allocated_resources: Raw<'a>,
}

/// The texts and numbers that a pod's usage follows from.
type Key<'a> = (Vec<&'a str>, [i64; 4]);

/// Reads usages, each distinct one once.
#[derive(Default)]
pub(super) struct UsageReader<'a> {
    extended: FxHashMap<String, Resource>,
    known: FxHashMap<Key<'a>, Rc<Usage<'a>>>,
    lowest_priority: Option<i32>,
}

impl<'a> UsageReader<'a> {
    /// `None` if the node does not say.
    pub fn allocatable(&mut self, node: &Node<'_>) -> Result<Option<Quantities>, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            allocatable: Map<String, Value>,
        }
        let read = node.status.read("status").and_then(|Status { allocatable }| {
            (!allocatable.is_empty()).then(|| self.quantities(&allocatable, "status.allocatable")).transpose()
        });
        read.map_err(|error| node.locate(error))
    }

    /// Whether any pod that has been read has a lower priority.
    pub fn has_priority_below(&self, priority: i32) -> bool {
        self.lowest_priority.is_some_and(|lowest| lowest < priority)
    }

    /// What the pod takes up where it runs now.
    pub fn of_placed(&mut self, pod: &Pod<'a>, spec: &Spec<'a>) -> Result<Rc<Usage<'a>>, Error> {
        let mut statuses: Vec<_> = read(pod, pod.status.container_statuses, "status.containerStatuses")?;
        statuses.extend(read::<Vec<_>>(pod, pod.status.init_container_statuses, "status.initContainerStatuses")?);
        self.of(pod, spec, &statuses)
    }

    /// What the pod asks of a node.
    pub fn of_new(&mut self, pod: &Pod<'a>, spec: &Spec<'a>) -> Result<Rc<Usage<'a>>, Error> {
        self.of(pod, spec, &[])
    }

    fn of(&mut self, pod: &Pod<'a>, spec: &Spec<'a>, statuses: &[ContainerStatus<'a>]) -> Result<Rc<Usage<'a>>, Error> {
        let status_of = |container: &Container<'_>| {
            statuses.iter().find(|status| status.name == container.name && !status.resources.is_absent())
        };
        let is_infeasible = pod.condition("PodResizePending").is_some_and(|condition| condition.reason == "Infeasible");
        let volumes = spec.volumes.iter().filter(|volume| volume.is_persistent()).count() as i64;
        let mut texts = Vec::with_capacity(2 + 5 * (spec.containers.len() + spec.init_containers.len()));
        texts.extend([spec.resources.0, spec.overhead.0]);
        for (index, container) in spec.containers.iter().chain(&spec.init_containers).enumerate() {
            let role = if index < spec.containers.len() || container.is_sidecar() { "lasts" } else { "ends" };
            texts.extend([role, container.resources.0, container.ports.0]);
            texts.extend(status_of(container).map_or(["", ""], |s| [s.resources.0, s.allocated_resources.0]));
        }
        let flags = i64::from(spec.host_network) + 2 * i64::from(is_infeasible);
        let key = (texts, [spec.containers.len() as i64, volumes, spec.priority.into(), flags]);
        if let Some(usage) = self.known.get(&key) {
            return Ok(usage.clone());
        }

        let mut usage = Usage { volumes, priority: spec.priority, ..Usage::default() };
        let (mut sidecars, mut at_startup) = (Quantities::default(), Quantities::default());
        for (field, containers) in [("initContainers", &spec.init_containers), ("containers", &spec.containers)] {
            for (index, container) in containers.iter().enumerate() {
                let path = format!("spec.{field}[{index}]");
                let lasts = field == "containers" || container.is_sidecar();
                let status = status_of(container).filter(|_| lasts);
                let mut requests =
                    self.of_container(container, &path, status, is_infeasible).map_err(|error| pod.locate(error))?;
                if !lasts {
                    // It runs beside the sidecars that were started before it.
                    requests.add(&sidecars, 1);
                    at_startup.raise_to(&requests);
                    continue;
                }
                sidecars.add(&requests, 1);
                usage.requests.add(&requests, 1);
                for mut port in read::<Vec<Port<'a>>>(pod, container.ports, &format!("{path}.ports"))? {
                    if spec.host_network && port.host_port == 0 {
                        port.host_port = port.container_port;
                    }
                    usage.ports.extend((port.host_port > 0).then_some(port));
                }
            }
        }
        usage.requests.raise_to(&at_startup);
        self.add_pod_level(&mut usage.requests, spec).map_err(|error| pod.locate(error))?;
        self.lowest_priority = Some(self.lowest_priority.unwrap_or(i32::MAX).min(spec.priority));
        Ok(self.known.entry(key).or_insert(Rc::new(usage)).clone())
    }

    fn of_container(
        &mut self,
        container: &Container<'_>,
        path: &str,
        status: Option<&ContainerStatus<'_>>,
        is_resize_infeasible: bool,
    ) -> Result<Quantities, Error> {
        let (mut requests, limits) = self.resources(container.resources, &format!("{path}.resources"))?;
        // The API server does this when it stores a pod, but a workload's template has not been through it.
        requests.fill_in(&limits);
        if let Some(status) = status {
            if is_resize_infeasible {
                requests = Quantities::default();
            }
            requests.raise_to(&self.resources(status.resources, "status.containerStatuses")?.0);
            let allocated = status.allocated_resources.read("status.containerStatuses")?;
            requests.raise_to(&self.quantities(&allocated, "status.containerStatuses")?);
        }
        Ok(requests)
    }

    /// Requests of the whole pod replace its containers', and the runtime's overhead comes on top.
    fn add_pod_level(&mut self, total: &mut Quantities, spec: &Spec<'_>) -> Result<(), Error> {
        let (requests, limits) = self.resources(spec.resources, "spec.resources")?;
        total.merge(&requests, &|_, amount| amount);
        total.fill_in(&limits);
        total.add(&self.quantities(&spec.overhead.read("spec.overhead")?, "spec.overhead")?, 1);
        total.raise_to(&Quantities(vec![(Resource::PODS, UNIT)]));
        // All but CPU are counted in whole units, rounded up.
        for (_, amount) in total.0.iter_mut().filter(|(resource, _)| *resource != Resource::CPU) {
            *amount = amount.saturating_add(UNIT - 1) / UNIT * UNIT;
        }
        Ok(())
    }

    fn resources(&mut self, text: Raw<'_>, path: &str) -> Result<(Quantities, Quantities), Error> {
        let Resources { requests, limits } = text.read(path)?;
        let both = self.quantities(&requests, "requests").and_then(|r| Ok((r, self.quantities(&limits, "limits")?)));
        both.map_err(|error| error.under(path))
    }

    fn quantities(&mut self, amounts: &Map<String, Value>, path: &str) -> Result<Quantities, Error> {
        let mut quantities = Vec::with_capacity(amounts.len());
        for (name, amount) in amounts {
            let nanos = quantity::nanos(amount).and_then(|nanos| u128::try_from(nanos).ok()).ok_or_else(|| {
                let text = amount.as_str().map_or_else(|| amount.to_string(), Into::into);
                Error::at(name, format!("{} is not a quantity of zero or more", quoted(&text))).under(path)
            })?;
            let next = Resource(self.extended.len() + 3);
            let resource = match name.as_str() {
                "cpu" => Resource::CPU,
                "memory" => Resource::MEMORY,
                "pods" => Resource::PODS,
                _ => *self.extended.entry(name.clone()).or_insert(next),
            };
            quantities.push((resource, nanos.div_ceil(1_000_000).min(LARGEST as u128) as i64));
        }
        Ok(Quantities(quantities))
    }
}

/// What the pods of a node leave free.
#[derive(Debug, Default)]
pub(super) struct Load<'a> {
    /// `None` if the node does not say; it is then taken to have room.
    pub allocatable: Option<Quantities>,
    pub free: Quantities,
    pub ports: Vec<Port<'a>>,
    pub volumes: i64,
}

impl<'a> Load<'a> {
    pub fn empty(allocatable: Option<Quantities>) -> Self {
        Self { free: allocatable.clone().unwrap_or_default(), allocatable, ..Self::default() }
    }

    /// Adds a pod, or with a `sign` of -1 takes it away.
    pub fn add(&mut self, usage: &Usage<'a>, sign: i64) {
        self.free.add(&usage.requests, -sign);
        self.volumes += sign * usage.volumes;
        for port in &usage.ports {
            if sign > 0 {
                self.ports.push(port.clone());
            } else if let Some(position) = self.ports.iter().position(|used| used == port) {
                self.ports.swap_remove(position);
            }
        }
    }
}
