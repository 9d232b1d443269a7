//! What is read from the API server because a cache cannot give it, or may be too old.

use super::Entry;
use crate::context::{Need, RESOURCES, Resource, Slot};
use crate::model::{Reference, SECOND, Time};
use std::collections::BTreeMap;

/// How old the data behind a verdict may be. That leaves a second for the commit, within the promise of five.
pub(super) const MAX_AGE: i64 = 4 * SECOND;

/// A time in the future means that the clock was set back, and proves nothing.
pub(super) fn is_recent(at: Time, now: Time) -> bool {
    at <= now && now <= at.plus(MAX_AGE)
}

/// Whether podballast enforces objects of this kind, and keeps their statuses.
pub(super) fn is_rule(resource: &Resource) -> bool {
    matches!(resource.kind, "PodUnavailableBudget" | "WorkloadSpread")
}

/// One request to the API server, past every cache.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    /// One object or a whole list, as in the contract.
    Need(Need),
    /// The pods of a namespace that a label selector matches. An empty selector matches all.
    Pods { namespace: String, selector: String },
    /// A namespace's budgets or spreads of one kind, which go into the cache.
    Refresh { resource: &'static Resource, namespace: String },
}

impl Read {
    pub(super) fn pod(namespace: &str, name: &str) -> Self {
        Self::Need(Need::object(Slot::Pod, namespace, Reference::new("v1", "Pod", name)))
    }

    pub(super) fn all_pods(namespace: &str) -> Self {
        Self::Pods { namespace: namespace.into(), selector: String::new() }
    }

    /// The reads that show whether a namespace holds a budget or a spread.
    pub fn all_rules(namespace: &str) -> Vec<Self> {
        let rules = RESOURCES.iter().filter(|resource| matches!(resource.slot, Slot::Budgets | Slot::Spreads));
        rules.map(|resource| Self::Refresh { resource, namespace: namespace.into() }).collect()
    }

    pub(super) fn lists_pods(&self) -> bool {
        matches!(self, Self::Pods { .. })
    }
}

/// Why there is no decision.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}; grant that to its service account")]
    Forbidden(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    /// A drain retries a 429 and stops at anything else, so only a failure that may pass by itself gets one.
    pub fn code(&self) -> u16 {
        match self {
            Self::Invalid(_) => 400,
            Self::Forbidden(_) => 403,
            Self::Unavailable(_) => 429,
        }
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// Why there is no result yet.
#[derive(Debug)]
pub enum Pending {
    /// Make these reads, and ask again.
    Reads(Vec<Read>),
    Failed(Error),
}

#[derive(Clone)]
pub(super) struct Answer {
    /// When the request was sent. The objects are at least that new.
    pub at: Time,
    /// Empty for a named object that does not exist.
    pub entries: Result<Vec<Entry>, Error>,
}

/// The answers to the reads that were made for the work in hand. A failure stops only the work that needs that read.
#[derive(Clone, Default)]
pub struct Reads(pub(super) BTreeMap<Read, Answer>);

impl Reads {
    /// `at` is when the request was sent.
    pub fn insert(&mut self, read: Read, at: Time, entries: Result<Vec<Entry>, Error>) {
        self.0.insert(read, Answer { at, entries });
    }

    /// Whether an owner was read. Changes to those are not seen, so they must be polled.
    pub fn has_owners(&self) -> bool {
        self.0.keys().any(|read| matches!(read, Read::Need(need) if need.slot == Slot::Owners))
    }

    /// A list of all pods also answers a narrower one.
    pub(super) fn get(&self, read: &Read) -> Option<&Answer> {
        self.0.get(read).or_else(|| match read {
            Read::Pods { namespace, .. } => self.0.get(&Read::all_pods(namespace)),
            _ => None,
        })
    }
}
