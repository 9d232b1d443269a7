//! Nodes, storage, namespaces, definitions and webhook configurations.

use super::common::{LABEL_SELECTOR, METADATA, NODE_SELECTOR};
use super::field::{Field, map, object, plain, presence};
use super::readers::{ADMISSION, DRAIN, LINT, PROTECTION, QUESTIONS, SCHEDULING, SURGE, WEBHOOK};

const TAINT: &[Field] = &[plain("key"), plain("value"), plain("effect"), plain("timeAdded")];

pub(super) const NODE: &[Field] = &[
    METADATA,
    object("spec", &[object("taints", TAINT).whole_for(ADMISSION), plain("unschedulable")]),
    object(
        "status",
        &[map("allocatable").by(SCHEDULING), object("conditions", &[plain("type"), plain("status")]).by(DRAIN)],
    ),
];

pub(super) const CLAIM: &[Field] = &[
    METADATA,
    object("spec", &[plain("volumeName"), plain("storageClassName"), plain("accessModes")]).by(SCHEDULING | SURGE),
    object("status", &[plain("phase")]),
];

pub(super) const VOLUME: &[Field] = &[
    METADATA,
    object(
        "spec",
        &[object("nodeAffinity", &[object("required", NODE_SELECTOR)]), presence("local"), presence("hostPath")],
    )
    .by(SCHEDULING | SURGE),
];

pub(super) const STORAGE_CLASS: &[Field] = &[
    METADATA,
    plain("provisioner").by(SCHEDULING),
    plain("volumeBindingMode").by(SCHEDULING),
    object("allowedTopologies", &[object("matchLabelExpressions", &[plain("key"), plain("values")])]).by(SCHEDULING),
];

pub(super) const NAMESPACE: &[Field] = &[METADATA];

const DEFINITION_SPEC: &[Field] =
    &[plain("group"), object("names", &[plain("kind")]), object("versions", &[plain("name"), plain("storage")])];

pub(super) const DEFINITION: &[Field] = &[METADATA, object("spec", DEFINITION_SPEC).by(PROTECTION | LINT)];

/// A webhook's address is left out, since its path may hold a secret.
const HOOK: &[Field] = &[
    plain("name"),
    object("namespaceSelector", LABEL_SELECTOR),
    object("objectSelector", LABEL_SELECTOR),
    object("rules", &[plain("apiGroups"), plain("operations"), plain("resources"), plain("scope")]),
];

pub(super) const WEBHOOKS: &[Field] = &[METADATA, object("webhooks", HOOK).by(QUESTIONS).whole_for(WEBHOOK)];
