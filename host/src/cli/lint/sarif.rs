//! Findings as SARIF 2.1.0, which code scanning reads.

use super::outcome::Located;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podballast_manifests::Location;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

fn result(found @ Located { finding, location, .. }: &Located) -> Value {
    let object = found.title();
    let mut place = json!({"logicalLocations": [{"fullyQualifiedName": object, "kind": "resource"}]});
    if let (Some(Location { file, line }), Some(place)) = (location, place.as_object_mut()) {
        let uri = utf8_percent_encode(&file.replace(std::path::MAIN_SEPARATOR, "/"), ESCAPED).to_string();
        place.insert(
            "physicalLocation".into(),
            json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}}),
        );
    }
    // In SARIF's messages, square brackets make links.
    let text = found.text().replace('[', "\\[").replace(']', "\\]");
    json!({"ruleId": finding.code, "level": finding.severity, "message": {"text": text}, "locations": [place]})
}

pub fn log(findings: &[Located]) -> Value {
    let codes: BTreeSet<_> = findings.iter().map(|located| located.finding.code).collect();
    let rules: Vec<_> = codes
        .iter()
        .map(|code| json!({"id": code, "shortDescription": {"text": code.to_string().replace('-', " ")}}))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "podballast", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
