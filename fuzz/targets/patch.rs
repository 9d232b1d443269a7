//! `[pod, patch]`. The JSON patch that we send for a merge must turn the pod into the merged one.
#![no_main]

use podballast_core::model::patch::{apply, diff, merge_into_pod};
use serde_json::{Map, Value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((pod, patch)) = serde_json::from_slice::<(Map<String, Value>, Value)>(bytes) else { return };
    let mut pod = Value::Object(pod);
    let mut merged = pod.clone();
    if merge_into_pod(&mut merged, &patch).is_ok() {
        let operations = diff(&pod, &merged);
        apply(&mut pod, &operations);
        assert_eq!(pod, merged);
    }
});
