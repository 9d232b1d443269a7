//! The real caches, batches and passes, on a simulated API server and clock.

mod api_server;
mod cache;
mod many_budgets;
mod properties;
mod simulation;
