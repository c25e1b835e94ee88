//! The bytes of one entry.

use crate::error::{Result, ensure, error};

pub const VERSION: u32 = 1;
pub const HEADER_SIZE: usize = 56;
const MAGIC: [u8; 8] = *b"DEVREGCE";

pub type Digest = [u8; blake3::OUT_LEN];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheEntry<'a> {
    /// The hash of the request. Requests with one digest differ only in their `key`.
    pub digest: &'a Digest,
    /// Shown in listings.
    pub label: &'a [u8],
    /// The host's key, or the inputs that a compile read.
    pub key: &'a [u8],
    /// The host's image, or all of a compile's outputs.
    pub image: &'a [u8],
}

/// The digest, and the sizes of the label, the key and the image.
fn parse_header(bytes: &[u8]) -> Result<(&Digest, [usize; 3])> {
    let header: &[u8; HEADER_SIZE] = bytes.first_chunk().ok_or_else(|| {
        error!(BadData, "truncated: it has {} bytes, but its header needs {HEADER_SIZE}", bytes.len())
    })?;
    ensure!(header.starts_with(&MAGIC), BadData, "it does not start as a cache entry does");
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| header[at + index]));
    ensure!(word(8) == VERSION, BadData, "its format is version {}, not {VERSION}", word(8));
    Ok((
        header.last_chunk().expect("the header ends with the digest"),
        [12, 16, 20].map(|at| word(at) as usize),
    ))
}

/// Compares the header with the file's size, so that a file of the wrong size need not be read.
pub fn check_size(header: &[u8], file_size: u64) -> Result<()> {
    let claimed = size(parse_header(header)?.1);
    ensure!(claimed == file_size, BadData, "it has {file_size} bytes, but its header claims {claimed}");
    Ok(())
}

fn size(parts: [usize; 3]) -> u64 {
    (HEADER_SIZE + size_of::<Digest>()) as u64 + parts.iter().map(|&size| size as u64).sum::<u64>()
}

impl<'a> CacheEntry<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        check_size(bytes, bytes.len() as u64)?;
        let (digest, [label_size, key_size, _]) = parse_header(bytes)?;
        let (covered, checksum) = bytes.split_at(bytes.len() - size_of::<Digest>());
        ensure!(blake3::hash(covered) == *checksum, BadData, "its checksum does not match its contents");
        let (label, rest) = covered[HEADER_SIZE..].split_at(label_size);
        let (key, image) = rest.split_at(key_size);
        Ok(Self { digest, label, key, image })
    }

    fn part_sizes(&self) -> [usize; 3] {
        [self.label, self.key, self.image].map(<[u8]>::len)
    }

    pub fn size(&self) -> u64 {
        size(self.part_sizes())
    }

    pub fn write(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
        let mut head = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        for size in self.part_sizes() {
            head.extend(u32::try_from(size).map_err(|_| std::io::ErrorKind::FileTooLarge)?.to_le_bytes());
        }
        head.extend([self.digest, self.label, self.key].concat());
        let checksum = blake3::Hasher::new().update(&head).update(self.image).finalize();
        [&head, self.image, checksum.as_bytes()].into_iter().try_for_each(|part| out.write_all(part))
    }
}
