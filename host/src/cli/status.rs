//! `podballast status`.

use super::can_i::all_webhooks;
use super::flags::Format;
use super::print::{NOTABLE, PLAIN, Page, complain};
use super::session::Session;
use anyhow::Result;
use podballast_core::ops::reconcile::{Reconciliation, reconcile_cluster};
use podballast_core::ops::simulate::Overview;
use std::collections::BTreeSet;

pub fn run(session: &mut Session<'_>) -> Result<bool> {
    session.require_pods()?;
    let settings = &session.settings.clone();
    let statuses = session.resolve(|cluster| reconcile_cluster(cluster, settings))?;
    let warnings = unenforced(session, &statuses)?;
    if session.format != Format::Table {
        warnings.iter().for_each(|warning| complain("warning", NOTABLE, warning));
        return session.show(&statuses, |_| Page::default()).map(|()| true);
    }
    let gauges = session.resolve(|cluster| Overview::gauges(cluster, &statuses, settings))?;
    let mut page = render(&gauges);
    for warning in &warnings {
        page.gap();
        page.line(&[(NOTABLE, "warning: "), (PLAIN, warning)]);
    }
    page.print().map(|()| true)
}

/// A warning for each namespace whose PodUnavailableBudgets have no effect on evictions.
fn unenforced(session: &mut Session<'_>, statuses: &Reconciliation) -> Result<Vec<String>> {
    let budgets = statuses.budgets.iter().filter(|budget| budget.kind == "PodUnavailableBudget");
    let namespaces: BTreeSet<&str> = budgets.map(|budget| budget.namespace.as_str()).collect();
    let webhooks = if namespaces.is_empty() { None } else { all_webhooks(session)? };
    Ok(namespaces.into_iter().filter_map(|namespace| webhooks.as_ref()?.unenforced(namespace)).collect())
}

fn render(Overview { budgets, subsets, .. }: &Overview) -> Page {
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
