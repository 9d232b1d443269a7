//! The `podballast` command.

mod cli;
mod client;
mod clock;
mod serve;

fn main() -> std::process::ExitCode {
    cli::main()
}
