//! A key of any length as whole words, so that it can be hashed, and compared with a key stored in atomics.
//!
//! A caller has often just written its key. A load that spans two of those stores waits for both, which
//! doubles the time of a lookup. `memcmp` and the usual hashers load 16 bytes or more; this loads 8.

pub const BLOCK_SIZE: usize = 16;

/// Blocks of two words. The last block ends where the key does, so it may overlap the one before it.
#[derive(Clone, Copy)]
pub struct KeyWords<'a> {
    leading: &'a [[u8; BLOCK_SIZE]],
    pub last: [usize; 2],
    pub len: usize,
}

/// How many blocks come before the last one in a key of `len` bytes.
#[inline(always)]
pub fn leading_blocks(len: usize) -> usize {
    len.saturating_sub(1) / BLOCK_SIZE
}

#[inline(always)]
fn words(block: &[u8; BLOCK_SIZE]) -> [usize; 2] {
    bytemuck::cast::<_, [usize; 2]>(*block).map(usize::from_le)
}

#[inline(always)]
fn folded_multiply(a: usize, b: usize) -> usize {
    let product = a as u128 * b as u128;
    product as usize ^ (product >> 64) as usize
}

impl<'a> KeyWords<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let len = bytes.len();
        if let Some(last) = bytes.last_chunk() {
            return Self { leading: bytes[..len - 1].as_chunks().0, last: words(last), len };
        }
        let last = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(&first), Some(&second)) => [first, second].map(usize::from_le_bytes),
            _ => [0, bytes.iter().rfold(0, |word, &byte| word << 8 | usize::from(byte))],
        };
        Self { leading: &[], last, len }
    }

    #[inline(always)]
    pub fn leading(&self) -> impl ExactSizeIterator<Item = [usize; 2]> {
        self.leading.iter().map(words)
    }

    /// Nobody can choose colliding keys without knowing `seeds`. `shape` separates keys that have equal words
    /// but another length or scope.
    ///
    /// The blocks go to two lanes in turn, so that their multiplications overlap.
    #[inline(always)]
    pub fn hash(&self, shape: usize, seeds: &[usize; 3]) -> usize {
        let [salt, lanes @ ..] = *seeds;
        let absorb = |[lane, other]: [usize; 2], [first, second]: [usize; 2]| {
            [other, folded_multiply(first ^ salt, second ^ lane)]
        };
        let [first, second] = absorb(self.leading().fold(lanes, absorb), self.last);
        folded_multiply(first ^ shape, second)
    }
}

/// Writes the key that had these words into `bytes`, which has its length.
pub fn restore(bytes: &mut [u8], leading: impl Iterator<Item = usize>, last: [usize; 2]) {
    for (place, word) in bytes.as_chunks_mut().0.iter_mut().zip(leading) {
        *place = word.to_le_bytes();
    }
    match bytes.len() {
        len @ ..8 => bytes.copy_from_slice(&last[1].to_le_bytes()[..len]),
        len => {
            bytes[len.saturating_sub(BLOCK_SIZE)..][..8].copy_from_slice(&last[0].to_le_bytes());
            bytes[len - 8..].copy_from_slice(&last[1].to_le_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const SEEDS: [usize; 3] = [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344, 0xa409_3822_299f_31d0];

    #[test]
    fn every_bit_and_the_length_change_the_hash_and_survive_the_trip_through_words() {
        let mut hashes = HashSet::new();
        for len in 0..=80 {
            for bit in 0..=len * 8 {
                let mut key = vec![0; len];
                key.iter_mut().skip(bit / 8).take(1).for_each(|byte| *byte = 1 << (bit % 8));
                let words = KeyWords::new(&key);
                assert!(hashes.insert(words.hash(len, &SEEDS)), "length {len}, bit {bit}");
                let mut restored = vec![0xff; len];
                restore(&mut restored, words.leading().flatten(), words.last);
                assert_eq!(restored, key);
            }
        }
    }

    #[test]
    fn keys_that_collide_under_one_seed_do_not_under_another() {
        // A first word that equals the salt multiplies the second by zero.
        let keys: Vec<_> = (0..100).map(|n| [SEEDS[0], n].map(usize::to_le_bytes).concat()).collect();
        let distinct =
            |seeds| HashSet::<_>::from_iter(keys.iter().map(|key| KeyWords::new(key).hash(16, seeds))).len();
        assert_eq!(distinct(&SEEDS), 1);
        assert_eq!(distinct(&[SEEDS[2], SEEDS[0], SEEDS[1]]), 100);
    }
}
