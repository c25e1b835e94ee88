//! TensorRT-LLM's blob format, which `docs/formats.md` specifies.

use super::key_type::MAX_KEY_SIZE;
use crate::error::{Result, ensure, error};

const WORD: usize = size_of::<u32>();

pub const MAX_ENTRIES: usize = 1 << 20;

/// An entry that borrows from its blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlobEntry<'a> {
    pub key: &'a [u8],
    pub image: &'a [u8],
    pub place: Place,
}

/// Where an entry is in its blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub index: usize,
    pub offset: usize,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "entry {} at byte {}", self.index, self.offset)
    }
}

fn take_word(rest: &mut &[u8]) -> Option<usize> {
    let (word, after) = rest.split_first_chunk()?;
    *rest = after;
    Some(u32::from_ne_bytes(*word) as usize)
}

/// Takes a length and that many bytes. The error is the rest of a sentence whose subject the caller supplies.
fn take_field<'a>(rest: &mut &'a [u8], name: &str) -> Result<&'a [u8], String> {
    let size = take_word(rest)
        .ok_or_else(|| format!("needs {WORD} bytes for the size of its {name}, but {} remain", rest.len()))?;
    let remaining = rest.len();
    rest.split_off(..size).ok_or_else(|| format!("claims a {size}-byte {name}, but {remaining} bytes remain"))
}

/// Checks the whole blob and lists its entries, duplicates included. Copies no key or image.
pub fn parse(blob: &[u8]) -> Result<Vec<BlobEntry<'_>>> {
    let mut rest = blob;
    let count = take_word(&mut rest).ok_or_else(|| {
        error!(BadData, "registry blob: it has {} bytes, but its entry count needs {WORD}", blob.len())
    })?;
    let mut entries = Vec::new();
    for index in 0..count {
        ensure!(
            index < MAX_ENTRIES,
            BadData,
            "registry blob: it claims {count} entries; the limit is {MAX_ENTRIES}"
        );
        let place = Place { index, offset: blob.len() - rest.len() };
        let fault = |predicate| {
            error!(BadData, "registry blob: {place} {predicate} (the blob claims {count} entries)")
        };
        let key = take_field(&mut rest, "key").map_err(fault)?;
        if key.len() > MAX_KEY_SIZE {
            return Err(fault(format!("has a {}-byte key; the limit is {MAX_KEY_SIZE}", key.len())));
        }
        let mut object = take_field(&mut rest, "object").map_err(fault)?;
        let image = take_field(&mut object, "image").map_err(fault)?;
        entries.try_reserve(1)?;
        entries.push(BlobEntry { key, image, place });
    }
    ensure!(
        rest.is_empty(),
        BadData,
        "registry blob: its {count} entries end at byte {}, but {} more bytes follow",
        blob.len() - rest.len(),
        rest.len()
    );
    Ok(entries)
}

/// The image in one serialized object. Bytes after it are ignored.
pub fn parse_object(mut object: &[u8]) -> Result<&[u8]> {
    take_field(&mut object, "image").map_err(|predicate| error!(BadData, "the serialized cubin {predicate}"))
}

pub fn object_size(image: &[u8]) -> usize {
    WORD + image.len().next_multiple_of(WORD)
}

pub fn entry_size(key: &[u8], image: &[u8]) -> usize {
    WORD + key.len() + WORD + object_size(image)
}

/// The size of the blob for these keys and images.
pub fn size<'a>(entries: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> usize {
    entries.into_iter().fold(WORD, |size, (key, image)| size + entry_size(key, image))
}

/// Every size and count fits, since the library refuses larger ones where they enter it.
fn word(value: usize) -> [u8; WORD] {
    u32::try_from(value).expect("the value is within the format's limits").to_ne_bytes()
}

pub fn write_object(image: &[u8], out: &mut impl FnMut(&[u8])) {
    out(&word(image.len()));
    out(image);
    out(&[0; WORD][..object_size(image) - WORD - image.len()]);
}

/// Writes distinct keys and their images in the order of the keys' bytes, so that the output is repeatable.
pub fn write(entries: &mut [(&[u8], &[u8])], mut out: impl FnMut(&[u8])) -> Result<()> {
    let count = entries.len();
    ensure!(
        count <= MAX_ENTRIES,
        InvalidArgument,
        "a blob cannot hold {count} entries; the limit is {MAX_ENTRIES}"
    );
    entries.sort_unstable_by_key(|(key, _)| *key);
    out(&word(count));
    for (key, image) in entries {
        out(&word(key.len()));
        out(key);
        out(&word(object_size(image)));
        write_object(image, &mut out);
    }
    Ok(())
}
