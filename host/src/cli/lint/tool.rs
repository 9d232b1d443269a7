//! Runs helm or kustomize.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

/// A download that hangs must not hold CI up for ever.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_COMPLAINT: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not on the PATH")]
    Absent(&'static str),
    #[error("{0} failed: {1}")]
    Failed(&'static str, String),
}

/// A path that no tool takes for a flag or a URL.
pub fn argument(path: &Path) -> OsString {
    Path::new(".").join(path).into()
}

/// The cause in a tool's standard error, on one line.
fn complaint(stderr: &str) -> String {
    // kustomize would quote each chart's values before this.
    if stderr.contains("must specify --enable-helm") {
        return "helmCharts needs --enable-helm".into();
    }
    let stderr = stderr.split("Use --debug flag").next().unwrap_or_default();
    let start = stderr.to_ascii_lowercase().find("error: ").map_or(0, |start| start + "error: ".len());
    // kustomize names every folder on the way to the cause, which is the same for each overlay above it.
    let cause = stderr.get(start..).and_then(|text| text.rsplit("recursed accumulation of path ").next());
    let words: Vec<_> = cause.unwrap_or_default().split_whitespace().collect();
    let letters: Vec<char> = words.join(" ").chars().collect();
    if letters.len() <= LONGEST_COMPLAINT {
        return letters.into_iter().collect();
    }
    let half = LONGEST_COMPLAINT / 2;
    letters.iter().take(half).chain(&['…']).chain(letters.iter().skip(letters.len() - half)).collect()
}

/// The program's standard output.
pub fn run(program: &'static str, arguments: &[OsString]) -> Result<String, Error> {
    let failed = |cause: String| Error::Failed(program, cause);
    let command = duct::cmd(program, arguments).stdin_null().stdout_capture().stderr_capture().unchecked();
    // These Go programs are short-lived, and collecting their garbage takes the cores from the other renders.
    let command = command.env("GOGC", std::env::var_os("GOGC").unwrap_or("400".into())).env("GIT_TERMINAL_PROMPT", "0");
    let child = command.start().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::Absent(program),
        _ => failed(error.to_string()),
    })?;
    match child.wait_timeout(PATIENCE).map_err(|error| failed(error.to_string()))? {
        Some(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Some(output) if output.stderr.is_empty() => Err(failed(output.status.to_string())),
        Some(output) => Err(failed(complaint(&String::from_utf8_lossy(&output.stderr)))),
        None => {
            child.kill().map_err(|error| failed(error.to_string()))?;
            Err(failed(format!("it gave no result in {} s", PATIENCE.as_secs())))
        }
    }
}
