//! The hash table that finds the index of a dictionary's key.
//!
//! Keys are looked up a block at a time, in small loops that take four in a turn. No branch in those depends on what
//! the table holds, so the processor works on many keys at once, and has no guess to get wrong.

use std::arch::wasm32::{
    u32x4, u32x4_extract_lane, u32x4_lt, u32x4_min, u32x4_mul, u32x4_shr, u32x4_shuffle, u32x4_splat, v128, v128_and,
    v128_any_true, v128_or, v128_xor,
};

use crate::key::Key;

/// How many keys are looked up together. Each has a bit in a word.
pub const BLOCK: usize = 64;
/// Keys that were made to collide would take quadratic time. Past this many buckets, one gets a second entry instead.
/// The file is then still valid, but pyarrow misreads the column if it is asked to keep the dictionary.
const MAX_PROBES: usize = 64;
/// A larger table does not stay in a core's cache.
const CACHE_SIZE: usize = 1 << 20;
/// The bits of a slot that are not its index. A row group has at most 2^20 values.
const TAG: u32 = u32::MAX << 20;
/// The highest bit, which every hash has, and so every slot that is not empty.
const IN_USE: u32 = 1 << 31;
const MULTIPLIERS: [u32; 3] = [0x9e37_79b1, 0x85eb_ca77, 0xc2b2_ae3d];

/// Four slots, which fill from the first on. One is 0 if it is empty, and otherwise holds a hash's [`TAG`] plus an index.
type Bucket = v128;

#[derive(Default)]
pub struct HashTable {
    /// The keys, by their indices.
    keys: Vec<Key>,
    /// They are at most half full, and their number is a power of two. A key is in the bucket that its hash names, or
    /// if that was full, in the next one that was not.
    buckets: Vec<Bucket>,
    /// How many of the keys are in no bucket, and so cannot be found.
    unlisted: usize,
}

impl HashTable {
    #[inline(always)]
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub fn memory(&self) -> usize {
        self.keys.capacity() * size_of::<Key>() + size_of_val(self.buckets.as_slice())
    }

    /// Gives their indices to the keys that are in their first bucket, as nearly all known ones are. Returns a bit for
    /// each of those.
    #[inline(never)]
    pub fn find_known(&self, keys: &[Key; BLOCK], hashes: &[u32; BLOCK], indices: &mut [u32; BLOCK]) -> u64 {
        let (buckets, known) = (self.buckets.as_slice(), self.keys.as_slice());
        if known.is_empty() || buckets.is_empty() {
            return 0;
        }
        let last = u32x4_splat(known.len() as u32 - 1);
        for (hashes, indices) in hashes.as_chunks::<4>().0.iter().zip(indices.as_chunks_mut().0) {
            let tags = v128_and(vector(*hashes), u32x4_splat(TAG));
            let slots = transpose(hashes.map(|hash| buckets[hash as usize & (buckets.len() - 1)]));
            // Only a slot with the same tag leaves a number as low as an index.
            *indices = lanes(slots.iter().fold(last, |least, &slots| u32x4_min(least, v128_xor(slots, tags))));
        }
        let mut found = 0;
        for (keys, indices) in keys.as_chunks::<8>().0.iter().zip(indices.as_chunks::<8>().0) {
            let bit = |at: usize| u64::from(known[indices[at] as usize] == keys[at]) << at;
            found = found >> 8 | (0..8).fold(0, |bits, at| bits | bit(at)) << (BLOCK - 8);
        }
        found
    }

    /// Returns the index of an equal key that `is_same` accepts, or else adds `key` and returns its index as the error.
    #[inline(always)]
    pub fn find_or_add(&mut self, key: &Key, hash: u32, is_same: impl Fn(usize) -> bool) -> Result<u32, u32> {
        if self.keys.len() - self.unlisted >= self.buckets.len() * 2 {
            self.rebuild();
        }
        let (mask, count) = (self.buckets.len() - 1, self.keys.len() as u32);
        for probe in 0..MAX_PROBES {
            let bucket = &mut self.buckets[(hash as usize).wrapping_add(probe) & mask];
            let indices = v128_xor(*bucket, u32x4_splat(hash & TAG));
            if v128_any_true(u32x4_lt(indices, u32x4_splat(count))) {
                let is_key = |index: usize| self.keys.get(index) == Some(key) && is_same(index);
                if let Some(index) = lanes(indices).into_iter().find(|&index| is_key(index as usize)) {
                    return Ok(index);
                }
            }
            if put(bucket, hash & TAG | count) {
                break;
            }
        }
        self.keys.push(*key);
        Err(count)
    }

    /// Adds a key, which cannot be found until the table is rebuilt, and returns its index.
    #[inline(always)]
    pub fn add_unlisted(&mut self, key: &Key) -> u32 {
        self.keys.push(*key);
        self.unlisted += 1;
        self.keys.len() as u32 - 1
    }

