//! A fixed hash, for choices that must look random and be the same on every host.
//!
//! Pod names are made from it, so it must never change: FNV-1a, then SplitMix64's finishing step.

pub fn of(parts: &[&str]) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in parts.iter().flat_map(|part| part.bytes().chain([0xff])) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    }
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}

const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
/// How many suffixes there are.
pub const SUFFIXES: u64 = (ALPHABET.len() as u64).pow(5);

/// Five characters, from the alphabet that Kubernetes uses for generated names.
pub fn suffix(parts: &[&str]) -> String {
    spelled(of(parts))
}

/// The suffix with this number, modulo `SUFFIXES`.
pub fn spelled(number: u64) -> String {
    let base = ALPHABET.len() as u64;
    let digits = std::iter::successors(Some(number), |rest| Some(rest / base)).take(5);
    digits.filter_map(|rest| ALPHABET.get((rest % base) as usize)).map(|&byte| char::from(byte)).collect()
}
