//! Workloads of every kind, their revisions and their autoscalers.

use super::common::{LABEL_SELECTOR, METADATA, REFERENCE, WORKLOAD_SELECTOR};
use super::field::{Field, map, object, plain, presence};
use super::pods::{TEMPLATE, WORKLOAD_TEMPLATE};
use super::readers::{BUDGET, DRAIN, LINT, QUESTIONS, RECONCILE, ROLLOUT, SCHEDULING, SURGE, TARGET};

const PRIORITIES: Field = object(
    "priorityStrategy",
    &[
        object("weightPriority", &[plain("weight"), object("matchSelector", LABEL_SELECTOR)]),
        object("orderPriority", &[plain("orderedKey")]),
    ],
)
.by(ROLLOUT);

const SCATTER: Field = object("scatterStrategy", &[plain("key"), plain("value")]).by(ROLLOUT);

/// A CloneSet has these under `rollingUpdate` in v1beta1, and beside `type` in v1alpha1.
const UPDATE_STRATEGY: &[Field] = &[
    plain("type"),
    plain("podUpdatePolicy").by(ROLLOUT | LINT),
    plain("partition").by(ROLLOUT | LINT),
    plain("maxUnavailable"),
    plain("maxSurge"),
    plain("paused").by(ROLLOUT | LINT),
    PRIORITIES,
    SCATTER,
    object(
        "rollingUpdate",
        &[
            plain("podUpdatePolicy").by(ROLLOUT | LINT),
            plain("partition").by(ROLLOUT | LINT),
            plain("maxUnavailable"),
            plain("maxSurge"),
            plain("paused").by(ROLLOUT | LINT),
            PRIORITIES,
            SCATTER,
        ],
    ),
];

const SCALE_STRATEGY: &[Field] = &[
    plain("podsToDelete"),
    plain("maxUnavailable"),
    plain("disablePVCReuse"),
    plain("enablePVCReuse"),
    plain("excludePreparingDelete"),
];

const HOOK: &[Field] = &[map("labelsHandler"), plain("finalizersHandler"), plain("markPodNotReady")];

const SPEC: &[Field] = &[
    plain("replicas"),
    WORKLOAD_SELECTOR,
    object("template", WORKLOAD_TEMPLATE).compared_by(TARGET),
    object(
        "strategy",
        &[plain("type"), object("rollingUpdate", &[plain("maxUnavailable"), plain("maxSurge")]).by(LINT | SURGE)],
    ),
    object("updateStrategy", UPDATE_STRATEGY).by(ROLLOUT | LINT | BUDGET),
    object("scaleStrategy", SCALE_STRATEGY).by(ROLLOUT),
    object("lifecycle", &[object("preDelete", HOOK), object("inPlaceUpdate", HOOK), object("preNormal", HOOK)])
        .by(ROLLOUT),
    object("volumeClaimTemplates", &[object("metadata", &[plain("name")])]).by(TARGET | ROLLOUT | SCHEDULING),
    plain("minReadySeconds").by(ROLLOUT | DRAIN),
    plain("progressDeadlineSeconds").by(SURGE),
    plain("reserveOrdinals").by(RECONCILE | QUESTIONS),
    plain("podManagementPolicy").by(DRAIN),
    object("ordinals", &[plain("start")]).by(DRAIN),
    plain("parallelism").by(TARGET),
    plain("backoffLimit").by(DRAIN),
    plain("backoffLimitPerIndex").by(DRAIN),
    plain("ttlSecondsAfterFinished").by(DRAIN),
    presence("podFailurePolicy").by(DRAIN),
    object("jobTemplate", &[object("spec", &[object("template", &[object("metadata", &[map("labels")])])])]).by(LINT),
    // Where a HelmRelease or an Application puts its pods.
    plain("targetNamespace").by(LINT),
    object("destination", &[plain("namespace")]).by(LINT),
    object("source", &[presence("chart")]).by(LINT),
];

const STATUS: &[Field] = &[
    WORKLOAD_SELECTOR,
    plain("desiredNumberScheduled"),
    plain("replicas").by(LINT | DRAIN),
    plain("currentRevision").by(ROLLOUT),
    plain("updateRevision").by(RECONCILE | ROLLOUT),
    plain("failed").by(DRAIN),
];

/// One list serves every kind of workload, since a custom one may have any of these fields.
pub(super) const WORKLOAD: &[Field] =
    &[METADATA, object("spec", SPEC).whole_for(TARGET), object("status", STATUS).whole_for(TARGET)];

/// Two revisions' templates are compared, to see whether a pod can be updated in place.
pub(super) const REVISION: &[Field] =
    &[METADATA, object("data", &[object("spec", &[object("template", TEMPLATE).compared_by(ROLLOUT)])]).by(QUESTIONS)];

pub(super) const AUTOSCALER: &[Field] = &[
    METADATA,
    object("spec", &[object("scaleTargetRef", REFERENCE), plain("minReplicas"), plain("maxReplicas")]).by(LINT | DRAIN),
];

pub(super) const SCALED_OBJECT: &[Field] = &[
    METADATA,
    object("spec", &[object("scaleTargetRef", REFERENCE), plain("minReplicaCount"), plain("maxReplicaCount")])
        .by(LINT | DRAIN),
];
