//! `${VARIABLE}` in manifests, as Flux and envsubst fill it in.

use podballast_core::model::patch::entry;
use podballast_core::model::variables::{UNSET, UNSET_REPLICAS, is_variable};
use serde_json::Value;
use std::borrow::Cow;

/// How the keys end whose values must be numbers. kustomize drops the quotes around a variable before Flux fills it in.
const NUMBER_KEYS: [&str; 3] = ["eplicas: ", "vailable: ", "ReplicaCount: "];

/// What the text between `${` and `}` becomes. `None` if it is no variable.
fn value_of(expression: &str) -> Option<String> {
    let end = expression.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(expression.len());
    let (name, rest) = expression.split_at_checked(end).filter(|(name, _)| !name.is_empty())?;
    let default = rest.strip_prefix(':').unwrap_or(rest).strip_prefix(['=', '-']);
    Some(default.map_or_else(|| format!("{UNSET}{name}"), String::from))
}

/// Gives each variable its default, or else a name that marks it as unset. Every line keeps its number.
pub fn fill_variables(text: &str) -> Cow<'_, str> {
    if !text.contains("${") {
        return text.into();
    }
    let (mut filled, mut starts) = (String::with_capacity(text.len()), Vec::new());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            // Flux reads `$${` as plain text.
            '{' if filled.ends_with('$') && !filled.ends_with("$$") => starts.push(filled.len() - 1),
            '\n' => starts.clear(),
            '}' => {
                let variable = starts.pop().and_then(|start| Some((start, value_of(filled.get(start + 2..)?)?)));
                if let Some((start, value)) = variable {
                    filled.truncate(start);
                    let key = filled.strip_suffix(['"', '\'']).filter(|_| value.parse::<u32>().is_ok());
                    let is_number = key.is_some_and(|key| NUMBER_KEYS.iter().any(|end| key.ends_with(end)));
                    if is_number && characters.next_if(|next| filled.ends_with(*next)).is_some() {
                        filled.pop();
                    }
                    filled.push_str(&value);
                    continue;
                }
            }
            _ => {}
        }
        filled.push(character);
    }
    filled.into()
}

/// Moves a `spec.replicas` that is a variable into an annotation, since a workload with text there cannot be read.
pub(crate) fn set_replicas_aside(workload: &mut Value) {
    let replicas = workload.pointer_mut("/spec/replicas").filter(|value| value.as_str().is_some_and(is_variable));
    if let Some(variable) = replicas.map(Value::take) {
        *entry(workload, &["metadata", "annotations", UNSET_REPLICAS]) = variable;
    }
}

#[cfg(test)]
mod tests {
    use super::fill_variables;

    #[test]
    fn a_variable_is_its_default_or_unset() {
        for (text, filled) in [
            ("a: ${A:=3} ${B:-x} ${C-y} ${D=z}", "a: 3 x y z"),
            ("{app: ${APP}-db}", "{app: UNSET_APP-db}"),
            ("${A:-${B:=2}} ${C:?required}", "2 UNSET_C"),
            ("replicas: \"${N:=3}\"\nversion: \"${N:=3}\"", "replicas: 3\nversion: \"3\""),
            ("$${A} ${{ github.ref }} ${A\n}", "$${A} ${{ github.ref }} ${A\n}"),
        ] {
            assert_eq!(fill_variables(text), filled);
        }
    }
}
