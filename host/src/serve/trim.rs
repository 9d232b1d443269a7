//! Cuts an object down to the fields that the core reads, before it is cached.

use podballast_core::Error;
use podballast_core::context::Slot;
use podballast_core::json::{self, Raw, Text};
use std::collections::BTreeMap;

enum Keep {
    All,
    /// These fields of an object, or of each item of a list.
    Only(&'static [(&'static str, Keep)]),
    /// The annotations that Kruise, the rules or Kubernetes' own controllers give a meaning.
    Annotations,
    /// Variables matter only to the pods of a SidecarSet.
    ForSidecars,
}
use Keep::{All, Only};

const ANNOTATION_MARKS: [&str; 5] =
    ["kruise.io/", "podballast.dev/", "inplace-update-", "/pod-deletion-cost", "deployment.kubernetes.io/revision"];

const METADATA: Keep = Only(&[
    ("name", All),
    ("namespace", All),
    ("uid", All),
    ("resourceVersion", All),
    ("generation", All),
    ("creationTimestamp", All),
    ("deletionTimestamp", All),
    ("labels", All),
    ("annotations", Keep::Annotations),
    ("ownerReferences", All),
]);

const POD: &[(&str, Keep)] = &[
    ("metadata", METADATA),
    (
        "spec",
        Only(&[
            ("nodeName", All),
            ("affinity", Only(&[("nodeAffinity", All)])),
            ("nodeSelector", All),
            ("tolerations", All),
            ("containers", Only(&[("name", All), ("image", All), ("env", Keep::ForSidecars)])),
            ("initContainers", Only(&[("name", All), ("restartPolicy", All)])),
        ]),
    ),
    (
        "status",
        Only(&[
            ("phase", All),
            ("conditions", Only(&[("type", All), ("status", All), ("reason", All), ("lastTransitionTime", All)])),
            (
                "containerStatuses",
                Only(&[("name", All), ("image", All), ("imageID", All), ("containerID", All), ("restartCount", All)]),
            ),
            ("initContainerStatuses", Only(&[("name", All), ("restartCount", All)])),
        ]),
    ),
];

const NODE: &[(&str, Keep)] = &[("metadata", METADATA), ("spec", Only(&[("taints", All), ("unschedulable", All)]))];

/// A spread may read its target's replicas at any path, and compares whole templates.
const OTHER: &[(&str, Keep)] = &[("metadata", METADATA), ("spec", All), ("status", All), ("webhooks", All)];

/// The items of a list lack their kind, so it is given.
pub fn trimmed(slot: Slot, api_version: &str, kind: &str, text: &str) -> Result<String, Error> {
    let fields = match slot {
        Slot::Pods => POD,
        Slot::Nodes => NODE,
        _ => OTHER,
    };
    let out = format!(r#"{{"apiVersion":{},"kind":{}"#, json::write(&api_version), json::write(&kind));
    let mut trimmer = Trimmer { out, has_sidecars: text.contains("kruise.io/sidecarset-inplace-update-state") };
    trimmer.fields(text, &Only(fields))?;
    Ok(trimmer.out)
}

struct Trimmer {
    out: String,
    has_sidecars: bool,
}

impl Trimmer {
    fn separate(&mut self) {
        if !self.out.ends_with(['{', '[']) {
            self.out.push(',');
        }
    }

    fn value(&mut self, text: &str, keep: &Keep) -> Result<(), Error> {
        match (keep, text.as_bytes().first()) {
            (Only(_) | Keep::Annotations, Some(b'{')) => {
                self.out.push('{');
                self.fields(text, keep)?;
            }
            (Only(_), Some(b'[')) => {
                self.out.push('[');
                for item in json::read::<Vec<Raw<'_>>>(text)? {
                    self.separate();
                    self.value(item.0, keep)?;
                }
                self.out.push(']');
            }
            _ => self.out.push_str(text),
        }
        Ok(())
    }

    /// Writes the fields that are kept, and closes the object.
    fn fields(&mut self, text: &str, keep: &Keep) -> Result<(), Error> {
        for (key, value) in json::read::<BTreeMap<Text<'_>, Raw<'_>>>(text)? {
            let below = match keep {
                Only(fields) => fields.iter().find(|(name, _)| key == *name).map(|(_, below)| below),
                _ => ANNOTATION_MARKS.iter().any(|mark| key.contains(mark)).then_some(&All),
            };
            if let Some(below) = below.filter(|below| self.has_sidecars || !matches!(below, Keep::ForSidecars)) {
                self.separate();
                self.out.push_str(&json::write(&key.as_str()));
                self.out.push(':');
                self.value(value.0, below)?;
            }
        }
        self.out.push('}');
        Ok(())
    }
}
