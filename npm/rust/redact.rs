//! Cuts a context down to what the rules read.

use podballast_core::ops::redact;
use podballast_core::{Error, json};
use wasm_bindgen::prelude::*;

/// Answers as the JSON contract does, with the context in `ok`.
#[wasm_bindgen(js_name = redactContext)]
pub fn redact_context(context: &str, settings: &str) -> String {
    let settings = json::read(settings).map_err(|error: Error| error.under("settings"));
    match settings.and_then(|settings| redact::redact_context(context, &settings)) {
        Ok(context) => format!(r#"{{"ok":{context}}}"#),
        Err(error) => format!(r#"{{"error":{}}}"#, json::write(&error)),
    }
}
