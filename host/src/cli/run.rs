//! Sends the parsed arguments to their command.

use super::args::{Args, Command};
use super::flags::{Flags, Format};
use super::session::{Session, Source};
use super::{
    admit, call, can_i, doctor, drain, fit, hand_over, lint, migrate_crds, order, print, rollout, snapshot, status,
};
use crate::client::{self, Api};
use crate::serve;
use anyhow::{Result, ensure};
use clap::FromArgMatches;
use serde_json::json;
use std::process::ExitCode;

const BLOCKED: u8 = 1;
const BAD_INPUT: u8 = 2;

pub fn main() -> ExitCode {
    let args = Args::from_arg_matches(&Args::with_own_flags().get_matches()).unwrap_or_else(|error| error.exit());
    match run(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(BLOCKED),
        Err(error) => {
            print::complain("error", print::BAD, &format!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// Which namespaces a command looks at.
#[derive(PartialEq)]
enum Namespaces {
    /// The one that `-n` or the kubeconfig names.
    Chosen,
    /// A node's pods and a review's subject can be in any namespace.
    All,
}

/// True for fine, false for blocked.
fn run(Args { command, flags }: &Args) -> Result<bool> {
    use Namespaces::{All, Chosen};
    let is_for_findings = matches!(flags.output, Format::Sarif | Format::Github);
    ensure!(!is_for_findings || matches!(command, Command::Lint(_)), "only lint writes SARIF and GitHub annotations");
    match command {
        Command::Drain(args) => {
            let listed = flags.namespace.as_deref().filter(|_| !flags.all_namespaces);
            in_session(flags, All, |session| drain::run(session, args, listed))
        }
        Command::Fit { pod } => in_session(flags, All, |session| fit::run(session, flags.namespace.as_deref(), pod)),
        Command::Lint(args) => lint::run(flags, args),
        Command::CanI { verb, pod } => in_session(flags, Chosen, |session| can_i::run(session, *verb, pod)),
        Command::Status => in_session(flags, Chosen, status::run),
        Command::Snapshot => {
            let is_narrowed = flags.files.is_empty() && flags.namespace.is_some();
            ensure!(!is_narrowed, "a snapshot covers every namespace, since a drain does; leave out -n");
            in_session(flags, All, snapshot::run)
        }
        Command::Order { purpose, clone_set } => {
            in_session(flags, Chosen, |session| order::run(session, *purpose, clone_set.as_deref()))
        }
        Command::Rollout { clone_set, play } => {
            in_session(flags, Chosen, |session| rollout::run(session, clone_set, *play))
        }
        Command::Admit { review } => {
            let is_input_free = review != "-" || flags.files.iter().all(|file| file != "-");
            ensure!(is_input_free, "the review and -f cannot both be standard input");
            in_session(flags, All, |session| admit::run(session, review))
        }
        Command::Call { operation } => call::run(operation),
        Command::Serve(options) => {
            ensure!(flags.files.is_empty() && flags.now.is_none(), "serve takes neither -f nor --now");
            serve::run(&flags.connection(), flags.namespace.clone(), options, flags.read_settings()?).map(|()| true)
        }
        Command::Doctor => in_session(flags, All, |session| doctor::run(session, flags.namespace.as_deref())),
        Command::HandOver { undo } => writing(flags, async |api| hand_over::run(api, *undo).await),
        Command::MigrateCrds { to } => writing(flags, async |api| migrate_crds::run(api, *to).await),
        Command::RemoveWebhooks => writing(flags, async |api| {
            serve::configurations::remove(api).await?;
            serve::undo_surges(api).await.map(|()| true)
        }),
        Command::Crds => {
            let list =
                json!({"apiVersion": "v1", "kind": "List", "items": podballast_core::ops::schema::definitions()});
            print::raw(&format!("{list:#}\n")).map(|()| true)
        }
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::with_own_flags(), "podballast", &mut script);
            print::raw(&String::from_utf8(script)?).map(|()| true)
        }
    }
}

/// Someone who passes files does not expect a cluster to change.
fn writing(flags: &Flags, command: impl AsyncFnOnce(&Api) -> Result<bool>) -> Result<bool> {
    ensure!(flags.files.is_empty(), "this command changes a running cluster, and takes no -f");
    client::runtime()?.block_on(async { command(&Api::connect(&flags.connection()).await?).await })
}

fn in_session(
    flags: &Flags,
    namespaces: Namespaces,
    command: impl FnOnce(&mut Session<'_>) -> Result<bool>,
) -> Result<bool> {
    let (settings, is_narrowed) = (flags.read_settings()?, namespaces == Namespaces::Chosen);
    let source = Source::open(flags, is_narrowed)?;
    let mut session = Session::new(&source, flags, settings, is_narrowed)?;
    let outcome = command(&mut session);
    // Freeing a large snapshot piece by piece would only delay the exit.
    std::mem::forget(session);
    outcome
}
