//! The list as paths, such as the field masks with which a Kubewarden policy lists objects.

use super::field::{Field, Shape};
use super::kinds::fields_of;
use super::readers::Readers;

/// The dotted paths of what `readers` read of a kind. The host's time grows with their number, so metadata is one.
pub fn masks(api_version: &str, kind: &str, readers: Readers) -> Vec<String> {
    let mut masks = vec!["apiVersion".into(), "kind".into(), "metadata".into()];
    for field in fields_of(api_version, kind).iter().filter(|field| field.name != "metadata") {
        add(&mut masks, "", field, readers);
    }
    masks
}

/// The path of every field that is listed for a kind, down to the user's own keys. Tests check the list through it.
pub fn paths(api_version: &str, kind: &str) -> Vec<Vec<&'static str>> {
    fn below(fields: &[Field]) -> Vec<Vec<&'static str>> {
        let with_children = |field: &Field| {
            let children = match field.shape {
                Shape::Plain | Shape::Presence => Vec::new(),
                Shape::Object(fields) | Shape::ObjectOrText(fields) | Shape::Named(_, fields) | Shape::Json(fields) => {
                    below(fields)
                }
            };
            let name = field.name;
            std::iter::once(Vec::new()).chain(children).map(move |rest| [vec![name], rest].concat())
        };
        fields.iter().flat_map(with_children).collect()
    }
    below(fields_of(api_version, kind))
}

fn add(masks: &mut Vec<String>, parent: &str, field: &Field, readers: Readers) {
    let readers = readers & field.readers;
    match field.shape {
        _ if readers == 0 => {}
        Shape::Object(fields) if readers & field.whole_for == 0 => {
            let parent = [parent, field.name, "."].concat();
            fields.iter().for_each(|field| add(masks, &parent, field, readers));
        }
        _ => masks.push([parent, field.name].concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::readers::{
        ADAPTIVE, ADMISSION, ADOPTION, BUDGET, DIGESTS, IMAGES, PATCHES, PROTECTION, SIDECARS, SPREAD,
    };
    use super::*;

    fn beyond_metadata(api_version: &str, kind: &str, readers: Readers) -> String {
        masks(api_version, kind, readers)[3..].join(" ")
    }

    #[test]
    fn each_policy_lists_only_what_it_reads_of_pods() {
        let pods = |readers| beyond_metadata("v1", "Pod", readers);
        assert_eq!(pods(PROTECTION), "status.phase");
        assert_eq!(pods(BUDGET), "spec.nodeName status.phase status.conditions.type status.conditions.status");
        assert_eq!(
            pods(BUDGET | DIGESTS),
            "spec.nodeName spec.containers.image status.phase status.conditions.type status.conditions.status"
        );
        assert_eq!(
            pods(BUDGET | DIGESTS | IMAGES),
            "spec.nodeName spec.containers.name spec.containers.image status.phase status.conditions.type \
             status.conditions.status status.containerStatuses.name status.containerStatuses.image \
             status.containerStatuses.imageID status.containerStatuses.containerID"
        );
        assert_eq!(
            pods(BUDGET | DIGESTS | IMAGES | SIDECARS).replace(" spec.containers.env", ""),
            pods(BUDGET | DIGESTS | IMAGES)
        );
        let status = "status.phase status.conditions.type status.conditions.status status.conditions.reason";
        assert_eq!(pods(SPREAD), "spec.nodeName status.phase");
        assert_eq!(pods(SPREAD | ADAPTIVE), format!("spec.nodeName {status}"));
        assert_eq!(pods(SPREAD | ADAPTIVE | ADOPTION | PATCHES), format!("spec {status}"));
    }

    #[test]
    fn the_policies_share_their_lists_of_other_kinds() {
        assert_eq!(
            beyond_metadata("apps/v1", "Deployment", ADMISSION),
            "spec.replicas spec.selector spec.template.metadata.labels spec.strategy.type spec.updateStrategy.type \
             spec.updateStrategy.maxUnavailable spec.updateStrategy.maxSurge \
             spec.updateStrategy.rollingUpdate.maxUnavailable spec.updateStrategy.rollingUpdate.maxSurge \
             status.selector status.desiredNumberScheduled"
        );
        assert_eq!(beyond_metadata("v1", "Node", ADMISSION), "spec.taints spec.unschedulable");
        assert_eq!(beyond_metadata("v1", "PersistentVolumeClaim", ADMISSION), "status.phase");
        assert_eq!(beyond_metadata("policy.kruise.io/v1alpha1", "PodUnavailableBudget", ADMISSION), "spec status");
    }
}
