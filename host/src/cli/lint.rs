//! `podballast lint`.

use super::flags::Format;
use super::print::{BAD, FAINT, NOTABLE, Page, STRONG};
use super::sarif::{self, Located};
use super::session::{Session, Source};
use anyhow::{Result, ensure};
use podballast_core::context::{Need, RESOURCES, Slot};
use podballast_core::model::{counted, title};
use podballast_core::ops::lint::{self, Severity};
use podballast_core::quoted;
use serde_json::json;

pub fn run(session: &mut Session<'_>) -> Result<bool> {
    let settings = &session.settings.clone();
    // A repository holds many files that are no manifests.
    session.cluster.gaps.clear();
    if let (Source::Files(bundle), Some(namespace)) = (session.source, &session.namespace) {
        ensure!(bundle.has_object_in_scope(), "the input has no object in namespace {}", quoted(namespace));
    }
    if let Source::Live(live) = session.source {
        let read = RESOURCES.iter().filter(|resource| match resource.slot {
            Slot::Revisions | Slot::Volumes | Slot::Webhooks => false,
            slot => slot.is_namespaced() || session.namespace.is_none(),
        });
        let read = read.filter_map(|resource| Some((resource.slot, *resource.api_versions.first()?, resource.kind)));
        let global = [("apiextensions.k8s.io/v1", "CustomResourceDefinition")];
        let labelled = [("v1", "Service"), ("networking.k8s.io/v1", "Ingress")]
            .into_iter()
            .chain(global.into_iter().filter(|_| session.namespace.is_none()));
        for (slot, api_version, kind) in
            read.chain(labelled.map(|(api_version, kind)| (Slot::Objects, api_version, kind)))
        {
            live.list_kind(&mut session.cluster, slot, api_version, kind, session.namespace.as_deref())?;
        }
        session.cluster.mark_listed(&Need::list(Slot::Owners, None));
        session.resolve(lint::custom_owners)?;
    }
    let report = session.resolve(|cluster| lint::lint_cluster(cluster, settings))?;
    let locate = |finding: &lint::Finding| {
        let (Source::Files(bundle), object) = (session.source, &finding.object) else { return None };
        bundle.locate(&object.api_version, &object.kind, &object.namespace, &object.name, &finding.field)
    };
    let located: Vec<_> =
        report.findings.iter().map(|finding| sarif::Located { finding, location: locate(finding) }).collect();
    match session.format {
        Format::Sarif => session.show(&sarif::log(&located), |_| Page::default())?,
        _ => session.show(&json!({"findings": located, "suppressed": report.suppressed}), |_| {
            render(&located, report.suppressed)
        })?,
    }
    Ok(report.findings.iter().all(|finding| finding.severity != Severity::Error))
}

fn render(findings: &[Located<'_>], suppressed: usize) -> Page {
    let mut page = Page::default();
    for Located { finding, location } in findings {
        let style = match finding.severity {
            Severity::Error => BAD,
            Severity::Warning => NOTABLE,
            Severity::Note => STRONG,
        };
        let object = title(&finding.object.kind, &finding.object.namespace, &finding.object.name);
        let place = location.as_ref().map_or(String::new(), |location| format!("  {location}"));
        page.line(&[(style, &format!("{}[{}] ", finding.severity, finding.code)), (STRONG, &object), (FAINT, &place)]);
        page.text(&format!("  {}", finding.message));
        page.text(&format!("  fix: {}", finding.fix));
        finding
            .manifest
            .iter()
            .flat_map(|manifest| manifest.lines())
            .for_each(|line| page.line(&[(FAINT, &format!("    {line}"))]));
        page.gap();
    }
    let count = |severity: Severity| {
        counted(findings.iter().filter(|found| found.finding.severity == severity).count(), &severity.to_string())
    };
    let hidden = if suppressed > 0 { format!(", {suppressed} suppressed") } else { String::new() };
    page.text(&format!("{}, {}, {}{hidden}", count(Severity::Error), count(Severity::Warning), count(Severity::Note)));
    page
}
