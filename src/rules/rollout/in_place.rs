//! Whether a pod can move between two revisions without being made anew.

use crate::context::{Cluster, Lookup};
use crate::json::equivalent;
use crate::model::{Object, short_hash};
use crate::{Error, quoted};
use serde::Deserialize;
use serde_json::Value;

/// Remembers its answers, since all the pods of one revision share one.
#[derive(Default)]
pub(super) struct InPlace {
    obstacles: Vec<(String, Option<String>)>,
}

impl InPlace {
    /// What keeps pods of the revision with this hash from being updated in place, if anything.
    pub fn obstacle(
        &mut self,
        hash: &str,
        update: &str,
        namespace: &str,
        cluster: &Cluster<'_>,
    ) -> Lookup<Option<String>> {
        if let Some((_, known)) = self.obstacles.iter().find(|(known, _)| known == hash) {
            return Ok(known.clone());
        }
        let revisions = cluster.revisions(Some(namespace))?;
        let missing = || Error::at("updateRevision", format!("there is no ControllerRevision {}", quoted(update)));
        let to = revisions.iter().find(|revision| revision.name() == update).ok_or_else(missing)?;
        // Two CloneSets with one template have revisions with one hash, and the same data.
        let obstacle = match revisions.iter().find(|revision| short_hash(revision.name()) == hash) {
            None => Some("its revision is unknown".into()),
            Some(from) => {
                first_difference(&fixed_parts(from)?, &fixed_parts(to)?).map(|path| format!("{path} differs"))
            }
        };
        self.obstacles.push((hash.into(), obstacle.clone()));
        Ok(obstacle)
    }
}

/// The revision's template without what can change in place: metadata and the images of its containers.
fn fixed_parts(revision: &Object<'_>) -> Result<Value, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Revision {
        data: Value,
    }
    let mut data = revision.view::<Revision>()?.data;
    let unreadable = || revision.locate(Error::at("data.spec.template.spec", "this field is required"));
    let mut spec = data.pointer_mut("/spec/template/spec").map(Value::take).ok_or_else(unreadable)?;
    for container in spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
        container.get_mut("image").map(Value::take);
    }
    Ok(serde_json::json!({"spec": spec}))
}

fn first_difference(a: &Value, b: &Value) -> Option<String> {
    let below = |segment: String, a: Option<&Value>, b: Option<&Value>| {
        let rest = first_difference(a.unwrap_or(&Value::Null), b.unwrap_or(&Value::Null))?;
        Some(Error::at(rest, "").under(&segment).path)
    };
    match (a, b) {
        (Value::Object(left), Value::Object(right)) => {
            let keys = left.keys().chain(right.keys().filter(|key| !left.contains_key(*key)));
            keys.into_iter().find_map(|key| below(key.clone(), left.get(key), right.get(key)))
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (0..left.len()).find_map(|index| below(format!("[{index}]"), left.get(index), right.get(index)))
        }
        _ => (!equivalent(a, b)).then(String::new),
    }
}
