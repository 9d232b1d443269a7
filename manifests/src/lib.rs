//! Sorts the YAML and JSON that users have into a context bundle, and finds the line behind any path in it.

mod bundle;
mod definition;
mod error;
mod file;
mod head;
mod large_list;
mod pages;
mod targets;
mod variables;
mod yaml;

pub use bundle::{Bundle, Scope};
pub use definition::Definition;
pub use error::{Location, ManifestError};
pub use file::File;
pub use variables::fill_variables;
