//! The first fields of a document, which show whether it is a Kubernetes object, and of which kind.

use podballast_core::context::RESOURCES;
use podballast_core::json::{self, Raw, Spanned, Text};
use podballast_core::rules::budget::Scope;
use podballast_core::{Error, quoted};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head<'a, Items: Default = Raw<'a>> {
    #[serde(borrow)]
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub metadata: Metadata<'a>,
    pub items: Items,
    pub spec: Raw<'a>,
}

/// The items of a list, each with its text.
pub type Items<'a> = Vec<Spanned<'a, Head<'a>>>;

/// An object's names, and a list's place among its pages.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub generate_name: Raw<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Raw<'a>,
    pub r#continue: Text<'a>,
    pub remaining_item_count: Option<usize>,
}

impl<'a> Head<'a> {
    /// Reads a document and its items in one pass, since a dump is nearly all items. `None` if either cannot be read.
    pub fn with_items(text: &'a str) -> Option<(Self, Items<'a>)> {
        let Head { api_version, kind, metadata, items, spec } = json::read(text).ok()?;
        let Spanned(read, items) = Option::unwrap_or(items, Spanned(Vec::new(), ""));
        Some((Self { api_version, kind, metadata, items: Raw(items), spec }, read))
    }

    pub fn has_items(&self) -> bool {
        self.items.0.starts_with('[')
    }

    pub fn is_list(&self) -> bool {
        self.kind.ends_with("List") && (self.has_items() || self.metadata.name.is_empty())
    }
}

/// Whether a document that cannot be read was meant as an object, or a list, of a kind that the rules read.
pub fn is_meant_as_object(text: &str) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Type<'a> {
        #[serde(borrow)]
        api_version: Raw<'a>,
        kind: Raw<'a>,
    }
    let types = if text.starts_with('[') { json::read(text) } else { json::read(text).map(|one| vec![one]) };
    types.unwrap_or_default().iter().any(|Type { api_version, kind }| {
        let (api_version, kind) = (api_version.0.trim_matches('"'), kind.0.trim_matches('"'));
        RESOURCES.iter().any(|known| known.kind == kind || known.api_versions.contains(&api_version))
    })
}

/// Fails for a budget whose namespace or selector no pod could have. It would cover nothing, and so go unnoticed.
pub fn check_reach(budget: &Head<'_>) -> Result<(), Error> {
    let namespace = &budget.metadata.namespace;
    if !namespace.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-') {
        return Err(Error::at("metadata.namespace", format!("{} is not a valid namespace", quoted(namespace))));
    }
    let Scope { selector, .. } = budget.spec.read("spec")?;
    selector.map_or(Ok(()), |selector| selector.check("spec.selector"))
}
