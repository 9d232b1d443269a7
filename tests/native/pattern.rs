//! The patterns in which a case says what it expects.

use crate::cases::items;
use serde_json::{Map, Value};

/// Drops what Kubernetes treats as absent: `null`, `{}` and `[]`.
fn pruned(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => {
            (!items.is_empty()).then(|| items.iter().map(|item| pruned(item).unwrap_or(Map::new().into())).collect())
        }
        Value::Object(fields) => {
            let kept: Map<_, _> = fields.iter().filter_map(|(key, item)| Some((key.clone(), pruned(item)?))).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        scalar => Some(scalar.clone()),
    }
}

fn fits(pattern: &Value, got: &Value) -> bool {
    check(pattern, got, "").is_ok()
}

/// Whether the matcher holds, or nothing if `key` names none.
fn matcher(key: &str, want: &Value, got: &Value) -> Option<bool> {
    let size = got.as_str().map(str::len).or(got.as_object().map(Map::len)).unwrap_or(items(got).len());
    Some(match key {
        "$exactly" => pruned(want) == pruned(got),
        "$keys" => size == items(want).len() && items(want).iter().all(|key| got.get(key.as_str().unwrap()).is_some()),
        "$size" => *want == size,
        "$contains" => {
            let (texts, json) =
                (if want.is_array() { items(want) } else { std::slice::from_ref(want) }, got.to_string());
            texts.iter().all(|text| json.contains(text.as_str().unwrap()))
        }
        "$oneOf" => items(want).iter().any(|option| fits(option, got)),
        "$some" => items(got).iter().any(|item| fits(want, item)),
        "$json" => got.as_str().and_then(|text| serde_json::from_str(text).ok()).is_some_and(|got| fits(want, &got)),
        "$unordered" => {
            let mut left: Vec<_> = items(got).iter().collect();
            let take = |pattern| left.iter().position(|item| fits(pattern, item)).map(|at| left.remove(at)).is_some();
            items(want).iter().all(take) && left.is_empty()
        }
        _ => return None,
    })
}

/// An error names the first place where `got` does not fit the pattern `want`.
pub fn check(want: &Value, got: &Value, at: &str) -> Result<(), String> {
    let require = |holds: bool| {
        holds
            .then_some(())
            .ok_or_else(|| format!("{at}: expected {:.300}, got {:.300}", want.to_string(), got.to_string()))
    };
    match want {
        Value::Null => require(pruned(got).is_none()),
        Value::Array(patterns) => {
            require((got.is_array() || got.is_null()) && items(got).len() == patterns.len())?;
            (0..patterns.len()).try_for_each(|index| check(&want[index], &got[index], &format!("{at}[{index}]")))
        }
        Value::Object(patterns) => patterns.iter().try_for_each(|(key, pattern)| match matcher(key, pattern, got) {
            Some(holds) => require(holds),
            None => require(got.is_object()).and_then(|()| check(pattern, &got[key], &format!("{at}.{key}"))),
        }),
        scalar => require(scalar == got),
    }
}

#[test]
fn each_matcher_can_fail() {
    use serde_json::json;
    let got = json!({"a": [1, 2], "b": "{\"c\":3}"});
    for (holds, fails) in [
        (json!({"z": null}), json!({"a": null})),
        (json!({"a": [1, 2]}), json!({"a": [1]})),
        (json!({"a": {"$exactly": [1, 2]}}), json!({"$exactly": {"a": [1, 2]}})),
        (json!({"$keys": ["b", "a"]}), json!({"$keys": ["a"]})),
        (json!({"a": {"$size": 2}}), json!({"$size": 3})),
        (json!({"$contains": ["1,2", "c"]}), json!({"$contains": "2,1"})),
        (json!({"a": {"$oneOf": [0, [1, 2]]}}), json!({"a": {"$oneOf": [0]}})),
        (json!({"a": {"$some": 2}}), json!({"a": {"$some": 3}})),
        (json!({"b": {"$json": {"c": 3}}}), json!({"b": {"$json": {"c": 4}}})),
        (json!({"a": {"$unordered": [2, 1]}}), json!({"a": {"$unordered": [2]}})),
    ] {
        assert!(fits(&holds, &got) && !fits(&fails, &got), "{holds} {fails}");
    }
}
