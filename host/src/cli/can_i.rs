//! `podballast can-i`.

use super::decision;
use super::session::Session;
use anyhow::{Result, anyhow};
use clap::ValueEnum;
use podballast_core::json;
use podballast_core::ops::admit::Admission;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Removal {
    Evict,
    Delete,
}

/// The namespace and name that `NAME` or `NAMESPACE/NAME` stands for.
pub fn qualify_pod(session: &Session<'_>, pod: &str) -> Result<(String, String)> {
    session.qualify("pod", pod, |cluster, name| {
        let named = cluster.pods(None).unwrap_or_default().iter().filter(|pod| pod.name() == name);
        named.map(|pod| pod.namespace().into()).collect()
    })
}

pub fn run(session: &mut Session<'_>, verb: Removal, pod: &str) -> Result<bool> {
    let (namespace, name) = qualify_pod(session, pod)?;
    // With the pods at hand, no stored status is trusted.
    session.resolve(|cluster| cluster.pods(Some(&namespace)).map(drop))?;
    let found = session.cluster.pods.as_ref().and_then(|pods| pods.named(&namespace, &name).first());
    let pod: Value = found.ok_or_else(|| anyhow!("there is no pod {namespace}/{name}"))?.view()?;
    let (operation, sub_resource) = if verb == Removal::Evict { ("CREATE", "eviction") } else { ("DELETE", "") };
    let request = json!({
        "kind": {"kind": "Pod"}, "operation": operation, "subResource": sub_resource,
        "namespace": namespace, "name": name, "oldObject": pod, "dryRun": true,
    });
    let (request, settings) = (request.to_string(), &session.settings.clone());
    let request = json::read(&request)?;
    let decision = session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_api_server())?;
    decision::show(session, &decision)
}
