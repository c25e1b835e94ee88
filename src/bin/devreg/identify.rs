//! Says what a file that is no registry blob seems to be.

use devreg::image::Image;
use devreg::registry::cubin::blob;

const ENGINE: &str = "a whole TensorRT engine";
const ELF: &[u8] = b"\x7fELF";
const SIGNATURES: [(&[u8], &str); 14] = [
    (b"ftrt", ENGINE),
    (b"ptrt", ENGINE),
    (b"DEVREGCE", "an entry of the kernel cache; see `devreg cache list`"),
    (b"\x50\xed\x55\xba", "a bare fatbin"),
    (b"\x1f\x8b\x08", "compressed with gzip; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"PK\x03\x04", "a zip archive"),
    (b"GGUF", "a GGUF model"),
    (b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
    (b"\xed\x43\x4e\x7f", "LTO IR, which is a linker's input and no image"),
    (b"\xff\xfe", "UTF-16 text, which PowerShell's > makes of any output"),
    (b"\xfe\xff", "UTF-16 text"),
    (ELF, "an ELF file"),
];
/// TensorRT-LLM's keys have 36 to 48 bytes.
const LONGEST_KEY: usize = 256;
const SAMPLE: usize = 4096;

/// `None` if it is more likely a damaged blob, of which the parser's own message says more.
pub fn other_kind(bytes: &[u8]) -> Option<String> {
    if bytes.is_empty() {
        return Some("it is empty, and even a registry without entries has 4 bytes".into());
    }
    if bytes.len() > 4 && is_all_zeros(bytes) {
        return Some("it starts with nothing but zeros, as a file does that was never filled".into());
    }
    if let Ok(image) = Image::parse(bytes) {
        let archs = image.archs().join(", ");
        return Some(format!("it is a bare {} for {archs}, without a key", image.format()));
    }
    match first_registry(bytes) {
        Some(0) => None,
        // In a blob whose first images are not cubins, the search stops at a later entry.
        Some(start)
            if word_at(bytes, 0).is_some_and(|count| count > blob::MAX_ENTRIES)
                || framed(bytes, start).is_some() =>
        {
            Some(format!("it seems to be {ENGINE}, or part of one; {}", locate(bytes, start)))
        }
        _ => by_signature(bytes).or_else(|| {
            let count = word_at(bytes, 0).filter(|&count| count > blob::MAX_ENTRIES)?;
            Some(format!("it is data of an unknown kind, whose first 4 bytes would claim {count} entries"))
        }),
    }
}

pub fn is_all_zeros(bytes: &[u8]) -> bool {
    bytes.iter().take(SAMPLE).all(|&byte| byte == 0)
}

/// Needs only the start of the file.
pub fn by_signature(start: &[u8]) -> Option<String> {
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let kind = match SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        Some((ELF, _)) if start.get(18) == Some(&190) => "a bare cubin, and a damaged one",
        Some((_, kind)) => kind,
        None if start.iter().take(SAMPLE).all(is_text) => "text",
        None => return None,
    };
    Some(format!("it seems to be {kind}"))
}

fn word_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

/// Works back from the first cubin that has an entry's three sizes before it, to the count before those.
fn first_registry(bytes: &[u8]) -> Option<usize> {
    let before = |offset: usize, distance| word_at(bytes, offset.checked_sub(distance)?);
    memchr::memmem::find_iter(bytes, ELF).find_map(|image| {
        let image_size = before(image, 4)?;
        before(image, 8).filter(|&object_size| object_size == 4 + image_size.next_multiple_of(4))?;
        let starts = (1..=LONGEST_KEY).filter(|&size| before(image, 12 + size) == Some(size));
        let mut starts = starts.filter_map(|key_size| image.checked_sub(16 + key_size));
        // A field of the key, or of the engine, can look like the key's size.
        starts.clone().find(|&start| start == 0 || framed(bytes, start).is_some()).or(starts.next_back())
    })
}

/// An engine has the blob's size before the blob.
fn framed(bytes: &[u8], start: usize) -> Option<&[u8]> {
    let size = word_at(bytes, start.checked_sub(4)?)?;
    bytes[start..].get(..size).filter(|blob| blob::parse(blob).is_ok())
}

fn locate(bytes: &[u8], start: usize) -> String {
    match framed(bytes, start) {
        Some(blob) => {
            let (from, size) = (start + 1, blob.len());
            format!(
                "it has a {size}-byte registry at byte {start}: tail -c +{from} FILE | head -c {size} | devreg inspect -"
            )
        }
        None => format!("a registry seems to start at byte {start}"),
    }
}
