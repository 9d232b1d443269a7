//! Checks that a list which the API server sent in pages is there whole.

use crate::head::Head;
use crate::{Location, ManifestError};

#[derive(Clone)]
struct Page {
    /// The pages of one list share their kind and resource version.
    list: (String, String),
    items: usize,
    has_next: bool,
    remaining: Option<usize>,
    location: Location,
}

#[derive(Default)]
pub struct Pages(Vec<Page>);

impl Pages {
    pub fn add(&mut self, list: &Head<'_>, items: usize, location: impl FnOnce() -> Location) {
        let version = list.metadata.resource_version.0.trim_matches('"');
        let remaining = list.metadata.remaining_item_count;
        let has_next = !list.metadata.r#continue.is_empty() || remaining.is_some_and(|count| count > 0);
        let location = if has_next { location() } else { Location::default() };
        self.0.push(Page { list: (list.kind.to_string(), version.into()), items, has_next, remaining, location });
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn check(&self) -> Result<(), ManifestError> {
        let follows = |page: &Page, next: &Page| {
            let is_same_list = next.list == page.list && !page.list.1.is_empty() && !std::ptr::eq(page, next);
            is_same_list
                && page.remaining.map_or(!next.has_next, |count| count == next.items + next.remaining.unwrap_or(0))
        };
        match self.0.iter().find(|page| page.has_next && !self.0.iter().any(|next| follows(page, next))) {
            Some(page) => Err(ManifestError::new(
                page.location.clone(),
                "this is one page of a list, and the next is missing; save the whole list",
            )
            .of_partial_dump()),
            None => Ok(()),
        }
    }
}
