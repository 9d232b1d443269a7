//! A number of pods, or a percentage of them.

use crate::{Error, quoted};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use std::fmt;

/// Kubernetes' int-or-string. The string is checked when it is used, so that its error has a rule's words.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Amount"))]
#[serde(untagged)]
pub enum IntOrPercent {
    Count(i32),
    Text(String),
}

#[derive(Debug, Clone, Copy)]
pub enum Round {
    Up,
    Down,
}

impl IntOrPercent {
    pub fn percent(&self) -> Option<i64> {
        let Self::Text(text) = self else { return None };
        let digits = text.strip_suffix('%').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        digits.parse::<i32>().ok().map(i64::from)
    }

    /// How many pods this is, out of `total`.
    pub fn of(&self, total: i64, round: Round) -> Result<i64, Error> {
        match (self, self.percent()) {
            (Self::Count(count @ ..0), _) => Err(Error::new(format!("must not be negative, but is {count}"))),
            (Self::Count(count), _) => Ok(i64::from(*count)),
            (_, Some(percent)) => {
                let hundredths = percent.saturating_mul(total);
                Ok(hundredths.saturating_add(if matches!(round, Round::Up) { 99 } else { 0 }) / 100)
            }
            (Self::Text(text), None) => Err(Error::new(match text.parse::<u32>() {
                Ok(number) => format!("`\"{text}\"` is ambiguous: write `{number}` without quotes, or `{number}%`"),
                Err(_) => format!("{} is neither a whole number nor a percentage such as `25%`", quoted(text)),
            })),
        }
    }

    /// Checks that this, which stands at `path`, is a count or a percentage up to 100.
    pub fn check_share(&self, path: &str) -> Result<(), Error> {
        self.of(0, Round::Up).map_err(|error| error.under(path))?;
        match self.percent() {
            Some(percent @ 101..) => Err(Error::at(path, format!("must not be above 100%, but is {percent}%"))),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for IntOrPercent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl Visitor<'_> for Either {
            type Value = IntOrPercent;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number or a percentage")
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<IntOrPercent, E> {
                number.try_into().map(IntOrPercent::Count).map_err(|_| E::custom("the number is out of range"))
            }

            fn visit_str<E>(self, text: &str) -> Result<IntOrPercent, E> {
                Ok(IntOrPercent::Text(text.into()))
            }
        }
        deserializer.deserialize_any(Either)
    }
}