    /// Reads the table in order, if `count` keys will use much of it. The other columns have pushed it out of the cache,
    /// and lookups would fetch it a line at a time, each after a wait.
    #[inline(never)]
    pub fn prefetch(&self, count: usize) {
        if size_of_val(self.keys.as_slice()) + size_of_val(self.buckets.as_slice()) <= CACHE_SIZE.min(count * 256) {
            let (keys, buckets) = (self.keys.as_chunks::<16>().0, self.buckets.as_chunks::<16>().0);
            let lines = keys.iter().map(|it| [0, 4, 8, 12].map(|at| it[at].vector()));
            let keys = lines.flatten().fold(u32x4_splat(0), |all, line| v128_xor(all, line));
            let lines = buckets.iter().flat_map(|it| [0, 4, 8, 12].map(|at| it[at]));
            std::hint::black_box(lines.fold(keys, |all, line| v128_xor(all, line)));
        }
    }

    /// Puts every key into new buckets, which have room for more.
    #[inline(never)]
    pub fn rebuild(&mut self) {
        let fewest = (self.keys.len() / 2 + 1).next_power_of_two();
        // Small tables grow faster, which saves most of the rehashing.
        let len = if fewest < 1 << 13 { 2 * fewest } else { fewest };
        (self.buckets, self.unlisted) = (Vec::new(), 0);
        self.keys.reserve_exact(len * 2 - self.keys.len());
        self.buckets = vec![u32x4_splat(0); len];
        let (buckets, mut index) = (self.buckets.as_mut_slice(), 0);
        for_each_block(&self.keys, |_, hashes, count| {
            for &hash in &hashes[..count] {
                let mut put_at =
                    |probe| put(&mut buckets[(hash as usize).wrapping_add(probe) & (len - 1)], hash & TAG | index);
                _ = put_at(0) || (1..MAX_PROBES).any(put_at);
                index += 1;
            }
        });
    }
}

/// Calls `visit` with each block of `keys`, their hashes, and how many of them count, which is all but in the last.
#[inline(always)]
pub fn for_each_block(keys: &[Key], mut visit: impl FnMut(&[Key; BLOCK], &[u32; BLOCK], usize)) {
    let (mut hashes, mut last) = ([0; _], [Key::of_number(0); _]);
    for part in keys.chunks(BLOCK) {
        let block = part.first_chunk().unwrap_or_else(|| {
            last[..part.len()].copy_from_slice(part);
            &last
        });
        hash(block, &mut hashes);
        visit(block, &hashes, part.len());
    }
}

#[inline(never)]
fn hash(keys: &[Key; BLOCK], hashes: &mut [u32; BLOCK]) {
    let mix = |words: v128, multiplier: u32| {
        let product = u32x4_mul(words, u32x4_splat(multiplier));
        v128_xor(product, u32x4_shr(product, 15))
    };
    for (keys, hashes) in keys.as_chunks::<4>().0.iter().zip(hashes.as_chunks_mut().0) {
        let [a, b, c, d] = transpose(keys.map(Key::vector));
        let low = mix(v128_xor(mix(a, MULTIPLIERS[0]), b), MULTIPLIERS[1]);
        let high = mix(v128_xor(mix(d, MULTIPLIERS[2]), c), MULTIPLIERS[0]);
        let joined = mix(v128_xor(low, high), MULTIPLIERS[2]);
        *hashes = lanes(v128_or(joined, u32x4_splat(IN_USE)));
    }
}

/// Puts `slot` before the bucket's others, if the last is empty. Returns whether it was.
#[inline(always)]
fn put(bucket: &mut Bucket, slot: u32) -> bool {
    let has_room = u32x4_extract_lane::<3>(*bucket) == 0;
    if has_room {
        *bucket = u32x4_shuffle::<4, 0, 1, 2>(*bucket, u32x4_splat(slot));
    }
    has_room
}

/// Returns the first lanes of the four, then their second lanes, and so on.
#[inline(always)]
fn transpose([a, b, c, d]: [v128; 4]) -> [v128; 4] {
    let zip = |one, other| [u32x4_shuffle::<0, 4, 1, 5>(one, other), u32x4_shuffle::<2, 6, 3, 7>(one, other)];
    let halves = |one, other| [u32x4_shuffle::<0, 1, 4, 5>(one, other), u32x4_shuffle::<2, 3, 6, 7>(one, other)];
    let ([ab_low, ab_high], [cd_low, cd_high]) = (zip(a, b), zip(c, d));
    let ([first, second], [third, fourth]) = (halves(ab_low, cd_low), halves(ab_high, cd_high));
    [first, second, third, fourth]
}

#[inline(always)]
fn vector([a, b, c, d]: [u32; 4]) -> v128 {
    u32x4(a, b, c, d)
}

#[inline(always)]
fn lanes(vector: v128) -> [u32; 4] {
    [
        u32x4_extract_lane::<0>(vector),
        u32x4_extract_lane::<1>(vector),
        u32x4_extract_lane::<2>(vector),
        u32x4_extract_lane::<3>(vector),
    ]
}
