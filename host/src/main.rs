//! The `podballast` command. Only `serve` and `remove-webhooks` write to a cluster.

mod api;
mod args;
mod commands;
mod files;
mod live;
mod print;
mod render;
mod sarif;
mod serve;
mod session;

use clap::Parser;
use std::process::ExitCode;

const BLOCKED: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    match commands::run(&args::Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(BLOCKED),
        Err(error) => {
            print::complain("error", print::BAD, &format!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}
