//! `podballast call`.

use super::print::{self};
use anyhow::{Context, Result};
use podballast_core::json;
use std::io::Read;

pub fn run(operation: &str) -> Result<bool> {
    #[derive(serde::Deserialize)]
    struct Answer {
        error: Option<Fault>,
    }
    #[derive(serde::Deserialize)]
    struct Fault {
        message: String,
        path: Option<String>,
    }
    let mut input = Vec::new();
    std::io::stdin()
        .take(podballast_core::MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut input)
        .context("cannot read standard input")?;
    let answer = podballast_core::call(operation.as_bytes(), &input);
    print::raw(&format!("{answer}\n"))?;
    match json::read::<Answer>(&answer)?.error {
        Some(Fault { message, path }) => Err(podballast_core::Error::at(path.unwrap_or_default(), message).into()),
        None => Ok(true),
    }
}
