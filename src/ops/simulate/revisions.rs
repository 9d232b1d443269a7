//! A CloneSet's ControllerRevisions: its controller makes one whenever the template changes.

use super::clone_sets::copy_images;
use super::controllers::template_of;
use super::world::{World, rewrite};
use crate::context::Lookup;
use crate::json::{equivalent, is_blank};
use crate::model::patch::entry;
use crate::model::{Object, Origin, Owner, hash, short_hash};
use crate::rules::rollout::{REVISION_HASH, Revisions};
use serde_json::{Value, json};

/// Whether `whole` says all that `part` does. A stored template has defaults that a manifest leaves out.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), _) => {
            fields.iter().all(|(key, part)| is_within(part, whole.get(key).unwrap_or(&Value::Null)))
        }
        (Value::Array(parts), Value::Array(wholes)) if parts.len() == wholes.len() => {
            parts.iter().zip(wholes).all(|(part, whole)| is_within(part, whole))
        }
        _ => is_blank(part) || equivalent(part, whole),
    }
}

fn template_in(revision: &Object<'_>) -> Option<Value> {
    revision.view::<Value>().ok()?.pointer_mut("/data/spec/template").map(Value::take)
}

impl<'a> World<'a> {
    fn stored_template(&self, owner: &Owner<'_>, revision: &str) -> Option<Value> {
        template_in(self.cluster.revisions.as_ref()?.named(owner.namespace(), revision).first()?)
    }

    pub(super) fn template_at(&self, owner: &Owner<'_>, revision: &str) -> Lookup<Value> {
        Ok(self.stored_template(owner, revision).map_or_else(|| template_of(owner), Ok)?)
    }

    fn store_revision(&mut self, owner: &Owner<'_>, name: &str, template: &Value) -> Lookup<()> {
        let metadata = json!({"namespace": owner.namespace(), "name": name});
        let revision = json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "data": {"spec": {"template": template}}});
        let revision = Object::parse(self.texts.push_get(revision.to_string()), Origin::at("context.revisions"))?;
        self.cluster.revisions.get_or_insert_default().put(revision);
        Ok(())
    }

    /// Where the input lacks a revision, it is taken to be the template with the images of a pod at that revision.
    fn infer_revision(&mut self, owner: &Owner<'a>, name: &str) -> Lookup<()> {
        if self.stored_template(owner, name).is_some() {
            return Ok(());
        }
        let (mut template, pods) = (template_of(owner)?, self.pods_of(owner)?);
        if let Some(pod) = pods.iter().find(|pod| pod.label(REVISION_HASH).map(short_hash) == Some(short_hash(name))) {
            copy_images(&pod.view()?, &mut template);
        }
        self.store_revision(owner, name, &template)
    }

    /// Makes the CloneSet's template its update revision, if it is not.
    pub(super) fn revise(&mut self, owner: &Owner<'a>) -> Lookup<()> {
        let (Revisions { current_revision, update_revision }, template) = (Revisions::of(owner)?, template_of(owner)?);
        self.infer_revision(owner, &update_revision)?;
        let is_at = |name: &&String| self.stored_template(owner, name).is_some_and(|at| is_within(&template, &at));
        let known = [&update_revision, &current_revision].into_iter().find(is_at).cloned();
        if known.as_ref() == Some(&update_revision) {
            return Ok(());
        }
        // The name goes by the old one and not by the template, so that it is the same in a share link.
        let name = known.unwrap_or_else(|| format!("{}-{}", owner.name(), hash::suffix(&[&update_revision])));
        self.store_revision(owner, &name, &template)?;
        rewrite(self.texts, &mut self.cluster.owners, owner, |owner| {
            *entry(owner, &["status", "currentRevision"]) = current_revision.into();
            *entry(owner, &["status", "updateRevision"]) = name.as_str().into();
        })?;
        self.note(format!("the template of {} has changed, so it has a rollout to {name}", owner.reference()));
        Ok(())
    }
}
