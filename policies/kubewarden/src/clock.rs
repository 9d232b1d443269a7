//! The host's clock, which it lends through WASI.
#![allow(unsafe_code, reason = "WASI's functions are imports")]

use podballast_core::Error;
use podballast_core::model::Time;
use std::mem::MaybeUninit;
use wasi::{Errno, Subscription, SubscriptionClock, SubscriptionU, SubscriptionUU};

const NANOS_PER_MILLI: u64 = 1_000_000;

fn failed(errno: Errno) -> Error {
    Error::new(format!("the host's clock failed with error {}", errno.raw()))
}

pub fn now() -> Result<Time, Error> {
    // SAFETY: the call takes no pointer of ours.
    let nanos = unsafe { wasi::clock_time_get(wasi::CLOCKID_REALTIME, NANOS_PER_MILLI) }.map_err(failed)?;
    Ok(Time((nanos / NANOS_PER_MILLI) as i64))
}

pub fn sleep_until(time: Time) -> Result<(), Error> {
    let timeout = u64::try_from(time.0 - now()?.0).unwrap_or(0) * NANOS_PER_MILLI;
    let clock = SubscriptionClock { id: wasi::CLOCKID_MONOTONIC, timeout, precision: 0, flags: 0 };
    let u = SubscriptionU { tag: wasi::EVENTTYPE_CLOCK.raw(), u: SubscriptionUU { clock } };
    // SAFETY: the host reads one subscription, and writes at most one event.
    unsafe { wasi::poll_oneoff(&Subscription { userdata: 0, u }, MaybeUninit::uninit().as_mut_ptr(), 1) }
        .map_err(failed)?;
    Ok(())
}
