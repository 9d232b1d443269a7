//! Finds where JSON values end, checking their grammar and decoding nothing.

use wide::u8x16;

/// The grammar was broken at this offset.
#[derive(Debug, Clone, Copy)]
pub enum Stop {
    Malformed(usize),
    TooDeep(usize),
}

/// The byte at `at`, or 0, which no token starts with, past the end.
#[inline(always)]
pub fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline(always)]
fn lanes(bytes: &[u8], at: usize) -> Option<u8x16> {
    bytes.get(at..at.wrapping_add(16))?.try_into().ok().map(u8x16::from_array)
}

/// Like the slice's own method, which in wasm compares one byte at a time.
#[inline(always)]
pub fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    let Some(bytes) = bytes.get(..start.len()) else { return false };
    let differ =
        |a: &[u8; 16], b: &[u8; 16]| u8x16::from_array(*a).simd_eq(u8x16::from_array(*b)).to_bitmask() != 0xffff;
    match (bytes.last_chunk(), start.last_chunk()) {
        (Some(a), Some(b)) => {
            !differ(a, b) && !bytes.as_chunks().0.iter().zip(start.as_chunks().0).any(|(a, b)| differ(a, b))
        }
        _ if start.len() >= 8 => ends(bytes, u64::from_le_bytes) == ends(start, u64::from_le_bytes),
        _ if start.len() >= 4 => ends(bytes, u32::from_le_bytes) == ends(start, u32::from_le_bytes),
        _ => bytes.iter().zip(start).all(|(a, b)| a == b),
    }
}

/// The first and the last word, which together are all of a text that is at most twice as long.
#[inline(always)]
fn ends<const N: usize, Word>(bytes: &[u8], word: fn([u8; N]) -> Word) -> Option<(Word, Word)> {
    Some((word(*bytes.first_chunk()?), word(*bytes.last_chunk()?)))
}

/// Like `==`, which in wasm compares one byte at a time.
#[inline(always)]
pub fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && starts_with(a, b)
}

/// The next byte that is not white space, and its offset.
#[inline(always)]
pub fn token(bytes: &[u8], at: usize) -> (u8, usize) {
    match byte(bytes, at) {
        next @ b'!'.. => (next, at),
        _ => token_after_space(bytes, at),
    }
}

#[inline(never)]
fn token_after_space(bytes: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        match byte(bytes, at) {
            b'\n' => at += 1 + indentation(bytes, at + 1),
            b' ' | b'\t' | b'\r' => at += 1,
            next => return (next, at),
        }
    }
}

/// Counts up to 48 spaces. They are most of what `kubectl get -o json` prints, and a loop over them would be mispredicted.
#[inline(always)]
fn indentation(bytes: &[u8], at: usize) -> usize {
    let Some(line) = bytes.get(at..).and_then(<[u8]>::first_chunk::<48>) else { return 0 };
    let spaces =
        |at| lanes(line, at).map_or(0, |chunk| u64::from(chunk.simd_eq(u8x16::splat(b' ')).to_bitmask()) << at);
    (spaces(0) | spaces(16) | spaces(32)).trailing_ones() as usize
}

/// The offset of the next quote, backslash or control character.
#[inline(always)]
pub fn plain_run(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = lanes(bytes, at) {
        // Flipping one bit puts the quote right after the control characters, which saves a comparison.
        let flipped = chunk ^ u8x16::splat(2);
        let special = flipped.min(u8x16::splat(b' ')).simd_eq(flipped) | chunk.simd_eq(u8x16::splat(b'\\'));
        let found = special.to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    while !matches!(byte(bytes, at), b'"' | b'\\' | ..b' ') {
        at += 1;
    }
    at
}

/// From inside a string to just past its closing quote.
#[inline(always)]
pub fn string_end(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    loop {
        at = plain_run(bytes, at);
        match byte(bytes, at) {
            b'"' => return Ok(at + 1),
            b'\\' => match byte(bytes, at + 1) {
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => at += 2,
                b'u' if (2..6).all(|digit| byte(bytes, at + digit).is_ascii_hexdigit()) => at += 6,
                _ => return Err(Stop::Malformed(at + 1)),
            },
            _ => return Err(Stop::Malformed(at)),
        }
    }
}

#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Result<usize, Stop> {
    let mut at = start;
    while byte(bytes, at).is_ascii_digit() {
        at += 1;
    }
    if at == start { Err(Stop::Malformed(at)) } else { Ok(at) }
}

