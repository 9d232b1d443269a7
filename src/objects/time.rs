//! Points in time. The core is told the time; it never reads a clock.

use crate::error::quoted;
use crate::json::Text;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

pub const SECOND: i64 = 1000;

/// Milliseconds since 1970. It is written as Kubernetes writes times: RFC 3339, in whole UTC seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct Time(pub i64);

impl Time {
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<Timestamp>().ok().map(|time| Self(time.as_millisecond()))
    }

    #[must_use]
    pub fn plus(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    /// The time as it reads once it is stored.
    #[must_use]
    pub fn floor(self) -> Self {
        Self(self.0 - self.0.rem_euclid(SECOND))
    }

    #[must_use]
    pub fn ceil(self) -> Self {
        self.plus(SECOND - 1).floor()
    }

    /// The earlier of two times that may be absent.
    pub fn earliest(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).min()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_second(self.0.div_euclid(SECOND)).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format!("{} is not an RFC 3339 time", quoted(&text))))
    }
}
