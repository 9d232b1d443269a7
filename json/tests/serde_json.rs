//! The reader must accept exactly what `serde_json` accepts, whether it decodes a value or passes over it.

use podballast_json::{self as json, Alike, GroupKey, Inherit, Raw, Shared};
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

#[derive(Debug, Default, serde::Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow)]
    group: GroupKey<json::Text<'a>>,
    shared: Shared<Value>,
}

impl Inherit for Item<'_> {
    fn inherit<'e>(&mut self, earlier: impl Fn(usize) -> Option<&'e Self>)
    where
        Self: 'e,
    {
        self.shared.inherit(|item| Some(&earlier(item)?.shared));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn repeats_in_a_list_change_nothing(
        pool in prop::collection::vec(values(), 1..4),
        picks in prop::collection::vec((0..3, any::<[Option<prop::sample::Index>; 2]>()), 0..8),
        cut in any::<Option<prop::sample::Index>>(),
    ) {
        let item = |(group, picks): &(i32, [Option<prop::sample::Index>; 2])| {
            let picked = ["skipped", "shared"].into_iter().zip(picks).filter_map(|(key, pick)| Some((key, pick.as_ref()?.get(&pool).clone())));
            Value::from_iter(picked.chain([("group", group.to_string().into())]))
        };
        let texts = Vec::from_iter(picks.iter().map(|pick| item(pick).to_string()));
        let texts = Vec::from_iter(texts.iter().map(String::as_str));
        let mut text: Vec<char> = Value::from_iter(picks.iter().map(item)).to_string().chars().collect();
        cut.map(|cut| text.remove(cut.index(text.len())));
        let text = String::from_iter(text);
        let shared = |items: Vec<Item<'_>>| items.into_iter().map(|item| (item.group.to_string(), Value::clone(&item.shared))).collect::<Vec<_>>();
        prop_assert_eq!(shared(json::read_alike(&texts).unwrap()), shared(texts.iter().map(|text| json::read(text).unwrap()).collect()));
        prop_assert_eq!(json::read(&text).map(|Alike(items)| shared(items)), json::read(&text).map(shared));
    }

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
