//! The command line.

use clap::{ArgAction, ArgGroup, Parser, Subcommand, ValueEnum, ValueHint};
use podballast::objects::Time;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Will this drain finish? Is this really protected?
///
/// Reads the files given with -f, or else the cluster of your kubeconfig. Only serve and remove-webhooks write.
#[derive(Parser)]
#[command(
    name = "podballast",
    version,
    after_help = "Exit status: 0 fine, 1 blocked or an error-level finding, 2 bad input."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "filename", global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,
    /// The namespace to look at, and that of manifests which name none
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// Look at every namespace, as is the default for files
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// The kubeconfig context to use
    #[arg(long, global = true, conflicts_with = "files")]
    pub context: Option<String>,
    /// The kubeconfig to use
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "files")]
    pub kubeconfig: Option<PathBuf>,
    /// How to print the result; sarif is for lint
    #[arg(short, long, global = true, value_enum, default_value = "table")]
    pub output: Format,
    /// A YAML or JSON file of settings, such as customWorkloads
    #[arg(long, global = true, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// Decide as if it were this RFC 3339 time
    #[arg(long, global = true, value_name = "TIME", value_parser = |text: &str| Time::parse(text).ok_or("not an RFC 3339 time"))]
    pub now: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Sarif,
}

#[derive(Subcommand)]
pub enum Command {
    /// Plan a drain: its waves, or what stops it. With no node, group all nodes into batches
    Drain {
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
    },
    /// Find budgets, spreads and protection labels that do not do what they seem to
    Lint,
    /// Say whether a pod could be evicted or deleted now, and why
    CanI {
        verb: Removal,
        /// NAME, or NAMESPACE/NAME
        pod: String,
    },
    /// Show each budget's and spread's numbers, counted from the pods
    Status,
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
    /// Run the admission webhook and its controller; -n names the namespace of its Lease
    Serve(Serve),
    /// Delete the webhook configurations that serve keeps, as the chart does before it is uninstalled
    RemoveWebhooks,
    /// Print the definitions of PodUnavailableBudget and WorkloadSpread, for a cluster without Kruise
    Crds,
    /// Answer one call of the JSON contract, from standard input
    Call {
        /// admit, reconcile, scale, order, rollout, drain, lint or simulate
        operation: String,
    },
    /// Print a script that completes these commands in your shell
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
}

#[derive(Clone, clap::Args)]
#[command(group = ArgGroup::new("certificate").args(["tls_cert", "tls_secret"]))]
pub struct Serve {
    /// Where to answer /mutate and /validate, such as 0.0.0.0:8443
    #[arg(long, value_name = "ADDR", requires = "certificate", required_unless_present = "controller_only")]
    pub listen: Option<SocketAddr>,
    /// The certificate, in PEM; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Make a certificate, share it through this existing Secret, and have the webhook configurations trust it
    #[arg(long, value_name = "NAME", requires = "tls_host")]
    pub tls_secret: Option<String>,
    /// The name that the API server calls, for --tls-secret
    #[arg(long, value_name = "HOST", requires = "tls_secret")]
    pub tls_host: Option<String>,
    /// Also answer /healthz, /readyz and /metrics here, without TLS
    #[arg(long, value_name = "ADDR")]
    pub health_listen: Option<SocketAddr>,
    /// Allow everything and change nothing; report what would have been done
    #[arg(long)]
    pub audit: bool,
    /// Keep statuses and deletion costs and answer no requests, beside the Kubewarden policies
    #[arg(long, conflicts_with_all = ["listen", "audit", "certificate"])]
    pub controller_only: bool,
    /// Create the definitions that `crds` prints, unless they exist
    #[arg(long)]
    pub install_crds: bool,
    /// Enforce these even though Kruise seems to
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    pub take_over: Vec<Feature>,
    /// How long to go on answering after SIGTERM, while the Service stops sending requests here
    #[arg(long, value_name = "SECONDS", default_value = "3")]
    pub shutdown_delay: u16,
    /// error, warn, info or debug, which logs every decision
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Feature {
    Budget,
    Spread,
    Protection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Removal {
    Evict,
    Delete,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Purpose {
    Delete,
    Update,
}
