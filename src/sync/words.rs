//! Hashes and compares short keys without a call.
//!
//! A caller has often just written its key. A load that spans two of those stores waits for both, which
//! doubles the time of a lookup; `memcmp` and the usual hashers make such loads, and this does not.

/// A key as whole 16-byte blocks, and the rest in two words.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    blocks: &'a [[u8; 16]],
    tail: [u64; 2],
    len: usize,
}

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
const SALT: u64 = 0x243f_6a88_85a3_08d3;

/// Spreads a word's bits, as a word table needs. Different words stay different.
///
/// Pointers often lie at even steps, some of which one multiplication alone would crowd together.
#[inline(always)]
pub fn scatter(word: usize) -> usize {
    (word as u64).wrapping_mul(ODD).swap_bytes().wrapping_mul(ODD) as usize
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Up to 7 bytes. Among slices of one length, only equal ones give the same word.
#[inline(always)]
fn pack(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_ne_bytes(first)) << 32 | u64::from(u32::from_ne_bytes(last))
        }
        _ if bytes.is_empty() => 0,
        _ => {
            u64::from(bytes[0]) << 16
                | u64::from(bytes[bytes.len() / 2]) << 8
                | u64::from(bytes[bytes.len() - 1])
        }
    }
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let (blocks, rest) = bytes.as_chunks();
        let tail = match rest.split_first_chunk() {
            Some((&word, rest)) => [u64::from_ne_bytes(word), pack(rest)],
            None => [0, pack(rest)],
        };
        Self { blocks, tail, len: bytes.len() }
    }

    /// Each block has its own salt instead of its predecessor's hash, so the multiplications overlap.
    #[inline(always)]
    pub fn hash(&self, seed: u32) -> usize {
        let mut salt = (SALT ^ (u64::from(seed) << 32) ^ self.len as u64).wrapping_mul(ODD);
        let mut hash = fold(self.tail[0] ^ ODD, self.tail[1] ^ salt);
        for block in self.blocks {
            let block = u128::from_ne_bytes(*block);
            salt = salt.wrapping_add(ODD);
            hash ^= fold(block as u64 ^ ODD, (block >> 64) as u64 ^ salt);
        }
        hash.wrapping_mul(ODD) as usize
    }

    #[inline(always)]
    pub fn matches(&self, bytes: &[u8]) -> bool {
        bytes.len() == self.len && {
            let other = Words::new(&bytes[..self.len]);
            self.tail[0] == other.tail[0]
                && self.tail[1] == other.tail[1]
                && self.blocks.iter().zip(other.blocks).all(|(a, b)| a == b)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_bit_and_the_length_change_both_the_hash_and_the_verdict() {
        let mut hashes = HashSet::new();
        for len in 0..=80 {
            let zeros = vec![0; len];
            let words = Words::new(&zeros);
            assert!(words.matches(&zeros) && !words.matches(&vec![0; len + 1]));
            assert!(hashes.insert(words.hash(0)) && hashes.insert(words.hash(1)));
            for bit in 0..len * 8 {
                let mut other = zeros.clone();
                other[bit / 8] = 1 << (bit % 8);
                assert!(!words.matches(&other), "length {len}, bit {bit}");
                assert!(hashes.insert(Words::new(&other).hash(0)), "length {len}, bit {bit}");
            }
        }
    }

    #[test]
    fn evenly_spaced_pointers_do_not_crowd() {
        for step in (0..40).flat_map(|power| [1 << power, 3 << power, 1000 << power]) {
            let mut buckets = [0; 1024];
            (0..1024).for_each(|index| buckets[scatter(0x7f00_0000_0000 + index * step) >> 54] += 1);
            assert!(buckets.iter().all(|&count| count < 12), "step {step:#x}");
        }
    }
}
