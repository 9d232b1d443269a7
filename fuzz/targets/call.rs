//! An operation's name, a newline, and its input. Every call must give exactly one kind of answer.
#![no_main]

use serde::de::IgnoredAny;
use std::collections::BTreeMap;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let answer = podballast_core::call(parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let fields: BTreeMap<&str, IgnoredAny> = serde_json::from_str(&answer).unwrap_or_default();
    assert!(matches!(Vec::from_iter(fields.into_keys())[..], ["ok" | "needs" | "error"]), "{answer}");
});
