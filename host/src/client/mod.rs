//! The API server, for the command line and the webhook alike.

mod api;

pub use api::*;
