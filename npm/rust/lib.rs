//! What the npm package's TypeScript calls.

mod redact;

use podballast_manifests::{Bundle, File, Scope, fill_variables};
use serde::Serialize;
use wasm_bindgen::prelude::*;

fn to_js(value: &impl Serialize) -> JsValue {
    value.serialize(&serde_wasm_bindgen::Serializer::json_compatible()).unwrap_or_else(Into::into)
}

/// Room for a call's input. JavaScript encodes straight into it, which is several times faster than passing a string.
#[wasm_bindgen]
pub struct Input(Vec<u8>);

#[wasm_bindgen]
impl Input {
    /// Nothing if the input is past the limit, or memory cannot hold it.
    pub fn with_room(bytes: usize) -> Option<Input> {
        // Zeroed allocation is one instruction where `resize` is a loop, but it traps if it fails; so it is tried first.
        let fits = bytes <= podballast_core::MAX_INPUT_BYTES
            && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok();
        fits.then(|| Self(vec![0; bytes]))
    }

    pub fn address(&mut self) -> usize {
        self.0.as_mut_ptr().expose_provenance()
    }

    /// Answers a call whose input is the first `length` bytes.
    pub fn call(self, operation: &str, length: usize) -> String {
        podballast_core::call(operation.as_bytes(), self.0.get(..length).unwrap_or_default())
    }
}

/// Files, sorted into a bundle. Failures are `{location, message}`.
#[wasm_bindgen]
#[derive(Default)]
pub struct Manifests(Bundle);

#[wasm_bindgen]
impl Manifests {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// `bytes` are UTF-8. Returns how many Kubernetes objects the file has.
    pub fn add(
        &mut self,
        name: String,
        bytes: Vec<u8>,
        namespace: Option<String>,
        is_for_lint: bool,
    ) -> Result<usize, JsValue> {
        let scope = Scope { namespace: namespace.as_deref(), is_exclusive: false, is_for_lint };
        let text = String::from_utf8(bytes).map_err(JsError::from)?;
        let file = File::read(name, if is_for_lint { fill_variables(&text).into() } else { text });
        let count = file.and_then(|file| self.0.add(file, scope)).map_err(|error| to_js(&error))?;
        self.0.unreadable.first().map_or(Ok(count), |error| Err(to_js(error)))
    }

    pub fn context(&self) -> Result<String, JsValue> {
        self.0.to_json().map_err(|error| to_js(&error))
    }

    pub fn warnings(&self) -> JsValue {
        to_js(&self.0.warnings)
    }

    pub fn locate(&self, api_version: &str, kind: &str, namespace: &str, name: &str, field: &str) -> JsValue {
        to_js(&self.0.locate(api_version, kind, namespace, name, field))
    }

    pub fn explain(&self, path: String, message: String) -> JsValue {
        to_js(&self.0.explain(&podballast_core::Error { path, message }))
    }
}

#[cfg(test)]
#[cfg(target_family = "wasm")]
mod tests {
    use super::*;
    use wasm_bindgen_test::wasm_bindgen_test;

    #[wasm_bindgen_test]
    fn a_call_reads_only_the_bytes_that_were_written() {
        let text = br#"{"context":{"budgets":[],"spreads":[]}}"#;
        let mut input = Input::with_room(text.len() + 9).unwrap();
        input.0[..text.len()].copy_from_slice(text);
        assert_eq!(input.call("reconcile", text.len()), r#"{"ok":{"budgets":[],"spreads":[],"effects":[]}}"#);
    }

    #[wasm_bindgen_test]
    fn an_input_past_the_limit_gets_no_room() {
        assert!(Input::with_room(podballast_core::MAX_INPUT_BYTES + 1).is_none());
    }

    #[wasm_bindgen_test]
    fn an_error_is_a_plain_object_with_its_line() {
        #[derive(serde::Deserialize)]
        struct ManifestError {
            location: Location,
        }
        #[derive(serde::Deserialize)]
        struct Location {
            file: String,
            line: usize,
        }
        let thrown =
            Manifests::new().add("a.yaml".into(), b"kind: Pod\n  bad: indent\n".into(), None, false).unwrap_err();
        let ManifestError { location } = serde_wasm_bindgen::from_value(thrown).unwrap();
        assert_eq!((location.file.as_str(), location.line), ("a.yaml", 2));
    }
}
