//! What kubectl, Karpenter and the cluster autoscaler each do with a pod on a node that they drain.

use super::options::{DELETE_EMPTY_DIRS, DrainOptions, DrainTool, FORCE, IGNORE_DAEMONSETS};
use super::plan::{BlockReason, Blocker, DrainOutcome};
use crate::context::{Cluster, Lookup};
use crate::json::{Raw, Text};
use crate::model::{Pod, Taint, Toleration, WorkloadKind};
use serde::Deserialize;

pub(super) const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DEFAULT_GRACE_SECONDS: u64 = 30;

/// What a drain does with a pod.
#[derive(Debug, Default)]
pub struct Treatment {
    /// Why it stays on the node, if it does.
    pub stays: Option<&'static str>,
    /// The flags without which kubectl refuses to start, each with what it gives up.
    pub flags: Vec<(&'static str, &'static str)>,
    pub(super) refusal: Option<Refusal>,
    /// It is not evicted, and goes down with its node, so no budget is asked.
    pub(super) goes_with_node: bool,
    pub(super) grace_seconds: u64,
}

/// Why the tool will not evict a pod, whatever its budgets say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refusal {
    Flag(&'static str, &'static str),
    DoNotDisrupt {
        ends: bool,
    },
    NotSafeToEvict,
    Unmanaged,
    /// The cluster autoscaler keeps such a pod while the flag is on, as it is by default.
    AutoscalerDefault {
        what: &'static str,
        flag: &'static str,
    },
    /// The cluster autoscaler keeps a pod of kube-system that no PodDisruptionBudget covers.
    SystemPod,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    termination_grace_period_seconds: Option<i64>,
    #[serde(borrow)]
    volumes: Vec<Volume<'a>>,
    tolerations: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    empty_dir: Option<EmptyDir<'a>>,
    host_path: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EmptyDir<'a> {
    #[serde(borrow)]
    medium: Text<'a>,
}

/// What `kubectl drain` does with the pod.
pub fn treatment(pod: &Pod<'_>, cluster: &Cluster<'_>) -> Lookup<Treatment> {
    Treatment::of(pod, cluster, &DrainOptions::default())
}

impl Treatment {
    pub(super) fn of(pod: &Pod<'_>, cluster: &Cluster<'_>, options: &DrainOptions) -> Lookup<Self> {
        let mut treatment = Self::default();
        if pod.annotation("kubernetes.io/config.mirror").is_some() {
            return Ok(Self { stays: Some("it mirrors a static pod"), ..treatment });
        } else if pod.is_finished() {
            return Ok(treatment);
        }
        let spec: Spec<'_> = pod.spec.text.read("spec").map_err(|error| pod.locate(error))?;
        let grace = spec.termination_grace_period_seconds;
        treatment.grace_seconds = grace.map_or(DEFAULT_GRACE_SECONDS, |seconds| seconds.clamp(0, 1 << 32) as u64);
        if options.keeps_nodes() {
            treatment.by_kubectl(pod, &spec, cluster)?;
            let lacking = treatment.flags.iter().find(|(flag, _)| !options.has(flag));
            treatment.refusal = lacking.map(|(flag, loss)| Refusal::Flag(flag, loss));
            return Ok(treatment);
        }
        treatment.stays = (controller_kind(pod) == Some(WorkloadKind::DaemonSet)).then_some("it goes with its node");
        if options.lost {
            (treatment.goes_with_node, treatment.grace_seconds) = (true, 0);
        } else if options.tool == DrainTool::Karpenter {
            let tolerations: Vec<Toleration> = spec.tolerations.read("spec.tolerations").map_err(|e| pod.locate(e))?;
            let taint = Taint { key: "karpenter.sh/disrupted".into(), effect: "NoSchedule".into(), ..Taint::default() };
            treatment.goes_with_node = tolerations.iter().any(|toleration| toleration.tolerates(&taint));
            treatment.refusal = karpenter_refusal(pod);
        } else if treatment.stays.is_none() && pod.is_active() {
            treatment.refusal = autoscaler_refusal(pod, &spec);
        }
        Ok(treatment)
    }

    fn by_kubectl(&mut self, pod: &Pod<'_>, spec: &Spec<'_>, cluster: &Cluster<'_>) -> Lookup<()> {
        let controller = pod.metadata.controller();
        // kubectl knows only Kubernetes' own DaemonSets. It evicts the pods of Kruise's like any others.
        if let Some(set) = controller.filter(|set| set.kind == "DaemonSet" && set.api_version == "apps/v1") {
            if cluster.owner(pod.namespace(), &set.reference())?.is_some() {
                self.stays = Some("a DaemonSet runs it");
                self.flags.push((IGNORE_DAEMONSETS, "a DaemonSet runs it"));
                return Ok(());
            }
            self.flags.push((FORCE, "kubectl does not find its DaemonSet"));
        }
        let has_empty_dir = spec.volumes.iter().any(|volume| volume.empty_dir.is_some());
        self.flags.extend(has_empty_dir.then_some((DELETE_EMPTY_DIRS, "its emptyDir data is lost")));
        self.flags.extend(controller.is_none().then_some((FORCE, "it has no controller, so it is lost")));
        Ok(())
    }
}

pub fn controller_kind(pod: &Pod<'_>) -> Option<WorkloadKind> {
    pod.metadata.controller().map(|controller| controller.workload_kind())
}

