//! Budgets and spreads. Admission hosts keep their specs and statuses whole.
//!
//! The specs are listed in full, since `lint` reports any other key. Share links keep such keys for it.

use super::common::{LABEL_SELECTOR, METADATA, NODE_TERM, PREFERRED_TERM, REFERENCE, TOLERATION};
use super::field::{Field, map, object, plain};
use super::pods::TEMPLATE;
use super::readers::{ADMISSION, ALL, LINT};

const PUB_SPEC: &[Field] = &[
    object("targetRef", REFERENCE),
    object("selector", LABEL_SELECTOR),
    plain("maxUnavailable"),
    plain("minAvailable"),
    plain("protectOperations"),
    plain("protectTotalReplicas"),
    object("ignoredPodSelector", LABEL_SELECTOR),
];

const PUB_STATUS: &[Field] = &[
    plain("observedGeneration"),
    map("disruptedPods"),
    map("unavailablePods"),
    plain("unavailableAllowed"),
    plain("currentAvailable"),
    plain("desiredAvailable"),
    plain("totalReplicas"),
];

pub(super) const PUB: &[Field] = &[
    METADATA,
    object("spec", PUB_SPEC).compared_by(LINT).whole_for(ADMISSION),
    object("status", PUB_STATUS).whole_for(ADMISSION),
];

const PDB_SPEC: &[Field] = &[
    object("selector", LABEL_SELECTOR),
    plain("maxUnavailable"),
    plain("minAvailable"),
    plain("unhealthyPodEvictionPolicy"),
];

const PDB_STATUS: &[Field] = &[
    plain("observedGeneration"),
    map("disruptedPods"),
    plain("disruptionsAllowed"),
    plain("currentHealthy"),
    plain("desiredHealthy"),
    plain("expectedPods"),
    object("conditions", &[plain("type"), plain("reason")]),
];

pub(super) const PDB: &[Field] = &[
    METADATA,
    object("spec", PDB_SPEC).compared_by(LINT).whole_for(ADMISSION),
    object("status", PDB_STATUS).whole_for(ADMISSION),
];

const SUBSET: &[Field] = &[
    plain("name"),
    plain("maxReplicas"),
    object("requiredNodeSelector", NODE_TERM),
    object("requiredNodeSelectorTerm", NODE_TERM),
    object("preferredNodeSelector", PREFERRED_TERM),
    object("preferredNodeSelectorTerms", PREFERRED_TERM),
    object("tolerations", TOLERATION),
    object("patch", TEMPLATE).compared_by(ALL),
];

const SPREAD_SPEC: &[Field] = &[
    object("targetRef", REFERENCE),
    object("targetFilter", &[object("selector", LABEL_SELECTOR), plain("replicasPathList")]),
    object("subsets", SUBSET),
    object(
        "scheduleStrategy",
        &[plain("type"), object("adaptive", &[plain("rescheduleCriticalSeconds"), plain("disableSimulationSchedule")])],
    ),
];

const SUBSET_STATUS: &[Field] = &[
    plain("name"),
    plain("replicas"),
    object(
        "conditions",
        &[plain("type"), plain("status"), plain("lastTransitionTime"), plain("reason"), plain("message")],
    ),
    plain("missingReplicas"),
    map("creatingPods"),
    map("deletingPods"),
];

const SPREAD_STATUS: &[Field] = &[
    plain("observedGeneration"),
    object("subsetStatuses", SUBSET_STATUS),
    object("versionedSubsetStatuses", &[object("*", SUBSET_STATUS)]),
];

pub(super) const WORKLOAD_SPREAD: &[Field] = &[
    METADATA,
    object("spec", SPREAD_SPEC).compared_by(LINT).whole_for(ADMISSION),
    object("status", SPREAD_STATUS).whole_for(ADMISSION),
];
