//! Points in time. The core is told the time; it never reads a clock.

use crate::json::Text;
use crate::quoted;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

pub const SECOND: i64 = 1000;

/// Milliseconds since 1970. It is written as Kubernetes writes times: RFC 3339, in whole UTC seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub struct Time(pub i64);

impl Time {
    pub fn parse(text: &str) -> Option<Self> {
        let time = OffsetDateTime::parse(text, &Rfc3339).ok()?;
        Some(Self(time.unix_timestamp() * SECOND + i64::from(time.millisecond())))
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
        // The years that RFC 3339 can write.
        let seconds = self.0.div_euclid(SECOND).clamp(-62_167_219_200, 253_402_300_799);
        let time = OffsetDateTime::from_unix_timestamp(seconds).unwrap_or(OffsetDateTime::UNIX_EPOCH);
        let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.to_hms());
        // A status holds hundreds of times, and padding each number through `write!` takes several times as long.
        let mut text = *b"0000-00-00T00:00:00Z";
        let pairs = [(year / 100) as u8, (year % 100) as u8, month.into(), day, hour, minute, second];
        let digits = pairs.into_iter().flat_map(|pair| [pair / 10, pair % 10]);
        text.iter_mut().filter(|byte| **byte == b'0').zip(digits).for_each(|(byte, digit)| *byte += digit);
        f.write_str(str::from_utf8(&text).unwrap_or_default())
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
