//! The typed inputs and results say all that the JSON contract does.

use crate::cases::{Case, call, check_all, items, same};
use podballast::{
    Admit, Answer, Call, Context, Drain, Fit, Lint, Operation, Order, Reconcile, Rollout, Scale, Simulate,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

macro_rules! by_name {
    ($name:expr, $function:ident $arguments:tt) => {
        match $name {
            "admit" => $function::<Admit> $arguments,
            "reconcile" => $function::<Reconcile> $arguments,
            "scale" => $function::<Scale> $arguments,
            "order" => $function::<Order> $arguments,
            "rollout" => $function::<Rollout> $arguments,
            "fit" => $function::<Fit> $arguments,
            "drain" => $function::<Drain> $arguments,
            "lint" => $function::<Lint> $arguments,
            "simulate" => $function::<Simulate> $arguments,
            other => panic!("the library lacks the operation {other}"),
        }
    };
}

/// The library writes what is absent as `null` or empty, where the contract leaves it out.
fn without_blanks(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, without_blanks(value)));
            fields.filter(|(_, value)| !podballast_core::json::is_blank(value)).collect()
        }
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        scalar => scalar,
    }
}

fn answer<O: Operation<Output: Serialize> + DeserializeOwned>(input: &Value) -> Result<Value, String> {
    let operation: O = serde_json::from_str(&input.to_string()).map_err(|error| error.to_string())?;
    let context = Context::from_json(&input["context"].to_string()).map_err(|error| error.to_string())?;
    Ok(match Call::new(operation, &context).answer().map_err(|error| error.to_string())? {
        Answer::Done(result) => json!({"ok": result}),
        Answer::Needs(needs) => json!({"needs": needs}),
    })
}

#[test]
fn recorded_cases_have_the_answers_of_the_json_contract() {
    check_all("../tests/cases", |case @ Case { op, input, .. }| {
        if !case.is_in_sample() || !input["context"].is_object() || case.answer().get("error").is_some() {
            return Ok(());
        }
        // A case's owners are all there are, which the library never assumes.
        let mut input = input.clone();
        if input["context"]["ownersListedIn"].is_null() {
            input["context"]["ownersListedIn"] =
                if input["context"]["owners"].is_null() { json!([]) } else { json!(["*"]) };
        }
        let (expected, typed) = (call(op, &input.to_string()), by_name!(op.as_str(), answer(&input)));
        if items(&expected["needs"]).iter().any(|need| need["slot"] == "now") {
            return typed
                .err()
                .filter(|error| error.starts_with("context.now"))
                .map(drop)
                .ok_or("needs the time".into());
        }
        same(&without_blanks(expected), &without_blanks(typed?), "answer")
    });
}

/// A value that has every field of the schema, and of each choice the option at position `turn`.
fn sample(schema: &Value, all: &Value, turn: usize) -> Value {
    let choose = |options: &[Value]| {
        let options: Vec<_> = options.iter().filter(|option| **option != "null" && option["type"] != "null").collect();
        (!options.is_empty()).then(|| (options[turn % options.len()].clone(), turn / options.len()))
    };
    if let Some(reference) = schema["$ref"].as_str() {
        return sample(all.pointer(reference.trim_start_matches('#')).unwrap(), all, turn);
    }
    if let Some((option, turn)) = choose(items(&schema["oneOf"])).or(choose(items(&schema["anyOf"]))) {
        return sample(&option, all, turn);
    }
    if let Some(word) = schema.get("const").cloned().or(choose(items(&schema["enum"])).map(|(word, _)| word)) {
        return word;
    }
    match choose(items(&schema["type"])).map_or(schema["type"].clone(), |(name, _)| name).as_str() {
        Some("object") => match schema["properties"].as_object() {
            Some(fields) => fields.iter().map(|(name, field)| (name.clone(), sample(field, all, turn))).collect(),
            None => json!({"key": sample(&schema["additionalProperties"], all, turn)}),
        },
        Some("array") => json!([sample(&schema["items"], all, turn)]),
        Some("string") => "text".into(),
        Some("integer") => 1.into(),
        Some("boolean") => true.into(),
        _ => json!({"any": 1}),
    }
}

fn reread<T: DeserializeOwned + Serialize>(value: &Value) -> Value {
    let typed: T = serde_json::from_str(&value.to_string()).unwrap_or_else(|error| panic!("{error} in {value}"));
    let mut again = json!(typed);
    // A simulation's context gains an entry, which says that it has every owner.
    again.pointer_mut("/context/ownersListedIn").and_then(Value::as_array_mut).map(Vec::pop);
    without_blanks(again)
}

fn check_types<O: Operation<Output: Serialize> + DeserializeOwned>(mut input: Value, result: Value) {
    same(&without_blanks(result.clone()), &reread::<O::Output>(&result), "result").unwrap();
    let context = input["context"].take();
    same(&without_blanks(context.clone()), &reread::<Context>(&context), "context").unwrap();
    let mut again = reread::<O>(&input);
    // The contract gives every action all the fields that any of them has.
    for input in [&mut input, &mut again] {
        input.get_mut("action").into_iter().for_each(|action| *action = action["type"].clone());
    }
    same(&without_blanks(input), &again, "input").unwrap();
}

#[test]
fn every_field_and_word_of_the_schema_has_its_place_in_the_types() {
    let all = podballast_core::ops::schema::contract();
    for (name, operation) in all["properties"].as_object().unwrap() {
        for turn in 0..100 {
            let [input, result] = ["input", "ok"].map(|part| sample(&operation["properties"][part], &all, turn));
            by_name!(name.as_str(), check_types(input, result));
        }
    }
}
