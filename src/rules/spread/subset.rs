//! One subset of a spread, in the spellings of v1alpha1 and v1beta1.

use crate::Error;
use crate::json::Raw;
use crate::model::{IntOrPercent, NodeTerm, PreferredTerm, Round, Toleration, WorkloadKind, check_each};
use serde::Deserialize;

/// A subset's required term, preferred terms and tolerations.
type Terms<R, P, T> = (Option<R>, Vec<P>, Vec<T>);

/// The terms stay text, so that they reach the pod with any fields that we do not know.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Subset<'a> {
    /// Unique within the spread.
    pub name: String,
    /// The most pods that it takes: a number, or a percentage of the target's replicas. Without it there is no cap.
    pub max_replicas: Option<IntOrPercent>,
    /// The v1beta1 name of `requiredNodeSelectorTerm`.
    #[serde(borrow)]
    #[cfg_attr(feature = "schema", schemars(with = "NodeTerm"))]
    required_node_selector: Raw<'a>,
    /// The nodes that its pods must run on.
    #[cfg_attr(feature = "schema", schemars(with = "NodeTerm"))]
    required_node_selector_term: Raw<'a>,
    /// The v1beta1 name of `preferredNodeSelectorTerms`.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<PreferredTerm>"))]
    preferred_node_selector: Raw<'a>,
    /// The nodes that its pods should run on if they can.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<PreferredTerm>"))]
    preferred_node_selector_terms: Raw<'a>,
    /// Added to each of its pods.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Toleration>"))]
    tolerations: Raw<'a>,
    /// A strategic merge patch for each of its pods.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Map<String, serde_json::Value>"))]
    pub patch: Raw<'a>,
}

impl<'a> Subset<'a> {
    /// The field in whichever version's spelling it has, with its name.
    fn either(beta: (Raw<'a>, &'static str), alpha: (Raw<'a>, &'static str)) -> (Raw<'a>, &'static str) {
        if beta.0.is_absent() { alpha } else { beta }
    }

    fn required_field(&self) -> (Raw<'a>, &'static str) {
        let alpha = (self.required_node_selector_term, "requiredNodeSelectorTerm");
        Self::either((self.required_node_selector, "requiredNodeSelector"), alpha)
    }

    fn preferred_field(&self) -> (Raw<'a>, &'static str) {
        let alpha = (self.preferred_node_selector_terms, "preferredNodeSelectorTerms");
        Self::either((self.preferred_node_selector, "preferredNodeSelector"), alpha)
    }

    /// The required term, the preferred terms and the tolerations.
    pub fn terms<R, P, T>(&self) -> Result<Terms<R, P, T>, Error>
    where
        R: Deserialize<'a>,
        P: Deserialize<'a>,
        T: Deserialize<'a>,
    {
        let ((required, required_path), (preferred, preferred_path)) = (self.required_field(), self.preferred_field());
        Ok((required.read(required_path)?, preferred.read(preferred_path)?, self.tolerations.read("tolerations")?))
    }

    pub(super) fn check(&self, target: WorkloadKind) -> Result<(), Error> {
        if self.name.is_empty() {
            return Err(Error::at("name", "this field is required"));
        }
        if let Some(cap) = &self.max_replicas {
            cap.of(0, Round::Up).map_err(|error| error.under("maxReplicas"))?;
            if target.is_stateful() && cap.percent().is_some() {
                return Err(Error::at("maxReplicas", "must be a number, since a StatefulSet's pods go by ordinal"));
            }
        }
        let (required, preferred, tolerations) = self.terms::<NodeTerm, PreferredTerm, Toleration>()?;
        required.iter().try_for_each(|term| term.check(true)).map_err(|error| error.under(self.required_field().1))?;
        check_each(&preferred, self.preferred_field().1, PreferredTerm::check)?;
        check_each(&tolerations, "tolerations", Toleration::check)
    }
}

pub(super) fn subset_path(index: usize) -> String {
    format!("spec.subsets[{index}]")
}
