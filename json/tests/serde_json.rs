//! The reader must accept exactly what `serde_json` accepts, whether it decodes a value or passes over it.

use podballast_json::{self as json, Raw};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;
use serde_json::Value;

fn values() -> impl Strategy<Value = Value> {
    let text = "(\\PC|[\"\\\\\\x00-\\x1f]){0,40}";
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    scalar.prop_recursive(5, 40, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_agrees_with_serde_json(
        value in values(),
        is_pretty in any::<bool>(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[]\\[{}\",:\\\\ \t\n0-9eE.+utfn-]?"), 0..3),
    ) {
        let mut text: Vec<String> = if is_pretty { format!("{value:#}") } else { value.to_string() }.chars().map(String::from).collect();
        for (index, replacement) in edits {
            *index.get_mut(&mut text) = replacement;
        }
        let text = text.concat();
        prop_assert_eq!(json::read::<Value>(&text).ok(), serde_json::from_str::<Value>(&text).ok());
        let passed = json::read::<Raw<'_>>(&text).ok().map(|raw| raw.0);
        prop_assert_eq!(passed, serde_json::from_str::<IgnoredAny>(&text).ok().map(|_| text.trim_matches([' ', '\n', '\t'])));
    }
}
