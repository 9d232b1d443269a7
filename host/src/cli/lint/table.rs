//! Findings as a page for the terminal.

use super::outcome::{Located, Outcome};
use crate::cli::print::{BAD, FAINT, NOTABLE, Page, STRONG};
use podballast_core::model::some_of;
use podballast_core::ops::lint::{Code, Severity};

pub fn page(outcome: &Outcome) -> Page {
    let mut page = Page::default();
    for found @ Located { finding, location, sources } in &outcome.findings {
        let style = match finding.severity {
            Severity::Error => BAD,
            Severity::Warning => NOTABLE,
            Severity::Note => STRONG,
        };
        let label = format!("{}[{}] ", finding.severity, finding.code);
        let place = location.as_ref().map_or(String::new(), |location| format!("  {location}"));
        page.line(&[(style, &label), (STRONG, &found.title()), (FAINT, &place)]);
        page.text(&format!("  {}", finding.message));
        if finding.code == Code::RenderFailed {
            sources.iter().for_each(|source| page.text(&format!("  not checked: {source}")));
        } else if !sources.is_empty() {
            page.text(&format!("  in: {}", some_of(sources)));
        }
        page.text(&format!("  fix: {}", finding.fix));
        let manifest = finding.manifest.iter().flat_map(|manifest| manifest.lines());
        manifest.for_each(|line| page.line(&[(FAINT, &format!("    {line}"))]));
        page.gap();
    }
    outcome.extent.iter().for_each(|extent| page.text(extent));
    page.text(&outcome.totals());
    page
}
