//! The rules that read a field. Each is one bit, so `BUDGET | SPREAD` names two.

pub type Readers = u32;

/// A budget's admission of a pod's disruption.
pub const BUDGET: Readers = 1;
/// A budget, only while a SidecarSet updates the pod.
pub const SIDECARS: Readers = 1 << 1;
/// A spread's admission of a pod.
pub const SPREAD: Readers = 1 << 2;
/// A spread, only to find the subset of a pod that it did not place.
pub const ADOPTION: Readers = 1 << 3;
/// A spread, only to try a subset's patch on a template, or on a pod that it adopts.
pub const PATCHES: Readers = 1 << 4;
/// A spread, only of its target: it reads replicas at any path, and checks and compares whole templates.
pub const TARGET: Readers = 1 << 5;
/// Deletion protection.
pub const PROTECTION: Readers = 1 << 6;
/// `reconcile`, beyond what admission reads.
pub const RECONCILE: Readers = 1 << 7;
/// `order` and `rollout`.
pub const ROLLOUT: Readers = 1 << 8;
/// The scheduler's rules, in `fit`, `drain` and `simulate`.
pub const SCHEDULING: Readers = 1 << 9;
pub const DRAIN: Readers = 1 << 10;
pub const LINT: Readers = 1 << 11;
/// No rule, but the webhook itself, as it looks after its own objects and Kruise's.
pub const WEBHOOK: Readers = 1 << 12;
/// Whether a second pod can run beside the first, in the webhook, `drain` and `lint`.
pub const SURGE: Readers = 1 << 13;
/// A budget, only of a pod that has been updated in place, or that pins a digest and whose spec has changed.
pub const IMAGES: Readers = 1 << 14;
/// A spread, only if its strategy is `Adaptive`.
pub const ADAPTIVE: Readers = 1 << 15;
/// A budget, only of a pod whose spec has changed, to see whether it pins a digest.
pub const DIGESTS: Readers = 1 << 16;

pub const ADMISSION: Readers = BUDGET | DIGESTS | IMAGES | SPREAD | ADAPTIVE | PROTECTION;
/// The operations that only answer questions. No admission host runs them.
pub const QUESTIONS: Readers = ROLLOUT | SCHEDULING | DRAIN | LINT;
pub const ALL: Readers = Readers::MAX;
