//! What the operations have in common.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A question for the rules. With serde, each is read and written as its input in the JSON contract.
pub trait Operation: Serialize + Named {
    /// The result.
    type Output: DeserializeOwned;
}

/// Other crates cannot name this trait, so they cannot add operations.
pub trait Named {
    const NAME: &'static str;
}

macro_rules! operation {
    ($name:literal: $input:ty => $output:ty) => {
        impl crate::operation::Named for $input {
            const NAME: &'static str = $name;
        }

        impl crate::operation::Operation for $input {
            type Output = $output;
        }
    };
}

/// Declares structs that have the form of the JSON contract, and that may gain fields.
macro_rules! records {
    ($($record:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $record
    )*};
}

/// Declares enums of the JSON contract's words, which may gain variants.
macro_rules! words {
    ($($words:item)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        $words
    )*};
}
