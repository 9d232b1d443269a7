//! The list of fields is complete: cutting a context down to it changes no answer.

use crate::cases::{Case, call, check_all, items, same};
use podballast_core::context::Cluster;
use podballast_core::json;
use podballast_core::model::{Settings, fields};
use podballast_core::ops::redact::redact_context;
use serde_json::Value;

/// The input with its context as a share link has it. Nothing if the context cannot be read at all.
fn redacted(input: &Value) -> Option<Value> {
    let (context, settings) = (input.get("context")?.to_string(), input["settings"].to_string());
    let settings: Option<Settings> = json::read(&settings).ok()?;
    json::read::<Cluster<'_>>(&context).ok()?;
    let mut input = input.clone();
    input["context"] = redact_context(&context, &settings.unwrap_or_default()).unwrap().parse().unwrap();
    Some(input)
}

/// Objects are sorted when they are cut down, so the index in an error's path may change.
fn compare(mut whole: Value, mut narrowed: Value) -> Result<(), String> {
    for answer in [&mut whole, &mut narrowed] {
        if let Some(Value::String(path)) = answer.pointer_mut("/error/path") {
            path.retain(|c| !c.is_ascii_digit());
        }
    }
    same(&whole, &narrowed, "answer")
}

fn patches(input: &Value) -> impl Iterator<Item = &Value> {
    let subsets = items(&input["context"]["spreads"]).iter().flat_map(|spread| items(&spread["spec"]["subsets"]));
    subsets.filter_map(|subset| subset.get("patch"))
}

/// A subset's patch is copied into a placement and an adoption, with its placeholders.
fn drop_copies_of_patches(answer: &mut Value) {
    answer.pointer_mut("/ok/patch").map(Value::take);
    let effects = answer.pointer_mut("/ok/effects").and_then(Value::as_array_mut).into_iter().flatten();
    for annotations in effects.filter_map(|effect| effect.get_mut("annotations")?.as_object_mut()) {
        annotations.retain(|key, _| key.ends_with("/matched-workloadspread") || key.ends_with("/pod-deletion-cost"));
    }
}

#[test]
fn every_case_has_the_same_answer_as_a_share_link() {
    check_all("tests/cases", |case @ Case { op, input, .. }| {
        let Some(cut) = redacted(input) else { return Ok(()) };
        let (mut whole, mut narrowed) = (case.answer().clone(), call(op, &cut.to_string()));
        if patches(&cut).any(|patch| patches(input).all(|original| original != patch)) {
            [&mut whole, &mut narrowed].into_iter().for_each(drop_copies_of_patches);
        }
        compare(whole, narrowed)
    });
}

#[test]
fn lint_and_drain_say_the_same_of_the_cases_contexts_as_a_share_link() {
    check_all("tests/cases", |case @ Case { input, .. }| {
        if !case.is_in_sample() {
            return Ok(());
        }
        let input = serde_json::json!({"context": input["context"]});
        let Some(cut) = redacted(&input) else { return Ok(()) };
        ["lint", "drain"].iter().try_for_each(|op| compare(call(op, &input.to_string()), call(op, &cut.to_string())))
    });
}

#[test]
fn admission_and_reconcile_have_the_same_answer_from_the_webhooks_caches() {
    check_all("tests/cases", |case @ Case { op, input, .. }| {
        // The caches hold too little of a pod's spec to see that it has a subset's patch, which breaks ties in adoption.
        let may_adopt_by_patch =
            input["context"]["nodes"].is_array() && patches(input).any(|p| p.get("spec").is_some());
        if !matches!(op.as_str(), "admit" | "reconcile") || case.text.is_some() || may_adopt_by_patch {
            return Ok(());
        }
        let trimmed = |object: &Value| {
            let [api_version, kind] =
                [("apiVersion", "v1"), ("kind", "Pod")].map(|(key, or)| object[key].as_str().unwrap_or(or));
            fields::trim(api_version, kind, &object.to_string()).map_or(object.clone(), |text| text.parse().unwrap())
        };
        let mut cut = input.clone();
        for slot in ["pods", "owners", "budgets", "spreads", "nodes", "claims"] {
            if input["context"][slot].is_array() {
                cut["context"][slot] = items(&input["context"][slot]).iter().map(trimmed).collect();
            }
        }
        compare(case.answer().clone(), call(op, &cut.to_string()))
    });
}
