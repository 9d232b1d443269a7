//! The error inside the reader. It replaces serde's messages with our own.

use crate::error::{Error, quoted};
use serde::de;
use std::fmt;

/// An [`Error`] that is one word wide, so that results stay in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BoxedError(pub Box<Error>);

impl BoxedError {
    #[cold]
    pub fn new(message: String) -> Self {
        Self(Box::new(Error::new(message)))
    }

    #[cold]
    pub fn under(self, parent: &str) -> Self {
        Self(Box::new(self.0.under(parent)))
    }

    #[cold]
    pub fn under_index(self, index: usize) -> Self {
        self.under(&format!("[{index}]"))
    }
}

impl de::Error for BoxedError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn invalid_value(_: de::Unexpected<'_>, _: &dyn de::Expected) -> Self {
        Self::new("the number is out of range".into())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new("this field is required".into()).under(field)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("{} is not one of {}", quoted(word), known.join(", ")))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        // No struct is without fields, so an empty list is `json::missing`, whose path is not static.
        if known.is_empty() {
            return Self::missing_field("").under(field);
        }
        Self::new(format!("unknown field; the fields are {}", known.join(", "))).under(field)
    }
}
