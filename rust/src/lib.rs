//! Kubernetes pod-safety rules as pure functions: no I/O, no clock and no randomness.
//!
//! A [`Call`] puts one operation, such as [`Admit`] or [`Drain`], to a [`Context`] that holds the objects you have. Its
//! [`Answer`] is the result, or the [`Need`]s that you must meet before you ask again. Missing data never becomes an
//! allow.
//!
//! ```
//! use podballast::{Admit, Answer, Call, Context, admit::Reason};
//! use std::time::SystemTime;
//!
//! let manifests = r#"
//! apiVersion: policy.kruise.io/v1alpha1
//! kind: PodUnavailableBudget
//! metadata: { name: web }
//! spec: { selector: { matchLabels: { app: web } }, minAvailable: 1 }
//! ---
//! apiVersion: v1
//! kind: Pod
//! metadata: { name: web-0, labels: { app: web } }
//! status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
//! "#;
//! let context = Context::from_manifests(manifests, SystemTime::now())?;
//! let Answer::Done(decision) = Call::new(Admit::eviction("default", "web-0"), &context).answer()? else {
//!     panic!("the manifests hold all that the budget needs");
//! };
//! assert_eq!((decision.allowed, decision.reason), (false, Reason::BudgetExhausted));
//! # Ok::<(), podballast::Error>(())
//! ```
//!
//! The feature `k8s-openapi` adds `Object::from_resource`.
#![deny(missing_docs)]

#[macro_use]
mod operation;

pub mod admit;
mod call;
mod context;
pub mod drain;
pub mod effect;
mod error;
pub mod fit;
pub mod lint;
mod need;
mod object;
pub mod order;
pub mod reconcile;
pub mod rollout;
pub mod scale;
pub mod settings;
pub mod simulate;

pub use admit::Admit;
pub use call::{Answer, Call};
pub use context::Context;
pub use drain::Drain;
pub use error::{Error, ResolveError};
pub use fit::Fit;
pub use lint::Lint;
pub use need::{Kind, Need, Slot};
pub use object::{Object, Reference};
pub use operation::Operation;
pub use order::Order;
pub use reconcile::Reconcile;
pub use rollout::Rollout;
pub use scale::Scale;
pub use settings::Settings;
pub use simulate::Simulate;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guides/rust-crate.md")]
struct Manual;
