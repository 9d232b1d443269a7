//! Findings as workflow commands, which GitHub Actions shows on a pull request's lines.

use super::outcome::{Located, Outcome};
use percent_encoding::percent_encode_byte;
use podballast_core::ops::lint::Severity;
use podballast_manifests::Location;

/// The runner decodes only these, and a property also ends at `:` and `,`.
const IN_MESSAGE: &[u8] = b"%\r\n";
const IN_PROPERTY: &[u8] = b"%\r\n:,";

fn escape(text: &str, special: &[u8]) -> String {
    let one = |c: char| match u8::try_from(c) {
        Ok(byte) if special.contains(&byte) => percent_encode_byte(byte).into(),
        _ if c.is_control() => " ".into(),
        _ => c.to_string(),
    };
    text.chars().map(one).collect()
}

fn annotation(found: &Located) -> String {
    let level = match found.finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let place = found.location.as_ref().map_or(String::new(), |Location { file, line }| {
        format!("file={},line={line},", escape(&file.replace(std::path::MAIN_SEPARATOR, "/"), IN_PROPERTY))
    });
    format!("::{level} {place}title={}::{}\n", found.finding.code, escape(&found.text(), IN_MESSAGE))
}

pub fn annotations(outcome: &Outcome) -> String {
    let extent = outcome.extent.iter().map(|extent| format!("::notice::{}\n", escape(extent, IN_MESSAGE)));
    outcome.findings.iter().map(annotation).chain(extent).chain([format!("{}\n", outcome.totals())]).collect()
}
