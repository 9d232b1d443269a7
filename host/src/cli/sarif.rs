//! Findings as SARIF 2.1.0, which code scanning reads.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podballast_core::model::title;
use podballast_core::ops::lint::Finding;
use podballast_manifests::Location;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
pub struct Located<'f> {
    #[serde(flatten)]
    pub finding: &'f Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

fn result(Located { finding, location }: &Located<'_>) -> Value {
    let object = title(&finding.object.kind, &finding.object.namespace, &finding.object.name);
    let mut place = json!({"logicalLocations": [{"fullyQualifiedName": object, "kind": "resource"}]});
    if let (Some(Location { file, line }), Some(place)) = (location, place.as_object_mut()) {
        let uri = utf8_percent_encode(&file.replace(std::path::MAIN_SEPARATOR, "/"), ESCAPED).to_string();
        place.insert(
            "physicalLocation".into(),
            json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}}),
        );
    }
    let manifest = finding.manifest.as_ref().map_or(String::new(), |manifest| format!("\n{manifest}"));
    // In SARIF's messages, square brackets make links.
    let text = format!("{object}: {}. Fix: {}.{manifest}", finding.message, finding.fix)
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"ruleId": finding.code, "level": finding.severity, "message": {"text": text}, "locations": [place]})
}

pub fn log(findings: &[Located<'_>]) -> Value {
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
