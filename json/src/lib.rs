//! Reads JSON text into borrowed views.
//!
//! Rules read about a tenth of a pod, so the cost of a call is the cost of getting past the rest. This
//! serde reader checks that rest without decoding it, and knows the path of an error at no cost to
//! input that has none. As in Kubernetes, a field that is `null` is absent.

mod access;
mod alike;
mod boxed_error;
mod deserializer;
mod document;
mod equivalence;
mod error;
mod memory;
mod reader;
mod scan;
mod text;

pub use alike::{Alike, GroupKey, Inherit, Shared};
pub use document::{missing, read, read_alike, read_each, utf8, write};
pub use equivalence::{equivalent, is_blank};
pub use error::{Error, quoted};
pub use reader::MAX_DEPTH;
pub use text::{LazyText, Raw, Spanned, Text, compare};
