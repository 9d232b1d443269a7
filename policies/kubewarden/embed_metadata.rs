//! The build script of each policy: turns `metadata.yml` and the README into the JSON that `kwctl annotate` would embed.

use serde_json::Value;
use std::{env, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=metadata.yml");
    println!("cargo::rerun-if-changed=README.md");
    let mut metadata: Value = serde_saphyr::from_str(&fs::read_to_string("metadata.yml")?)?;
    let annotations = metadata.get_mut("annotations").and_then(Value::as_object_mut).ok_or("no annotations")?;
    annotations.insert("io.kubewarden.policy.usage".into(), fs::read_to_string("README.md")?.into());
    annotations.insert("io.kubewarden.policy.version".into(), env::var("CARGO_PKG_VERSION")?.into());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("metadata.json"), metadata.to_string())?)
}
