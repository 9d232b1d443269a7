//! `podballast drain`.

use super::print::{BAD, FAINT, GOOD, NOTABLE, PLAIN, Page};
use super::session::Session;
use anyhow::Result;
use clap::{ArgAction, ValueEnum};
use podballast_core::model::{counted, some_of};
use podballast_core::ops::drain::{self, DrainOptions, DrainOutcome, DrainPlan, DrainTool, DrainedPod, FailOn};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Choose the nodes by label, as kubectl does
    #[arg(short = 'l', long, conflicts_with = "nodes")]
    selector: Option<String>,
    /// As for kubectl: also evict pods that have no controller
    #[arg(long)]
    force: bool,
    /// As for kubectl, but on unless set to false
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    ignore_daemonsets: bool,
    /// As for kubectl, but on unless set to false
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    delete_emptydir_data: bool,
    /// Drain in batches of at most this many nodes [default, with no node or selector: half of them]
    #[arg(long, value_name = "NODES", conflicts_with_all = ["nodes", "lost"])]
    batch_size: Option<u32>,
    /// First add this many empty copies of the drained nodes, taking each in turn
    #[arg(long, value_name = "N", default_value = "0")]
    spare_nodes: u32,
    /// What does the draining
    #[arg(long, value_enum, default_value = "kubectl")]
    tool: Tool,
    /// Also exit 1 if a workload may end short of pods, or has no ready pod for a while
    #[arg(long, value_enum, value_delimiter = ',', value_name = "HARM")]
    fail_on: Vec<Harm>,
    /// Have the nodes vanish at once, as when a zone fails
    #[arg(long, conflicts_with = "tool")]
    lost: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    Kubectl,
    Karpenter,
    ClusterAutoscaler,
}

#[derive(Clone, Copy, ValueEnum)]
enum Harm {
    Stranded,
    Downtime,
}

/// `namespace` is the one whose part of the plan is listed.
pub fn run(session: &mut Session<'_>, args: &Args, namespace: Option<&str>) -> Result<bool> {
    session.load_webhooks()?;
    let harm = |harm: &Harm| match harm {
        Harm::Stranded => FailOn::Stranded,
        Harm::Downtime => FailOn::Downtime,
    };
    let options = DrainOptions {
        force: args.force,
        ignore_daemonsets: args.ignore_daemonsets,
        delete_emptydir_data: args.delete_emptydir_data,
        batch_size: args.batch_size,
        selector: args.selector.clone(),
        spare_nodes: args.spare_nodes,
        tool: match args.tool {
            Tool::Kubectl => DrainTool::Kubectl,
            Tool::Karpenter => DrainTool::Karpenter,
            Tool::ClusterAutoscaler => DrainTool::ClusterAutoscaler,
        },
        fail_on: args.fail_on.iter().map(harm).collect(),
        lost: args.lost,
        namespace: namespace.map(Into::into),
        check_enforcement: session.has_all_webhooks(),
    };
    let nodes: Vec<String> = args.nodes.iter().map(|node| node.strip_prefix("node/").unwrap_or(node).into()).collect();
    let plan = session.resolve(|cluster| drain::plan(&nodes, &options, cluster))?;
    session.show(&plan, |plan| render(plan, namespace))?;
    Ok(plan.passes)
}

fn render(plan: &DrainPlan, namespace: Option<&str>) -> Page {
    let mut page = Page::default();
    let is_harmless = plan.stranded.is_empty() && plan.downtime.is_empty() && plan.passes;
    let style = match plan.outcome {
        DrainOutcome::Finishes if is_harmless => GOOD,
        DrainOutcome::Never => BAD,
        _ => NOTABLE,
    };
    page.line(&[(style, &plan.message)]);
    findings(&mut page, plan);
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
    page.gap();
    if let Some(seconds) = plan.duration_seconds.filter(|seconds| *seconds > 0) {
        page.text(&format!("It takes about {}, if pods use their whole grace periods.", duration(seconds)));
    }
    if let Some(count) = plan.spare_nodes {
        page.text(&format!("Room is lacking; --spare-nodes {count} shows the plan with enough new nodes."));
    }
    if !plan.flags.is_empty() {
        let scope = if plan.batches.is_empty() { "" } else { " on some nodes" };
        page.text(&format!("kubectl drain needs {}{scope}.", plan.flags.join(" ")));
    }
    let read = &plan.read;
    let [nodes, pods, budgets] =
        [(read.nodes, "node"), (read.pods, "pod"), (read.budgets, "budget")].map(|(n, noun)| counted(n, noun));
    let listed = namespace.map_or(String::new(), |namespace| format!(" Only namespace {namespace} is listed."));
    page.line(&[(FAINT, &format!("Read {nodes}, {pods} and {budgets}.{listed}"))]);
    page.assumptions(&plan.assumptions);
    page
}

fn findings(page: &mut Page, plan: &DrainPlan) {
    let names =
        |pods: &[DrainedPod]| some_of(pods.iter().map(|pod| format!("{}/{} on {}", pod.namespace, pod.name, pod.node)));
    for blocker in &plan.blockers {
        let (style, verdict) = match blocker.outcome {
            DrainOutcome::Never => (BAD, "can never leave: "),
            DrainOutcome::Depends => (NOTABLE, "may not leave: "),
            DrainOutcome::Waits | DrainOutcome::Finishes => (NOTABLE, "must wait: "),
        };
        page.gap();
        if !blocker.pods.is_empty() {
            page.line(&[(style, verdict), (PLAIN, &names(&blocker.pods))]);
        }
        page.text(&format!("  why: {}", blocker.message));
        page.text(&format!("  fix: {}", blocker.fix));
    }
    page.gap();
    plan.downtime.iter().for_each(|downtime| page.line(&[(NOTABLE, "downtime: "), (PLAIN, &downtime.message)]));
    plan.stranded.iter().for_each(|stranded| page.line(&[(NOTABLE, "stranded: "), (PLAIN, &stranded.message)]));
    for note in &plan.notes {
        page.line(&[(NOTABLE, "note: "), (PLAIN, &format!("{}: {}", names(&note.pods), note.message))]);
    }
}

fn duration(seconds: u64) -> String {
    match (seconds, seconds.div_ceil(60)) {
        (..120, _) => format!("{seconds} s"),
        (_, minutes @ ..120) => format!("{minutes} min"),
        (_, minutes) => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}
