//! The core's effects, as requests to the API server.

use super::Store;
use crate::client::{Api, Error, Result, collection, found};
use crate::clock::now;
use kube::api::{DeleteParams, Patch, Preconditions};
use kube::core::Request;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::model::{Effect, Status, Target};
use podballast_core::ops::writing::Entry;
use serde_json::json;

fn locate(target: &Target) -> Result<(&'static Resource, Request)> {
    let resource = Resource::of(&target.api_version, &target.kind);
    let resource = resource.ok_or_else(|| Error::transport(format!("{} cannot be written", target.kind)))?;
    Ok((resource, collection(&target.api_version, Some(&target.namespace), resource.plural)))
}

/// Returns the pod as it is afterwards, or the `Status` of an eviction.
pub async fn change_pod(api: &Api, effect: &Effect) -> Result<String> {
    let Target { name, uid, resource_version, .. } = effect.target();
    let (_, pods) = locate(effect.target())?;
    match effect {
        Effect::SetStatus { .. } => Err(Error::transport("a pod's status is not ours to write")),
        Effect::Annotate { annotations, labels, .. } => {
            let patch = json!({"metadata": {"uid": uid, "annotations": annotations, "labels": labels}});
            api.patch(&pods, name, &Patch::Merge(patch)).await
        }
        Effect::SetController { from, to, annotations, labels, .. } => {
            let controller = json!({
                "apiVersion": to.api_version, "kind": to.kind, "name": to.name, "uid": to.uid,
                "controller": true, "blockOwnerDeletion": true,
            });
            let metadata = json!({
                "resourceVersion": resource_version, "annotations": annotations, "labels": labels,
                "ownerReferences": [{"uid": from, "$patch": "delete"}, controller],
            });
            api.patch(&pods, name, &Patch::Strategic(json!({"metadata": metadata}))).await
        }
        // With the version as well, a pod that has just been scheduled stays.
        Effect::Delete { .. } => {
            let (uid, resource_version) = (Some(uid.clone()), Some(resource_version.clone()));
            let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version });
            api.send(pods.delete(name, &params)).await
        }
        Effect::Evict { .. } => {
            let eviction = json!({
                "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name},
                "deleteOptions": {"preconditions": {"uid": uid}},
            });
            api.send(pods.create_subresource("eviction", name, &Default::default(), eviction.to_string().into())).await
        }
    }
}

impl Store {
    /// After a conflict the cache has the object as it is now, so that the next try does not wait for the watch.
    pub async fn set_status(&self, target: &Target, status: &Status) -> Result<()> {
        let (resource, collection) = locate(target)?;
        let (version, status) = (json::write(&target.resource_version), json::write(status));
        let patch = format!(
            r#"[{{"op":"replace","path":"/metadata/resourceVersion","value":{version}}},{{"op":"add","path":"/status","value":{status}}}]"#
        );
        let written = self.api.patch_status(&collection, &target.name, patch.into_bytes()).await;
        self.metrics.count_write(resource.kind, &written);
        match &written {
            Ok(text) => self.refresh(resource, &target.api_version, text),
            Err(error) if error.is_conflict() => {
                let current = self.api.get(&collection, &target.name).await?;
                current.iter().for_each(|text| self.refresh(resource, &target.api_version, text));
            }
            Err(_) => {}
        }
        written.map(drop)
    }

    /// A pod that has gone needs nothing more.
    pub async fn commit(&self, effect: &Effect) -> Result<()> {
        let target = effect.target();
        if let Effect::SetStatus { status, .. } = effect {
            return self.set_status(target, status).await;
        }
        let ((resource, _), written) = (locate(target)?, change_pod(&self.api, effect).await);
        self.metrics.count_write(resource.kind, &written);
        let pod = found(written)?.filter(|_| !matches!(effect, Effect::Evict { .. }));
        pod.iter().for_each(|text| self.refresh(resource, &target.api_version, text));
        Ok(())
    }

    /// Takes an object from the answer to a request, ahead of its watch.
    pub fn refresh(&self, resource: &Resource, api_version: &str, text: &str) {
        if let Ok(entry) = Entry::trimmed(resource.slot, api_version, resource.kind, text)
            && let Some(kind) = self.cache.write().kind_mut(resource, entry.name())
        {
            kind.refresh(entry, now());
        }
    }
}
