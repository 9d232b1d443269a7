//! Lists what `lint` reads of a cluster, and checks it.

use super::outcome::{Located, Outcome};
use crate::cli::flags::Flags;
use crate::cli::live::Live;
use crate::cli::session::{Session, Source};
use crate::cli::snapshot::{PROTECTABLE, unless_forbidden};
use anyhow::Result;
use podballast_core::context::{Need, RESOURCES, Slot};
use podballast_core::ops::lint;

fn list<'a>(session: &mut Session<'a>, live: &'a Live) -> Result<()> {
    let namespace = session.namespace.as_deref();
    let listed = RESOURCES.iter().filter_map(|row| Some((row.slot, *row.api_versions.first()?, row.kind)));
    for (slot, api_version, kind) in listed.chain(PROTECTABLE.map(|(version, kind)| (Slot::Objects, version, kind))) {
        let is_global = !slot.is_namespaced() || kind == "CustomResourceDefinition";
        let mut list =
            || live.list_kind(&mut session.cluster, slot, api_version, kind, namespace.filter(|_| !is_global));
        match slot {
            Slot::Revisions | Slot::Volumes | Slot::Webhooks => {}
            // A namespace's own users seldom may list nodes.
            Slot::Nodes if namespace.is_some() => unless_forbidden(list())?,
            _ if is_global && namespace.is_some() => {}
            // The HorizontalPodAutoscalers that KEDA makes have the same bounds.
            _ if kind == "ScaledObject" => unless_forbidden(list())?,
            _ => list()?,
        }
    }
    session.cluster.mark_listed(&Need::list(Slot::Owners, None));
    session.resolve(lint::custom_owners)
}

pub fn check(flags: &Flags) -> Result<Outcome> {
    let (settings, source) = (flags.read_settings()?, Source::open(flags, true)?);
    let mut session = Session::new(&source, flags, settings.clone(), true)?;
    if let Source::Live(live) = &source {
        list(&mut session, live)?;
    }
    let report = session.resolve(|cluster| lint::lint_cluster(cluster, &settings))?;
    let findings = report.findings.into_iter().map(|finding| Located { finding, location: None, sources: Vec::new() });
    let mut outcome = Outcome { findings: findings.collect(), suppressed: report.suppressed, ..Outcome::default() };
    outcome.namespaces.extend(lint::namespaces(&session.cluster).into_iter().map(String::from));
    outcome.namespaces.extend(session.namespace.clone());
    outcome.name_namespaces(session.namespace.as_deref());
    Ok(outcome)
}
