//! Chooses what to check, prints the findings and gives the exit status.

use super::{Args, cluster, explain, github, repository, sarif, table};
use crate::cli::flags::{Flags, Format};
use crate::cli::print;
use anyhow::{Result, bail, ensure};
use serde_json::json;

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print::raw(&format!("{}\n", serde_json::to_string_pretty(value)?))
}

pub fn run(flags: &Flags, args: &Args) -> Result<bool> {
    if let Some(code) = &args.explain {
        let text = explain::explain(code)?;
        return match flags.output {
            Format::Json => print_json(&json!({"code": code, "explanation": text})),
            _ => print::raw(&format!("{code}\n\n{text}\n")),
        }
        .map(|()| true);
    }
    let outcome = if flags.files.is_empty() {
        let is_about_files = !args.exclude.is_empty() || !args.values.is_empty() || args.enable_helm;
        ensure!(!is_about_files, "--exclude, --values and --enable-helm go with -f");
        cluster::check(flags)?
    } else {
        repository::check(flags, args)?
    };
    match flags.output {
        Format::Table => table::page(&outcome).print(),
        Format::Json => print_json(&outcome),
        Format::Sarif => print_json(&sarif::log(&outcome.findings)),
        Format::Github => print::raw(&github::annotations(&outcome)),
    }?;
    if let Some(error) = outcome.partial_dump {
        bail!(error);
    }
    Ok(outcome.findings.iter().all(|found| found.finding.severity > args.fail_on.into()))
}
