//! The core's effects, as requests to the API server.

use super::App;
use crate::client::{Failure, Result, collection, found, segment};
use http::Method;
use podballast_core::context::Resource;
use podballast_core::json;
use podballast_core::model::{Effect, Status, Target};
use serde_json::json;

fn locate(target: &Target) -> Result<(&'static Resource, String)> {
    let resource = Resource::of(&target.api_version, &target.kind);
    let resource = resource.ok_or_else(|| Failure::new(format!("{} cannot be written", target.kind)))?;
    let collection = collection(&target.api_version, Some(&target.namespace), resource.plural);
    Ok((resource, format!("{collection}/{}", segment(&target.name))))
}

impl App {
    /// After a conflict the cache has the object as it is now, so that the next try does not wait for the watch.
    pub async fn set_status(&self, target: &Target, status: &Status) -> Result<()> {
        let (resource, path) = locate(target)?;
        let (version, status) = (json::write(&target.resource_version), json::write(status));
        let patch = format!(
            r#"[{{"op":"replace","path":"/metadata/resourceVersion","value":{version}}},{{"op":"add","path":"/status","value":{status}}}]"#
        );
        let written = self.api.patch(&format!("{path}/status"), "json", patch).await;
        self.metrics.count_write(resource.kind, &written);
        let current = match &written {
            Err(failure) if failure.is_conflict() => self.api.get(&path).await?,
            _ => written.clone().ok(),
        };
        current.iter().for_each(|text| self.store.write().refresh(resource, &target.api_version, text));
        written.map(drop)
    }

    /// A pod that has gone needs nothing more.
    pub async fn commit(&self, effect: &Effect) -> Result<()> {
        let target = effect.target();
        let (resource, path) = locate(target)?;
        let written = match effect {
            Effect::SetStatus { status, .. } => return self.set_status(target, status).await,
            Effect::Annotate { annotations, labels, .. } => {
                let patch = json!({"metadata": {"uid": target.uid, "annotations": annotations, "labels": labels}});
                self.api.patch(&path, "merge", patch.to_string()).await
            }
            // With the version as well, a pod that has just been scheduled stays.
            Effect::Delete { .. } => {
                let options = json!({"preconditions": {"uid": target.uid, "resourceVersion": target.resource_version}});
                self.api.write(Method::DELETE, &path, &options).await
            }
        };
        self.metrics.count_write(resource.kind, &written);
        found(written)?.iter().for_each(|text| self.store.write().refresh(resource, &target.api_version, text));
        Ok(())
    }
}
