//! The watch caches, and the reads and writes that go past them to the API server.

mod read;
mod store;
mod watch;
mod write;

pub use read::PARALLEL_REQUESTS;
pub use store::{Change, Store, off_thread};
pub use watch::start_watches;
pub use write::change_pod;
