//! `podballast drain`.

use super::print::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page};
use super::session::Session;
use anyhow::Result;
use clap::ArgAction;
use podballast_core::model::some_of;
use podballast_core::ops::drain::{self, DrainOptions, DrainOutcome, DrainPlan, DrainedPod};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// As for kubectl: also evict pods that have no controller
    #[arg(long)]
    force: bool,
    /// As for kubectl, but on unless set to false
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    ignore_daemonsets: bool,
    /// As for kubectl, but on unless set to false
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    delete_emptydir_data: bool,
    /// The most nodes in a batch [default: half of them]
    #[arg(long, value_name = "NODES", conflicts_with = "nodes")]
    batch_size: Option<u32>,
}

pub fn run(session: &mut Session<'_>, args: &Args) -> Result<bool> {
    let &Args { ref nodes, force, ignore_daemonsets, delete_emptydir_data, batch_size } = args;
    let options = DrainOptions { force, ignore_daemonsets, delete_emptydir_data, batch_size };
    let nodes: Vec<String> = nodes.iter().map(|node| node.strip_prefix("node/").unwrap_or(node).into()).collect();
    let plan = session.resolve(|cluster| drain::plan(&nodes, options, cluster))?;
    session.show(&plan, |plan| render(plan, &nodes))?;
    Ok(plan.outcome == DrainOutcome::Finishes)
}

fn render(plan: &DrainPlan, nodes: &[String]) -> Page {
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
    page.assumptions(&plan.assumptions);
    page
}
