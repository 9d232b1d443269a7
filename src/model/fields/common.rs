//! The parts that many kinds share: metadata, selectors and node terms.

use super::field::{Field, Shape, field, map, object, plain, presence};
use super::readers::{ALL, DRAIN, LINT, QUESTIONS, ROLLOUT, SCHEDULING, WEBHOOK};

const UPDATE_STATE: &[Field] = &[
    object("lastContainerStatuses", &[object("*", &[plain("imageID")])]),
    plain("updateEnvFromMetadata"),
    object("nextContainerImages", &[presence("*")]),
    object("nextContainerRefMetadata", &[presence("*")]),
    object("nextContainerResources", &[presence("*")]),
];

/// The annotations that have a meaning, on whichever kind they stand.
pub(super) const ANNOTATIONS: Field = object(
    "annotations",
    &[
        plain("podballast.dev/budget-per"),
        plain("podballast.dev/one-at-a-time"),
        plain("podballast.dev/unready-pods"),
        plain("podballast.dev/ignored-pods"),
        plain("podballast.dev/protect"),
        plain("podballast.dev/surge"),
        plain("podballast.dev/surge-requested"),
        field(
            "podballast.dev/surge-started",
            Shape::Json(&[plain("since"), plain("replicas"), plain("replicaSet"), plain("uid")]),
        ),
        plain("podballast.dev/slot-freed-at").by(WEBHOOK),
        plain("podballast.dev/place"),
        plain("podballast.dev/fill"),
        plain("podballast.dev/min-replicas"),
        plain("podballast.dev/ignore"),
        plain("podballast.dev/unset-replicas").by(LINT),
        presence("podballast.dev/stand-in"),
        // Any other key with our prefix is reported as a misspelling.
        presence("podballast.dev/*"),
        plain("podballast/ignore").by(LINT),
        plain("controller.kubernetes.io/pod-deletion-cost"),
        plain("deployment.kubernetes.io/revision"),
        plain("kruise.io/pub-protect-operations"),
        plain("pub.kruise.io/no-protect"),
        plain("pub.kruise.io/protect-total-replicas"),
        plain("workloadspread.kruise.io/ignore-patch-existing-pods-metadata"),
        field("apps.kruise.io/matched-workloadspread", Shape::Json(&[plain("name"), plain("subset"), plain("uid")])),
        presence("apps.kruise.io/inplace-update-grace"),
        presence("inplace-update-grace"),
        field("apps.kruise.io/inplace-update-state", Shape::Json(UPDATE_STATE)),
        field("inplace-update-state", Shape::Json(UPDATE_STATE)),
        field(
            "apps.kruise.io/runtime-containers-meta",
            Shape::Json(&[object("containers", &[plain("name"), plain("containerID")])]),
        ),
        field("kruise.io/sidecarset-inplace-update-state", Shape::Json(&[object("*", UPDATE_STATE)])),
        plain("kruise.io/sidecarset-injected-list"),
        presence("kubernetes.io/config.mirror").by(DRAIN),
        plain("karpenter.sh/do-not-disrupt").by(DRAIN),
        plain("cluster-autoscaler.kubernetes.io/safe-to-evict").by(DRAIN),
        plain("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes").by(DRAIN),
        plain("cluster-autoscaler.kubernetes.io/scale-down-disabled").by(DRAIN),
        presence("cluster-autoscaler.kubernetes.io/*").by(DRAIN),
        plain("volume.kubernetes.io/selected-node").by(SCHEDULING),
        plain("kruise.io/*").by(WEBHOOK),
        plain("apps.kruise.io/*").by(WEBHOOK),
        plain("pub.kruise.io/*").by(WEBHOOK),
    ],
);

pub(super) const METADATA: Field = object(
    "metadata",
    &[
        plain("name"),
        plain("generateName").by(QUESTIONS),
        plain("namespace"),
        plain("uid"),
        plain("resourceVersion"),
        plain("generation"),
        plain("creationTimestamp"),
        plain("deletionTimestamp"),
        map("labels"),
        ANNOTATIONS,
        object(
            "ownerReferences",
            &[plain("apiVersion"), plain("kind"), plain("name"), plain("uid"), plain("controller")],
        )
        .whole_for(WEBHOOK),
        plain("finalizers").by(ROLLOUT | DRAIN),
    ],
);

pub(super) const REFERENCE: &[Field] = &[plain("apiVersion"), plain("kind"), plain("name")];

pub(super) const REQUIREMENT: &[Field] = &[plain("key"), plain("operator"), plain("values")];

pub(super) const LABEL_SELECTOR: &[Field] = &[map("matchLabels"), object("matchExpressions", REQUIREMENT)];

/// A workload's selector, which may also be a plain map of labels, or text.
pub(super) const WORKLOAD_SELECTOR: Field =
    field("selector", Shape::ObjectOrText(&[map("matchLabels"), object("matchExpressions", REQUIREMENT), plain("*")]))
        .whole_for(ALL);

pub(super) const NODE_TERM: &[Field] = &[object("matchExpressions", REQUIREMENT), object("matchFields", REQUIREMENT)];

pub(super) const NODE_SELECTOR: &[Field] = &[object("nodeSelectorTerms", NODE_TERM)];

pub(super) const PREFERRED_TERM: &[Field] = &[plain("weight"), object("preference", NODE_TERM)];

pub(super) const TOLERATION: &[Field] =
    &[plain("key"), plain("operator"), plain("value"), plain("effect"), plain("tolerationSeconds")];
