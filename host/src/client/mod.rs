//! The API server, for the command line and the webhook alike.

mod api;
mod connection;
mod discovery;
mod endpoint;
mod error;

pub use api::{Api, Page};
pub use connection::{Connection, runtime};
pub use endpoint::{Endpoint, api_resource, collection, definitions};
pub use error::{Error, Result, found};
