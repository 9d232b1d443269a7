//! The commands and their arguments.

use super::flags::Flags;
use super::{can_i::Removal, drain, lint, migrate_crds, order::Purpose};
use crate::serve::Serve;
use clap::{CommandFactory, Parser, Subcommand};
use std::path::PathBuf;

/// Will this drain finish? Is this really protected?
///
/// Reads the files given with -f, or else the cluster of your kubeconfig. Only serve, remove-webhooks, hand-over and
/// migrate-crds write.
#[derive(Parser)]
#[command(
    name = "podballast",
    version,
    after_help = "Exit status: 0 fine, 1 blocked or an error-level finding, 2 bad input."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Plan a drain: its waves, or what stops it. With no node, group all nodes into batches
    Drain(drain::Args),
    /// List the nodes that the scheduler would accept for a pod, and what refuses the others
    Fit {
        /// NAME, or NAMESPACE/NAME
        pod: String,
    },
    /// Find budgets, spreads and protection labels that do not do what they seem to
    Lint(lint::Args),
    /// Say whether a pod could be evicted or deleted now, and why
    CanI {
        verb: Removal,
        /// NAME, or NAMESPACE/NAME
        pod: String,
    },
    /// Show each budget's and spread's numbers, counted from the pods
    Status,
    /// Save what these commands read of a cluster, without its secrets, to read later with -f
    Snapshot,
    /// List pods in the order in which a CloneSet deletes or updates them
    Order {
        #[arg(long = "for", value_enum, default_value = "delete")]
        purpose: Purpose,
        /// NAME, or NAMESPACE/NAME; without it, every pod is ordered with default settings
        clone_set: Option<String>,
    },
    /// Show a CloneSet's next step, or what holds it
    Rollout {
        /// NAME, or NAMESPACE/NAME
        clone_set: String,
        /// Play the steps to the end
        #[arg(long)]
        play: bool,
    },
    /// Decide an AdmissionReview
    Admit {
        /// Its file, or - for standard input
        #[arg(default_value = "-")]
        review: PathBuf,
    },
    /// Run the admission webhook and its controller
    Serve(Serve),
    /// Say whether each budget, spread and protection label is really enforced, and by whom
    Doctor,
    /// Once Kruise's gates are off: remove its checks of budgets and spreads, and protect their definitions
    HandOver {
        /// Put everything back
        #[arg(long)]
        undo: bool,
    },
    /// Move the stored budgets and spreads between podballast's definitions and Kruise's
    MigrateCrds {
        /// Whose definitions are to hold them
        #[arg(long, value_enum)]
        to: migrate_crds::Owner,
    },
    /// Delete the webhook configurations that serve keeps and undo its surges, as the chart does before an uninstall
    RemoveWebhooks,
    /// Print the definitions of PodUnavailableBudget and WorkloadSpread, for a cluster without Kruise
    Crds,
    /// Answer one call of the JSON contract, from standard input
    Call {
        /// admit, reconcile, scale, order, rollout, fit, drain, lint or simulate
        operation: String,
    },
    /// Print a script that completes these commands in your shell
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
}

const CONNECTION: [&str; 2] = ["context", "kubeconfig"];

impl Args {
    /// Every command accepts the shared flags, but these list only the ones that they use.
    pub fn with_own_flags() -> clap::Command {
        let used: [(&str, &[&str]); 8] = [
            ("serve", &[&CONNECTION[..], &["namespace", "settings"]].concat()),
            ("doctor", &[&CONNECTION[..], &["namespace", "output"]].concat()),
            ("hand-over", &CONNECTION),
            ("migrate-crds", &CONNECTION),
            ("remove-webhooks", &CONNECTION),
            ("crds", &[]),
            ("call", &[]),
            ("completion", &[]),
        ];
        let root = Self::command();
        let shared: Vec<clap::Arg> = root.get_arguments().filter(|flag| flag.is_global_set()).cloned().collect();
        let namespace = shared.iter().filter(|flag| flag.get_id() == "namespace");
        let namespace = namespace.map(|flag| flag.clone().help("The namespace of its Lease and its Secret"));
        used.into_iter().fold(root.mut_subcommand("serve", |serve| serve.args(namespace)), |root, (name, used)| {
            let unused = shared.iter().filter(|flag| !used.contains(&flag.get_id().as_str()));
            root.mut_subcommand(name, |command| command.args(unused.map(|flag| flag.clone().hide(true))))
        })
    }
}
