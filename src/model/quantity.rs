//! Resource quantities, such as `250m` and `1Gi`.

use serde_json::Value;

/// The quantity in billionths, or nothing if it is not one.
pub fn nanos(quantity: &Value) -> Option<i128> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    let digits_end = text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len());
    let (number, suffix) = text.split_at_checked(digits_end)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (tens, twos): (i32, u32) = match suffix {
        "n" => (-9, 0),
        "u" => (-6, 0),
        "m" => (-3, 0),
        "" => (0, 0),
        _ => {
            let step = |units: [&str; 6]| (1..).zip(units).find(|(_, unit)| *unit == suffix).map(|(step, _)| step);
            match (step(["k", "M", "G", "T", "P", "E"]), step(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])) {
                (Some(step), _) => (step * 3, 0),
                (_, Some(step)) => (0, step.unsigned_abs() * 10),
                _ => (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0),
            }
        }
    };
    let value = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(1 << twos)?;
    let shift = tens.checked_add(9)?.checked_sub(fraction.len().try_into().ok()?)?;
    let scale = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift >= 0 { value.checked_mul(scale) } else { Some(value / scale) }
}

/// Whether two quantities, either of which may be absent, are the same amount.
pub fn equal(a: Option<&Value>, b: Option<&Value>) -> bool {
    a == b || a.and_then(nanos).is_some_and(|a| Some(a) == b.and_then(nanos))
}
