//! Each answer as text for people.

use crate::print::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page, STRONG};
use crate::sarif::Located;
use podballast::decision::{Decision, Step, counted, some_of};
use podballast::drain::{DrainOutcome, DrainPlan, DrainedPod};
use podballast::json;
use podballast::lint::Severity;
use podballast::objects::title;
use podballast::rollout::{Batch, Order, Outcome, Rollout};
use podballast::simulate::Overview;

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

fn assumptions(page: &mut Page, assumptions: &[&str]) {
    page.gap();
    page.line(&[(FAINT, "This assumes that:")]);
    assumptions.iter().for_each(|assumption| page.line(&[(FAINT, &format!("  - {assumption}"))]));
}

pub fn decision(decision: &Decision) -> Page {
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

pub fn drain(plan: &DrainPlan, nodes: &[String]) -> Page {
    let mut page = Page::default();
    let style_of = |outcome| match outcome {
        DrainOutcome::Finishes => GOOD,
        DrainOutcome::Waits => NOTABLE,
        DrainOutcome::Never => BAD,
    };
    page.line(&[(style_of(plan.outcome), &plan.message)]);
    for blocker in &plan.blockers {
        let pods = some_of(blocker.pods.iter().map(|pod| format!("{}/{} on {}", pod.namespace, pod.name, pod.node)));
        let verdict = if blocker.outcome == DrainOutcome::Never { "can never leave: " } else { "must wait: " };
        page.gap();
        page.line(&[(style_of(blocker.outcome), verdict), (PLAIN, &pods)]);
        page.text(&format!("  why: {}", blocker.message));
        page.text(&format!("  fix: {}", blocker.fix));
    }
    let row = |wave: String, pod: &DrainedPod| {
        [wave, format!("{}/{}", pod.namespace, pod.name), pod.node.clone(), pod.note.clone()]
    };
    let evicted = (1..)
        .zip(&plan.waves)
        .flat_map(|(wave, pods): (usize, _)| pods.iter().map(move |pod| (PLAIN, row(wave.to_string(), pod))));
    page.table(
        ["WAVE", "POD", "NODE", "NOTE"],
        evicted.chain(plan.skipped.iter().map(|pod| (FAINT, row("stays".into(), pod)))),
    );
    page.table(
        ["BATCH", "NODES"],
        (1..).zip(&plan.batches).map(|(batch, nodes): (usize, _)| (PLAIN, [batch.to_string(), nodes.join(" ")])),
    );
    if !plan.flags.is_empty() {
        page.gap();
        page.text(&format!(
            "kubectl drain needs {}{}.",
            plan.flags.join(" "),
            if nodes.is_empty() { " on some nodes" } else { "" }
        ));
    }
    assumptions(&mut page, &plan.assumptions);
    page
}

pub fn lint(findings: &[Located<'_>], suppressed: usize) -> Page {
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

pub fn status(Overview { budgets, subsets, .. }: &Overview) -> Page {
    let mut page = Page::default();
    let rows = budgets.iter().map(|budget| {
        let [total, available, desired, allowed] =
            [budget.total, budget.available, budget.desired, budget.allowed].map(|n| n.to_string());
        let cells = [
            budget.namespace.clone(),
            budget.kind.clone(),
            budget.group.as_ref().map_or(budget.name.clone(), |group| format!("{} ({group})", budget.name)),
            total,
            available,
            desired,
            budget.reserved.to_string(),
            allowed,
        ];
        (if budget.allowed == 0 && budget.desired > 0 { NOTABLE } else { PLAIN }, cells)
    });
    page.table(["NAMESPACE", "KIND", "BUDGET", "TOTAL", "AVAILABLE", "DESIRED", "RESERVED", "ALLOWED"], rows);
    let rows = subsets.iter().map(|subset| {
        let (cap, schedulable) = (
            subset
                .cap
                .map(|cap| cap.to_string())
                .or(subset.share.map(|share| format!("{share}% share")))
                .unwrap_or("none".into()),
            if subset.unschedulable { "no" } else { "yes" },
        );
        let cells = [
            subset.namespace.clone(),
            subset.spread.clone(),
            subset.name.clone(),
            subset.replicas.to_string(),
            cap,
            schedulable.into(),
        ];
        (if subset.unschedulable { NOTABLE } else { PLAIN }, cells)
    });
    page.table(["NAMESPACE", "SPREAD", "SUBSET", "PODS", "CAP", "SCHEDULABLE"], rows);
    if budgets.is_empty() && subsets.is_empty() {
        page.text("There are no budgets or spreads here.");
    }
    page
}

pub fn order(order: &Order) -> Page {
    let mut page = Page::default();
    let rows = (1..).zip(order.pods.iter().zip(&order.rules));
    page.table(
        ["#", "POD", "WHY HERE"],
        rows.map(|(place, (pod, rule)): (usize, _)| (PLAIN, [place.to_string(), pod.clone(), rule.describe().into()])),
    );
    if order.pods.is_empty() {
        page.text("There are no active pods to order.");
    }
    page
}

fn actions(batch: &Batch) -> impl Iterator<Item = [String; 3]> {
    let row = |action: &str, name: &str, detail: String| [action.into(), name.into(), detail];
    let created = batch.create.iter().map(move |pod| row("create", &pod.name, pod.revision.clone()));
    let deleted = batch.delete.iter().map(move |pod| row("delete", pod, String::new()));
    let updated = batch.update.iter().map(move |pod| {
        let why = pod.why.as_ref().map_or(String::new(), |why| format!(", since {why}"));
        row("update", &pod.name, format!("{:?} to {}{why}", pod.how, pod.revision))
    });
    let marked = batch.lifecycle.iter().map(move |pod| row("mark", &pod.name, format!("{:?}", pod.state)));
    let claims = [("create claim", &batch.create_claims), ("delete claim", &batch.delete_claims)].into_iter();
    let claims = claims.flat_map(move |(action, names)| names.iter().map(move |name| row(action, name, String::new())));
    created.chain(deleted).chain(updated).chain(marked).chain(claims)
}

pub fn rollout(Rollout { next, play }: &Rollout) -> Page {
    let mut page = Page::default();
    let (is_stuck, message, batches, holds) = match play {
        Some(play) => (play.outcome == Outcome::Stuck, &play.message, &play.batches[..], &play.holds),
        None => (next.is_stuck(), &next.message, std::slice::from_ref(next), &next.holds),
    };
    page.line(&[(if is_stuck { BAD } else { GOOD }, message)]);
    let rows = (1..).zip(batches).flat_map(|(step, batch): (usize, _)| {
        actions(batch).map(move |[action, name, detail]| (PLAIN, [step.to_string(), action, name, detail]))
    });
    page.table(["STEP", "ACTION", "NAME", "DETAIL"], rows);
    page.table(
        ["HELD BY", "WHY"],
        holds
            .iter()
            .filter(|hold| !message.contains(&hold.message))
            .map(|hold| (PLAIN, [hold.step.into(), hold.message.clone()])),
    );
    play.iter().for_each(|play| assumptions(&mut page, &play.assumptions));
    page
}
