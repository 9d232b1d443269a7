//! RFC 6902 patches that touch only what changed.

use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum PatchOperation {
    Add { path: String, value: Value },
    Replace { path: String, value: Value },
    Remove { path: String },
}

pub fn diff(old: &Value, new: &Value) -> Vec<PatchOperation> {
    let mut patch = Vec::new();
    compare("", old, new, &mut patch);
    patch
}

fn compare(path: &str, old: &Value, new: &Value, patch: &mut Vec<PatchOperation>) {
    let child = |key: &str| format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            patch.extend(removed.map(|key| PatchOperation::Remove { path: child(key) }));
            for (key, value) in new {
                match old.get(key) {
                    Some(before) if before == value => {}
                    Some(before) => compare(&child(key), before, value, patch),
                    None => patch.push(PatchOperation::Add { path: child(key), value: value.clone() }),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => compare_lists(path, old, new, patch),
        _ if old == new => {}
        _ => patch.push(PatchOperation::Replace { path: path.into(), value: new.clone() }),
    }
}

/// Pairs items up by name, so that one inserted at the front does not rewrite those behind it.
fn compare_lists(path: &str, mut old: &[Value], new: &[Value], patch: &mut Vec<PatchOperation>) {
    fn identity(item: &Value) -> &Value {
        item.get("mountPath").or_else(|| item.get("name")).unwrap_or(item)
    }
    let has = |list: &[Value], item: &Value| list.iter().any(|other| identity(other) == identity(item));
    let mut position = 0;
    loop {
        let path = format!("{path}/{position}");
        let rest = new.get(position..).unwrap_or_default();
        let (takes_old, takes_new) = match (old.first(), rest.first()) {
            (None, None) => return,
            (Some(before), Some(after)) if identity(before) == identity(after) => (true, true),
            (Some(before), Some(after)) => (!has(rest, before), has(rest, before) || !has(old, after)),
            (before, after) => (before.is_some(), after.is_some()),
        };
        match (old.first().filter(|_| takes_old), rest.first().filter(|_| takes_new)) {
            (Some(before), Some(after)) => compare(&path, before, after, patch),
            (None, Some(after)) => patch.push(PatchOperation::Add { path, value: after.clone() }),
            (_, None) => patch.push(PatchOperation::Remove { path }),
        }
        old = old.get(usize::from(takes_old)..).unwrap_or_default();
        position += usize::from(takes_new);
    }
}

/// Applies a patch that [`diff`] made from this value, for hosts that answer with the whole object.
pub fn apply(root: &mut Value, patch: &[PatchOperation]) {
    for operation in patch {
        let (path, value) = match operation {
            PatchOperation::Add { path, value } | PatchOperation::Replace { path, value } => {
                (path, Some(value.clone()))
            }
            PatchOperation::Remove { path } => (path, None),
        };
        let Some((parent, key)) = path.rsplit_once('/') else { continue };
        match (root.pointer_mut(parent), key.parse::<usize>()) {
            (Some(Value::Object(fields)), _) => {
                let key = key.replace("~1", "/").replace("~0", "~");
                fields.remove(&key);
                fields.extend(value.map(|value| (key, value)));
            }
            (Some(Value::Array(items)), Ok(index)) => {
                let end = index + usize::from(!matches!(operation, PatchOperation::Add { .. }));
                if end <= items.len() {
                    items.splice(index..end, value);
                }
            }
            _ => {}
        }
    }
}