#[inline]
pub fn number_end(bytes: &[u8], mut at: usize) -> Result<usize, Stop> {
    at += usize::from(byte(bytes, at) == b'-');
    at = if byte(bytes, at) == b'0' { at + 1 } else { digits_end(bytes, at)? };
    if byte(bytes, at) == b'.' {
        at = digits_end(bytes, at + 1)?;
    }
    if matches!(byte(bytes, at), b'e' | b'E') {
        at = digits_end(bytes, at + 1 + usize::from(matches!(byte(bytes, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}

#[inline(always)]
pub fn word_end(bytes: &[u8], at: usize, word: &[u8]) -> Result<usize, Stop> {
    let end = at + word.len();
    if bytes.get(at..end) == Some(word) { Ok(end) } else { Err(Stop::Malformed(at)) }
}

/// Just past `wanted`, which must be the next token.
#[inline(always)]
fn past(bytes: &[u8], at: usize, wanted: u8) -> Result<usize, Stop> {
    if byte(bytes, at) == wanted {
        return Ok(at + 1);
    }
    let (next, at) = token_after_space(bytes, at);
    if next == wanted { Ok(at + 1) } else { Err(Stop::Malformed(at)) }
}

/// Also past the one space that follows it in indented JSON.
#[inline(always)]
pub fn past_colon(bytes: &[u8], at: usize) -> Result<usize, Stop> {
    let at = past(bytes, at, b':')?;
    Ok(if byte(bytes, at) == b' ' { at + 1 } else { at })
}

#[inline(always)]
fn key_end(bytes: &[u8], at: usize) -> Result<usize, Stop> {
    past_colon(bytes, string_end(bytes, past(bytes, at, b'"')?)?)
}

/// Just past the value at `at`, which may nest `room` levels.
#[inline(always)]
pub fn value_end(bytes: &[u8], at: usize, room: usize) -> Result<usize, Stop> {
    let (first, at) = token(bytes, at);
    match first {
        b'"' => string_end(bytes, at + 1),
        b'{' if room > 0 && byte(bytes, at + 1) == b'}' => Ok(at + 2),
        b'{' => object_end(bytes, at + 1, room),
        _ => other_end(bytes, at, room),
    }
}

#[inline(never)]
fn object_end(bytes: &[u8], at: usize, room: usize) -> Result<usize, Stop> {
    let room = room.checked_sub(1).ok_or(Stop::TooDeep(at))?;
    let (first, mut at) = token(bytes, at);
    if first == b'}' {
        return Ok(at + 1);
    }
    loop {
        match token(bytes, value_end(bytes, key_end(bytes, at)?, room)?) {
            (b',', comma) => at = comma + 1,
            (b'}', end) => return Ok(end + 1),
            (_, wrong) => return Err(Stop::Malformed(wrong)),
        }
    }
}

#[inline(never)]
fn other_end(bytes: &[u8], at: usize, room: usize) -> Result<usize, Stop> {
    match byte(bytes, at) {
        b'[' => {}
        b't' => return word_end(bytes, at, b"true"),
        b'f' => return word_end(bytes, at, b"false"),
        b'n' => return word_end(bytes, at, b"null"),
        _ => return number_end(bytes, at),
    }
    let room = room.checked_sub(1).ok_or(Stop::TooDeep(at))?;
    let (first, mut at) = token(bytes, at + 1);
    if first == b']' {
        return Ok(at + 1);
    }
    loop {
        match token(bytes, value_end(bytes, at, room)?) {
            (b',', comma) => at = comma + 1,
            (b']', end) => return Ok(end + 1),
            (_, wrong) => return Err(Stop::Malformed(wrong)),
        }
    }
}
