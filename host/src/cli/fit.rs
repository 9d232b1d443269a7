//! `podballast fit`.

use super::print::{BAD, GOOD, NOTABLE, PLAIN, Page};
use super::session::{Session, Source};
use anyhow::{Result, anyhow};
use podballast_core::ops::fit::{Fit, fit_pod};

/// `namespace` is that of `-n`, which only says where the pod is: its rivals for a node are in every namespace.
pub fn run(session: &mut Session<'_>, namespace: Option<&str>, pod: &str) -> Result<bool> {
    session.namespace = match session.source {
        Source::Live(live) => Some(namespace.unwrap_or(live.api.default_namespace()).into()),
        Source::Files(_) => namespace.map(Into::into),
    };
    let (namespace, name) = super::can_i::qualify_pod(session, pod)?;
    session.namespace = None;
    session.resolve(|cluster| cluster.pods(None).map(drop))?;
    let found = session.cluster.pods.as_ref().and_then(|pods| pods.named(&namespace, &name).first()).cloned();
    let pod = found.ok_or_else(|| anyhow!("there is no pod {namespace}/{name}"))?;
    let fit = session.resolve(|cluster| fit_pod(&pod, cluster))?;
    anyhow::ensure!(!fit.nodes.is_empty() || !fit.refused.is_empty(), "there are no nodes in the input");
    session.show(&fit, render).map(|()| !fit.nodes.is_empty())
}

fn render(fit: &Fit) -> Page {
    let mut page = Page::default();
    let verdict = if fit.nodes.is_empty() { (BAD, "no") } else { (GOOD, "yes") };
    page.line(&[verdict, (PLAIN, &format!(" - {}", fit.message))]);
    fit.unknowns.iter().for_each(|unknown| page.line(&[(NOTABLE, "not certain: "), (PLAIN, &unknown.message)]));
    page.table(["NODE"], fit.nodes.iter().map(|node| (PLAIN, [node.clone()])));
    page
}
