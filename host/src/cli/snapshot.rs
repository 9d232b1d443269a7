//! `podballast snapshot`.

use super::live::Live;
use super::print::{self, Progress};
use super::session::{Session, Source};
use crate::client;
use anyhow::Result;
use podballast_core::context::{Need, RESOURCES, ResolveError, Slot};
use podballast_core::ops::{lint, redact::redact};
use serde_json::json;
use std::collections::BTreeMap;

/// The kinds that no rule reads but for their deletion protection, which `lint` checks.
pub const PROTECTABLE: [(&str, &str); 3] =
    [("v1", "Service"), ("networking.k8s.io/v1", "Ingress"), ("apiextensions.k8s.io/v1", "CustomResourceDefinition")];

pub fn run(session: &mut Session<'_>) -> Result<bool> {
    // Only a whole cluster gets the header, since a reader trusts a file that has one to lack nothing.
    let is_whole = match session.source {
        Source::Live(live) => read_all(session, live).map(|()| true)?,
        Source::Files(bundle) => bundle.is_snapshot(),
    };
    session.cluster.check_gaps()?;
    let header = json!({
        "apiVersion": "podballast.dev/v1", "kind": "Snapshot", "metadata": {"name": "cluster"},
        "takenAt": session.cluster.now, "notFound": session.cluster.not_found(), "hasWebhooks": session.has_all_webhooks(),
    });
    let (progress, settings) = (Progress::new("the fields to keep"), session.settings.clone());
    let slots = session.resolve(|cluster| Ok(redact(cluster, &settings)?))?;
    drop(progress);

    // One object on each line keeps a large file small, and lets errors and findings name a line.
    let mut items: Vec<_> = is_whole.then(|| header.to_string()).into_iter().collect();
    items.extend(slots.into_iter().flat_map(|(_, texts)| texts));
    print::raw(&format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", items.join(",\n")))?;
    Ok(true)
}

fn read_all<'a>(session: &mut Session<'a>, live: &'a Live) -> Result<()> {
    let listed = RESOURCES.iter().filter_map(|row| Some((row.slot, *row.api_versions.first()?, row.kind)));
    let listed = listed.filter(|(slot, ..)| !matches!(slot, Slot::Volumes | Slot::Namespaces | Slot::Webhooks));
    for (slot, api_version, kind) in listed.chain(PROTECTABLE.map(|(version, kind)| (Slot::Objects, version, kind))) {
        let listed = live.list_kind(&mut session.cluster, slot, api_version, kind, None);
        let is_optional = matches!(slot, Slot::Revisions | Slot::Autoscalers | Slot::Objects);
        if is_optional { unless_forbidden(listed) } else { listed }?;
    }
    session.cluster.mark_listed(&Need::list(Slot::Owners, None));
    session.resolve(|cluster| cluster.volumes().map(drop))?;
    session.load_webhooks()?;
    fetch_owners(session, live)
}

/// Gets the owners and targets that are named and not yet at hand. Those that the user may not read stay absent, so
/// an answer that depends on one says so.
fn fetch_owners<'a>(session: &mut Session<'a>, live: &'a Live) -> Result<()> {
    let fetched = session.cluster.resolve(lint::custom_owners, |cluster, needs| {
        let mut by_kind = BTreeMap::<_, Vec<Need>>::new();
        needs.iter().for_each(|need| by_kind.entry((&need.api_version, &need.kind)).or_default().push(need.clone()));
        by_kind.values().try_for_each(|needs| unless_forbidden(live.meet(cluster, needs, None)))
    });
    match fetched {
        Err(ResolveError::Fetch(error)) => Err(error),
        // An object that is invalid is reported by the command that reads it.
        Ok(()) | Err(ResolveError::Unmet(_) | ResolveError::Invalid(_)) => Ok(()),
    }
}

pub fn unless_forbidden(read: Result<()>) -> Result<()> {
    match read {
        Err(error) if error.downcast_ref().is_some_and(client::Error::is_forbidden) => {
            print::complain("warning", print::NOTABLE, &format!("going on without what cannot be read: {error}"));
            Ok(())
        }
        other => other,
    }
}
