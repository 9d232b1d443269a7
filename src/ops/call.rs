//! The JSON contract: an operation's name and input go in, and exactly one kind of answer comes out.

use crate::context::{Lookup, LookupError, Need};
use crate::{Error, json, quoted};
use serde::{Deserialize, Serialize};

/// The largest input that [`call`] reads. Twice that still fits in a wasm memory beside its views.
pub const MAX_INPUT_BYTES: usize = 1 << 30;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer<T> {
    Ok(T),
    Needs(Vec<Need>),
    Error(Error),
}

impl<T> From<Lookup<T>> for Answer<T> {
    fn from(result: Lookup<T>) -> Self {
        match result.map_err(LookupError::tidy) {
            Ok(value) => Self::Ok(value),
            Err(LookupError::Needs(needs)) => Self::Needs(needs),
            Err(LookupError::Error(error)) => Self::Error(error),
        }
    }
}

fn run<'a, Input: Deserialize<'a>, Output: Serialize>(text: &'a str, operation: fn(Input) -> Lookup<Output>) -> String {
    json::write(&Answer::from(json::read(text).map_err(LookupError::from).and_then(operation)))
}

fn refusal(error: Error) -> String {
    json::write(&Answer::<()>::Error(error))
}

/// Answers one call. The same input always gives the same bytes.
pub fn call(operation: &[u8], input: &[u8]) -> String {
    if input.len() > MAX_INPUT_BYTES {
        return refusal(Error::new(format!("the input is past the limit of {MAX_INPUT_BYTES} bytes")));
    }
    let text = match json::utf8(input) {
        Ok(text) => text,
        Err(error) => return refusal(error),
    };
    match operation {
        b"admit" => run(text, crate::ops::admit::admit),
        b"reconcile" => run(text, crate::ops::reconcile::reconcile),
        b"scale" => run(text, crate::ops::scale::scale),
        b"order" => run(text, crate::ops::order::order),
        b"rollout" => run(text, crate::ops::rollout::rollout),
        b"fit" => run(text, crate::ops::fit::fit),
        b"drain" => run(text, crate::ops::drain::drain),
        b"lint" => run(text, crate::ops::lint::lint),
        b"simulate" => run(text, crate::ops::simulate::simulate),
        other => {
            let known = "admit, reconcile, scale, order, rollout, fit, drain, lint and simulate";
            refusal(Error::new(format!(
                "{} is not an operation; they are {known}",
                quoted(&String::from_utf8_lossy(other))
            )))
        }
    }
}
