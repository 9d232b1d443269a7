//! A decision as text, for `can-i` and `admit`.

use super::print::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page, STRONG};
use super::session::Session;
use anyhow::Result;
use podballast_core::json;
use podballast_core::model::{Decision, Step, counted};

pub fn show(session: &Session<'_>, decision: &Decision) -> Result<bool> {
    session.show(decision, render).map(|()| decision.allowed)
}

fn steps<'s>(page: &mut Page, steps: impl Iterator<Item = &'s Step>) {
    let mut subject = None;
    for step in steps {
        if step.object.is_some() && step.object != subject {
            page.gap();
            page.line(&[(STRONG, step.object.as_deref().unwrap_or_default())]);
            subject.clone_from(&step.object);
        }
        page.text(&format!("  {}", step.message));
        step.pods.iter().for_each(|pod| page.text(&format!("    {} is {}", pod.name, pod.why)));
        step.more_pods.iter().for_each(|more| page.text(&format!("    and {more} more")));
    }
}

fn render(decision: &Decision) -> Page {
    let mut page = Page::default();
    let verdict = if decision.allowed { (GOOD, "yes") } else { (BAD, "no") };
    let code = decision.code.map_or(String::new(), |code| format!("{code} "));
    page.line(&[
        verdict,
        (PLAIN, &format!(" - {} ", decision.message)),
        (FAINT, &format!("({code}{:?})", decision.reason)),
    ]);
    decision.warnings.iter().for_each(|warning| page.line(&[(NOTABLE, "warning: "), (PLAIN, warning)]));
    steps(&mut page, decision.explanation.iter().filter(|step| step.step != "verdict"));
    page.table(["PATCH"], decision.patch.iter().map(|operation| (PLAIN, [json::write(operation)])));
    if !decision.effects.is_empty() {
        page.gap();
        page.line(&[(
            FAINT,
            &format!("A webhook would commit {} first; -o json shows them.", counted(decision.effects.len(), "write")),
        )]);
    }
    page
}
