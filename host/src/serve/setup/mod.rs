//! What every replica keeps current beside its caches: its features, its certificate and the webhook configurations.

pub mod configurations;
mod enforcement;
pub mod kruise;
mod maintenance;
mod path_secrets;
mod tls;
mod webhooks;

pub use configurations::watched_configurations;
pub use enforcement::Enforcement;
pub use maintenance::Maintenance;
pub use path_secrets::PathSecrets;
pub use tls::ServedCertificate;
