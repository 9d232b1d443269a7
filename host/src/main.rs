//! The `podballast` command. Only `serve` and `remove-webhooks` write to a cluster.

mod cli;
mod client;
mod clock;
mod serve;

fn main() -> std::process::ExitCode {
    cli::main()
}
