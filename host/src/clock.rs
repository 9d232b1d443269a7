//! The time, as the core is told it.

use podballast_core::model::Time;
use std::time::{SystemTime, UNIX_EPOCH};

pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}
