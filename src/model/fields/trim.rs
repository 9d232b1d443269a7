//! Cuts an object down to what the webhook reads, before it is cached.

use super::field::{Entries, Field, Shape};
use super::kinds::fields_of;
use super::readers::{ADMISSION, ADOPTION, RECONCILE, Readers, SIDECARS, SURGE, TARGET, WEBHOOK};
use crate::Error;
use crate::json::{self, Raw};

/// Pods' whole specs are not cached, so a subset's patch is compared only with what is.
const CACHED: Readers = ADMISSION | ADOPTION | TARGET | RECONCILE | SURGE | WEBHOOK;

/// The object with only the fields that admission and `reconcile` read. The items of a list lack their kind, so it
/// is given.
pub fn trim(api_version: &str, kind: &str, text: &str) -> Result<String, Error> {
    let has_sidecars = text.contains("kruise.io/sidecarset-inplace-update-state");
    let mut out = format!(r#"{{"apiVersion":{},"kind":{}"#, json::write(&api_version), json::write(&kind));
    write_fields(&mut out, text, fields_of(api_version, kind), if has_sidecars { CACHED | SIDECARS } else { CACHED })?;
    out.shrink_to_fit();
    Ok(out)
}

fn separate(out: &mut String) {
    if !out.ends_with(['{', '[']) {
        out.push(',');
    }
}

fn write_value(out: &mut String, text: &str, field: &Field, readers: Readers) -> Result<(), Error> {
    match (field.shape, text.as_bytes().first()) {
        _ if readers & field.whole_for != 0 => out.push_str(text),
        (Shape::Object(fields), Some(b'{')) => {
            out.push('{');
            write_fields(out, text, fields, readers)?;
        }
        (Shape::Object(_), Some(b'[')) => {
            out.push('[');
            for item in json::read::<Vec<Raw<'_>>>(text)? {
                separate(out);
                write_value(out, item.0, field, readers)?;
            }
            out.push(']');
        }
        _ => out.push_str(text),
    }
    Ok(())
}

/// Writes the fields that are kept, and closes the object.
fn write_fields(out: &mut String, text: &str, fields: &'static [Field], readers: Readers) -> Result<(), Error> {
    for (key, value) in json::read::<Entries<'_>>(text)?.0 {
        let Some(field) = Field::find(fields, &key).filter(|field| field.readers & readers != 0) else { continue };
        separate(out);
        if field.name.ends_with('*') {
            out.push_str(&json::write(&key.as_str()));
        } else {
            out.extend(["\"", field.name, "\""]);
        }
        out.push(':');
        write_value(out, value.0, field, readers & field.readers)?;
    }
    out.push('}');
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn trimmed(api_version: &str, kind: &str, object: &Value) -> Value {
        serde_json::from_str(&trim(api_version, kind, &object.to_string()).unwrap()).unwrap()
    }

    #[test]
    fn a_pod_keeps_its_variables_only_beside_a_sidecar_update() {
        let container = json!({"name": "a", "image": "b", "env": [{"name": "C"}], "resources": {"requests": {}}});
        let mut pod = json!({
            "metadata": {"name": "p", "managedFields": [{}], "annotations": {"other": "x", "podballast.dev/a": "\""}},
            "spec": {"containers": [container], "volumes": [{"name": "v"}]},
        });
        let expected = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "annotations": {"podballast.dev/a": "\""}},
            "spec": {"containers": [{"name": "a", "image": "b"}], "volumes": [{"name": "v"}]},
        });
        assert_eq!(trimmed("v1", "Pod", &pod), expected);
        pod["metadata"]["annotations"]["kruise.io/sidecarset-inplace-update-state"] = "{}".into();
        assert_eq!(trimmed("v1", "Pod", &pod)["spec"]["containers"][0]["env"], container["env"]);
    }

    #[test]
    fn a_workload_keeps_its_whole_spec_for_the_spreads() {
        let workload = json!({"spec": {"pools": [{"size": 3}], "template": {"spec": {"hostname": "h"}}}, "data": {}});
        let expected = json!({"apiVersion": "example.com/v1", "kind": "Fleet", "spec": workload["spec"]});
        assert_eq!(trimmed("example.com/v1", "Fleet", &workload), expected);
    }
}
