//! Pods, and the templates and patches that they are made from.

use super::common::{ANNOTATIONS, LABEL_SELECTOR, METADATA, NODE_SELECTOR, PREFERRED_TERM, TOLERATION};
use super::field::{Field, Shape, field, map, object, plain, presence};
use super::readers::{
    ADAPTIVE, ADMISSION, ADOPTION, BUDGET, DIGESTS, DRAIN, IMAGES, LINT, PATCHES, QUESTIONS, RECONCILE, ROLLOUT,
    SCHEDULING, SIDECARS, SPREAD, SURGE,
};

const RESOURCES: Field = object("resources", &[map("requests"), map("limits")]).by(SCHEDULING);

const PORTS: Field =
    object("ports", &[plain("containerPort"), plain("hostPort"), plain("hostIP"), plain("protocol")]).by(SCHEDULING);

/// A spread's patch is valid only if each of these names a volume.
const MOUNTS: Field = object("volumeMounts", &[plain("name"), plain("mountPath")]).by(PATCHES);
const DEVICES: Field = object("volumeDevices", &[plain("name"), plain("devicePath")]).by(PATCHES);

const CONTAINER: &[Field] = &[
    plain("name").by(IMAGES | QUESTIONS),
    plain("image").by(DIGESTS | QUESTIONS),
    field("env", Shape::Named("IS_INJECTED", &[plain("name"), plain("value")])).by(SIDECARS),
    RESOURCES,
    PORTS,
    MOUNTS,
    DEVICES,
];

const INIT_CONTAINER: &[Field] = &[
    plain("name").by(RECONCILE | QUESTIONS),
    plain("image").by(PATCHES),
    plain("restartPolicy").by(RECONCILE | QUESTIONS),
    RESOURCES,
    PORTS,
    MOUNTS,
    DEVICES,
];

const POD_TERMS: &[Field] = &[object(
    "requiredDuringSchedulingIgnoredDuringExecution",
    &[
        object("labelSelector", LABEL_SELECTOR),
        plain("namespaces"),
        object("namespaceSelector", LABEL_SELECTOR),
        plain("topologyKey"),
        plain("matchLabelKeys"),
        plain("mismatchLabelKeys"),
    ],
)];

const AFFINITY: &[Field] = &[
    object(
        "nodeAffinity",
        &[
            object("requiredDuringSchedulingIgnoredDuringExecution", NODE_SELECTOR),
            object("preferredDuringSchedulingIgnoredDuringExecution", PREFERRED_TERM),
        ],
    )
    .by(SCHEDULING)
    .whole_for(ADOPTION),
    object("podAffinity", POD_TERMS).by(SCHEDULING),
    object("podAntiAffinity", POD_TERMS).by(SCHEDULING),
];

const TOPOLOGY_SPREAD: &[Field] = &[
    plain("maxSkew"),
    plain("topologyKey"),
    plain("whenUnsatisfiable"),
    object("labelSelector", LABEL_SELECTOR),
    plain("minDomains"),
    plain("nodeAffinityPolicy"),
    plain("nodeTaintsPolicy"),
    plain("matchLabelKeys"),
];

const VOLUME: &[Field] = &[
    plain("name"),
    object("emptyDir", &[plain("medium")]),
    presence("hostPath"),
    object("persistentVolumeClaim", &[plain("claimName")]),
    presence("ephemeral"),
    presence("awsElasticBlockStore"),
    presence("gcePersistentDisk"),
    presence("iscsi"),
    presence("rbd"),
    presence("azureDisk"),
    presence("cinder"),
    presence("fc"),
    presence("vsphereVolume"),
];

const POD_SPEC: &[Field] = &[
    plain("nodeName").by(BUDGET | SPREAD | QUESTIONS),
    object("containers", CONTAINER),
    object("initContainers", INIT_CONTAINER),
    object("affinity", AFFINITY),
    map("nodeSelector").by(ADOPTION | SCHEDULING),
    object("tolerations", TOLERATION).by(SCHEDULING | DRAIN).whole_for(ADOPTION),
    object("topologySpreadConstraints", TOPOLOGY_SPREAD).by(SCHEDULING | ROLLOUT),
    object("volumes", VOLUME).by(SCHEDULING | DRAIN | LINT | SURGE),
    RESOURCES,
    map("overhead").by(SCHEDULING),
    plain("hostNetwork").by(SCHEDULING),
    plain("priority").by(SCHEDULING),
    plain("priorityClassName").by(SCHEDULING),
    plain("preemptionPolicy").by(SCHEDULING),
    plain("schedulerName").by(SCHEDULING),
    object("schedulingGates", &[plain("name")]).by(SCHEDULING),
    object("resourceClaims", &[plain("name")]).by(SCHEDULING),
    plain("terminationGracePeriodSeconds").by(DRAIN),
];

const WAITING: Field = object("state", &[object("waiting", &[plain("reason")])]).by(DRAIN);

const POD_STATUS: &[Field] = &[
    plain("phase"),
    object(
        "conditions",
        &[
            plain("type").by(BUDGET | ADAPTIVE | QUESTIONS),
            plain("status").by(BUDGET | ADAPTIVE | QUESTIONS),
            plain("reason").by(ADAPTIVE | QUESTIONS),
            plain("lastTransitionTime").by(RECONCILE | QUESTIONS),
        ],
    ),
    object(
        "containerStatuses",
        &[
            plain("name").by(IMAGES),
            plain("image").by(IMAGES),
            plain("imageID").by(IMAGES),
            plain("containerID").by(IMAGES),
            plain("restartCount").by(RECONCILE | ROLLOUT),
            RESOURCES,
            map("allocatedResources").by(SCHEDULING),
            WAITING,
        ],
    ),
    object(
        "initContainerStatuses",
        &[
            plain("name").by(RECONCILE | QUESTIONS),
            plain("restartCount").by(RECONCILE | ROLLOUT),
            RESOURCES,
            map("allocatedResources").by(SCHEDULING),
            WAITING,
        ],
    ),
];

pub(super) const POD: &[Field] =
    &[METADATA, object("spec", POD_SPEC).compared_by(PATCHES), object("status", POD_STATUS)];

/// A workload's or a revision's template, or a subset's patch.
pub(super) const TEMPLATE: &[Field] = &[METADATA, object("spec", POD_SPEC)];

/// A workload's template, of which admission reads only the labels.
pub(super) const WORKLOAD_TEMPLATE: &[Field] = &[
    object("metadata", &[map("labels"), ANNOTATIONS.by(QUESTIONS), plain("finalizers").by(QUESTIONS)]),
    object("spec", POD_SPEC).by(!ADMISSION),
];
