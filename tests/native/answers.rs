//! Each case gets the answer that it expects.

use crate::cases::{Case, call, check_all, items, same};
use crate::pattern;
use serde_json::{Map, Value, json};

#[test]
fn every_case_gets_the_answer_that_it_expects() {
    check_all("tests/cases", check);
}

fn check(case @ Case { op, input, expect, .. }: &Case) -> Result<(), String> {
    let answer = case.answer();
    let kind = answer.as_object().filter(|answer| answer.len() == 1).and_then(|answer| answer.keys().next());
    if kind.is_none_or(|kind| expect.get(kind).is_none()) {
        return Err(format!("expected {:.300}, got {:.300}", expect.to_string(), answer.to_string()));
    }
    let ok = &answer["ok"];
    if ok.is_null() || input.is_null() {
        return pattern::check(expect, answer, "");
    }
    if op == "admit" && [&ok["reason"], &ok["message"]].iter().any(|text| text.as_str().is_none_or(str::is_empty)) {
        return Err("a decision needs a reason and a message".into());
    }
    if ok["allowed"] == false && !(items(&ok["effects"]).is_empty() && items(&ok["patch"]).is_empty()) {
        return Err("a denial has no effects and no patch".into());
    }
    let mut object = input["request"].get("request").unwrap_or(&input["request"])["object"].clone();
    if let Some(patch) = ok.get("patch") {
        let patch: json_patch::Patch = serde_json::from_value(patch.clone()).unwrap();
        json_patch::patch(&mut object, &patch).map_err(|error| error.to_string())?;
    }
    let mut seen = json!({"ok": ok, "object": object});
    if expect.get("after").is_some() || !items(&ok["effects"]).is_empty() {
        seen["after"] = committed(&input["context"], items(&ok["effects"]))?;
    }
    pattern::check(expect, &seen, "")?;

    let mut reversed = input.clone();
    let slots = reversed.get_mut("context").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    slots.filter_map(Value::as_array_mut).for_each(|objects| objects.reverse());
    same(answer, &call(op, &reversed.to_string()), "with the slots reversed, the answer")
}

/// The context's objects by `Kind/name`, once the effects are committed.
fn committed(context: &Value, effects: &[Value]) -> Result<Value, String> {
    let slots = context.as_object().into_iter().flat_map(Map::values);
    let listed = slots.flat_map(|slot| if slot.is_array() { items(slot) } else { std::slice::from_ref(slot) });
    let mut objects: Vec<Value> = listed.filter(|object| object.get("metadata").is_some()).cloned().collect();
    let title =
        |kind: &Value, name: &Value| format!("{}/{}", kind.as_str().unwrap_or("Pod"), name.as_str().unwrap_or(""));
    for effect in effects {
        let target = &effect["target"];
        let wanted = title(&target["kind"], &target["name"]);
        let is_target = |object: &Value| {
            let metadata = &object["metadata"];
            title(&object["kind"], &metadata["name"]) == wanted && metadata["namespace"] == target["namespace"]
        };
        let index = objects.iter().position(is_target).ok_or(format!("an effect names {wanted}, which is absent"))?;
        let object = &mut objects[index];
        match effect["action"].as_str().unwrap() {
            "setStatus" if target["resourceVersion"] == object["metadata"]["resourceVersion"] => {
                object["status"] = effect["status"].clone();
            }
            "annotate" => {
                for map in ["annotations", "labels"] {
                    for (key, value) in effect[map].as_object().into_iter().flatten() {
                        object["metadata"][map][key] = value.clone();
                    }
                }
            }
            "delete" => drop(objects.remove(index)),
            _ => return Err(format!("the effect {effect} cannot be committed")),
        }
    }
    Ok(objects.into_iter().map(|object| (title(&object["kind"], &object["metadata"]["name"]), object)).collect())
}