/// The annotation's value is `true`, or how long after its start the pod is protected, such as `30m`.
fn karpenter_refusal(pod: &Pod<'_>) -> Option<Refusal> {
    let value = pod.annotation(DO_NOT_DISRUPT).filter(|_| pod.is_active())?;
    let is_duration = value.starts_with(|c: char| c.is_ascii_digit()) && value.ends_with(['s', 'm', 'h']);
    let ends = is_duration || controller_kind(pod) == Some(WorkloadKind::Job);
    (value == "true" || is_duration).then_some(Refusal::DoNotDisrupt { ends })
}

fn autoscaler_refusal(pod: &Pod<'_>, spec: &Spec<'_>) -> Option<Refusal> {
    let is_local = |volume: &&Volume<'_>| {
        !volume.host_path.is_absent() || volume.empty_dir.as_ref().is_some_and(|dir| dir.medium != "Memory")
    };
    let is_safe =
        |name: &str| pod.annotation(SAFE_VOLUMES).is_some_and(|safe| safe.split(',').any(|safe| safe == name));
    let by_default = |what, flag| Some(Refusal::AutoscalerDefault { what, flag });
    match (pod.annotation(SAFE_TO_EVICT), controller_kind(pod)) {
        (Some("true"), _) => None,
        (Some("false"), _) => Some(Refusal::NotSafeToEvict),
        (_, None) => Some(Refusal::Unmanaged),
        (_, Some(WorkloadKind::Custom | WorkloadKind::CloneSet)) => {
            by_default("a custom controller", "--skip-nodes-with-custom-controller-pods")
        }
        _ if spec.volumes.iter().filter(is_local).any(|volume| !is_safe(&volume.name)) => {
            by_default("local storage", "--skip-nodes-with-local-storage")
        }
        _ => (pod.namespace() == "kube-system").then_some(Refusal::SystemPod),
    }
}

/// The annotations on the pod that ask some tool to leave it alone, each with that tool.
pub(super) fn protections(pod: &Pod<'_>) -> impl Iterator<Item = (DrainTool, &'static str)> {
    let by_karpenter = karpenter_refusal(pod).map(|_| (DrainTool::Karpenter, DO_NOT_DISRUPT));
    let is_unsafe = pod.is_active() && pod.annotation(SAFE_TO_EVICT) == Some("false");
    by_karpenter.into_iter().chain(is_unsafe.then_some((DrainTool::ClusterAutoscaler, SAFE_TO_EVICT)))
}

impl Refusal {
    pub fn blocker(self) -> Blocker {
        let kept = |outcome, what: &str, fix: String| {
            let message = format!("the cluster autoscaler keeps a node with a pod that {what}");
            Blocker { outcome, ..Blocker::new(BlockReason::DoNotDisrupt, message, fix) }
        };
        let annotate = format!("annotate the pods {SAFE_TO_EVICT}: \"true\"");
        match self {
            Self::Flag(flag, loss) => Blocker::new(
                BlockReason::NeedsFlag,
                format!("kubectl refuses to start: {loss}"),
                format!("pass {flag}"),
            ),
            Self::DoNotDisrupt { ends } => {
                let message = format!("Karpenter evicts no pod that is annotated {DO_NOT_DISRUPT}");
                let (outcome, fix) = match ends {
                    true => {
                        (DrainOutcome::Waits, "wait until the pod or its protection ends, or remove the annotation")
                    }
                    false => (DrainOutcome::Never, "remove the annotation from the pods"),
                };
                Blocker { outcome, ..Blocker::new(BlockReason::DoNotDisrupt, message, fix.into()) }
            }
            Self::NotSafeToEvict => kept(DrainOutcome::Never, &format!("has {SAFE_TO_EVICT}: \"false\""), annotate),
            Self::Unmanaged => kept(DrainOutcome::Never, "has no controller", "put the pods under a controller".into()),
            Self::AutoscalerDefault { what, flag } => {
                kept(DrainOutcome::Depends, &format!("has {what}, unless it runs with {flag}=false"), annotate)
            }
            Self::SystemPod => kept(
                DrainOutcome::Depends,
                "is in kube-system with no PodDisruptionBudget, unless its flags say otherwise",
                annotate,
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Origin;
    use crate::testing::{pod, workload};
    use serde_json::{Value, json};

    fn refusal(tool: DrainTool, annotations: Value, volume: Value) -> Option<Refusal> {
        let mut pod = pod("web-0", &workload("ReplicaSet", "web", 1));
        (pod["metadata"]["annotations"], pod["spec"]["volumes"]) = (annotations, json!([volume]));
        let (text, options) = (pod.to_string(), DrainOptions { tool, ..DrainOptions::default() });
        Treatment::of(&Pod::parse(&text, Origin::default()).unwrap(), &Cluster::default(), &options).unwrap().refusal
    }

    #[test]
    fn karpenter_ignores_a_value_that_is_neither_true_nor_a_duration() {
        let with = |value: &str| refusal(DrainTool::Karpenter, json!({DO_NOT_DISRUPT: value}), json!({}));
        assert_eq!(with("true"), Some(Refusal::DoNotDisrupt { ends: false }));
        assert_eq!(with("1h30m"), Some(Refusal::DoNotDisrupt { ends: true }));
        assert_eq!(with("false"), None);
    }

    #[test]
    fn the_cluster_autoscaler_keeps_storage_on_disk_unless_told_otherwise() {
        let with = |annotations, volume| refusal(DrainTool::ClusterAutoscaler, annotations, volume);
        assert!(with(json!({}), json!({"hostPath": {"path": "/data"}})).is_some());
        assert!(with(json!({}), json!({"emptyDir": {"medium": "Memory"}})).is_none());
        assert!(with(json!({SAFE_TO_EVICT: "true"}), json!({"emptyDir": {}})).is_none());
    }
}
