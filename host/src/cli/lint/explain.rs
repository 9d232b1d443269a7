//! `--explain`, which prints a code's section of the manual.

use anyhow::{Context, Result};
use podballast_core::quoted;

const MANUAL: &str = include_str!("../../../../docs/lint.md");

/// Each code, with its text.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    let codes = MANUAL.split_once("\n## Codes").map_or("", |(_, codes)| codes);
    codes.split("\n### ").skip(1).filter_map(|section| section.split_once('\n')).map(|(a, b)| (a.trim(), b.trim()))
}

pub fn explain(code: &str) -> Result<&'static str> {
    sections().find(|(known, _)| *known == code).map(|(_, text)| text).with_context(|| {
        let codes: Vec<_> = sections().map(|(code, _)| code).collect();
        format!("{} is not a code; they are {}", quoted(code), codes.join(", "))
    })
}
