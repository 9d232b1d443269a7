//! Files as users have them.
#![cfg(test)]

use podballast_core::Error;
use podballast_core::context::Slot;
use podballast_manifests::{Bundle, File, ManifestError, Scope};
use serde_json::{Value, json};

const BUDGET: &str =
    "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata:\n  name: web\nspec:\n  minAvailable: 1\n";

fn read(text: impl Into<String>) -> Result<Bundle, ManifestError> {
    let mut bundle = Bundle::default();
    bundle.add(File::read("in.yaml".into(), text.into())?, Scope::default())?;
    bundle.cluster()?;
    Ok(bundle)
}

fn objects(text: impl Into<String>, slot: Slot) -> Vec<Value> {
    read(text).unwrap().texts(slot).into_iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

fn error(text: &str) -> String {
    read(text).err().unwrap().to_string()
}

#[test]
fn every_way_to_save_a_manifest_reads_the_same() {
    let clean = objects(BUDGET, Slot::Budgets);
    assert_eq!(clean[0]["metadata"], json!({"name": "web", "namespace": "default"}));
    let item = r#"{"metadata": {"name": "web"}, "spec": {"minAvailable": 1}}"#;
    let variants: [String; 8] = [
        BUDGET.replace('\n', "\r\n"),
        format!("\u{feff}{BUDGET}"),
        format!("---\n---\n# Source: chart/templates/empty.yaml\n---\n{BUDGET}...\n---\n"),
        format!("Pulled: registry.example/chart:1\nDigest: sha256:0\n---\n{BUDGET}"),
        format!(r#"{{"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList", "items": [{item}]}}"#),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{}]}}"#, clean[0]),
        format!("{{\"kind\": \"List\", \"items\": []}}\n[{}]", clean[0]),
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1}}".into(),
    ];
    for (index, variant) in variants.into_iter().enumerate() {
        assert_eq!(objects(variant, Slot::Budgets), clean, "variant {index}");
    }
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nbase: &base {mode: 0644, a: 1}\n\
                data:\n  <<: *base\n  a: 2\n  flag: yes\n  quoted: 'yes'\n  8080: x\n  twice: 1\n  twice: 2\n";
    let expected = json!({"mode": 420, "a": 2, "flag": true, "quoted": "yes", "8080": "x", "twice": 2});
    assert_eq!(objects(text, Slot::Objects)[0]["data"], expected);
}

#[test]
fn errors_give_the_file_and_line() {
    assert!(error(&format!("{BUDGET}---\nkind: Pod\n  name: x\n")).starts_with("in.yaml:9: "));
    assert!(error("{\n \"kind\": \"Pod\",\n \"metadata\": {,}\n}").starts_with("in.yaml:3: "));
    let wrong_type = format!(
        "{BUDGET}---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: a}}\nspec:\n\n  replicas: three\n"
    );
    assert_eq!(error(&wrong_type), "in.yaml:13: spec.replicas: expected a whole number, found a string");
    assert_eq!(error("\nkind: Deployment\nmetadata: {name: a}\n"), "in.yaml:2: this object has no apiVersion");
    assert!(error("kind: Pod\n{{- if .Values.x }}\nspec: {}\n").contains("Helm template"));
    assert!(error(&BUDGET.replace("policy/v1", "apps/v1")).starts_with("in.yaml:1: PodDisruptionBudget is not in"));
}

#[test]
fn a_path_in_the_context_leads_back_to_its_line() {
    let text = "kind: List\nitems:\n- &first\n  apiVersion: v1\n  kind: Pod\n  metadata:\n    name: a\n\
                - <<: *first\n  metadata:\n    name: b\n    labels:\n      a.b/c: x\n  spec:\n    containers:\n    - name: a\n    - name: b\n      image: c\n";
    let bundle = read(text).unwrap();
    let line = |path: &str| bundle.explain(&Error::at(format!("context.pods[1].{path}"), "")).unwrap().location.line;
    assert_eq!(line("spec.containers[1].image"), 17);
    assert_eq!((line("metadata.labels.a.b/c"), line("metadata.labels[a.b/c]")), (12, 12));
    assert_eq!(line("spec.absent"), 13);
}

#[test]
fn the_last_definition_stands_with_a_warning() {
    let text = format!("{BUDGET}---\n{}", BUDGET.replace(": 1", ": 2"));
    assert_eq!(read(text.as_str()).unwrap().warnings[0].location.line, 8);
    assert_eq!(
        objects(text, Slot::Budgets).iter().map(|budget| &budget["spec"]["minAvailable"]).collect::<Vec<_>>(),
        [2]
    );
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels = (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)));
    assert!(read(format!("l0: &l0 [x]\n{}", levels.collect::<String>())).is_err());
}
