//! Reads a blob or an image from a file or from standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;

use devreg::error::{Quoted, quoted_path};
use devreg::image::Image;
use devreg::kernel::MAX_IMAGE_SIZE;
use devreg::registry::cubin::blob::{self, BlobEntry};

use crate::failure::{Failure, Result};
use crate::terminal::{self, Progress};

/// The library's limit on an image. It suits a blob too, whose size an engine stores in 32 bits.
const MAX_SIZE: u64 = MAX_IMAGE_SIZE as u64;
const STEP: u64 = 1 << 20;
/// How much a message quotes of a file that is no blob.
const QUOTED_START: usize = 32;

pub struct Input {
    /// The quoted path, or "standard input".
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, file) = if is_standard_stream(path) {
            if io::stdin().is_terminal() {
                return Err(Failure::Usage(
                    "standard input is a terminal; name a file, or pipe one in".into(),
                ));
            }
            ("standard input".to_owned(), io::stdin().as_fd().try_clone_to_owned().map(File::from))
        } else {
            (quoted_path(path).to_string(), File::open(path))
        };
        match file.and_then(read_all) {
            Ok(bytes) => Ok(Self { name, bytes }),
            Err(why) => Err(Failure::Data(format!("cannot read {name}: {why}"))),
        }
    }

    pub fn fault_in(&self, entry: &BlobEntry<'_>) -> impl Fn(String) -> Failure {
        let place = entry.place;
        move |predicate| Failure::Data(format!("{}: {place} {predicate}", self.name))
    }

    /// The file as a cubin, a fatbin or PTX, if it starts as one does and is no blob.
    pub fn bare_image(&self) -> Result<Option<Image<'_>>> {
        if blob::parse(&self.bytes).is_ok() || !Image::is_known_kind(&self.bytes) {
            return Ok(None);
        }
        let image =
            Image::parse(&self.bytes).map_err(|error| Failure::Data(format!("{}: {error}", self.name)))?;
        self.warn_of_unread(&image, None);
        Ok(Some(image))
    }

    /// Warns if bytes follow the bare image, or the image of `entry`.
    pub fn warn_of_unread(&self, image: &Image<'_>, entry: Option<&BlobEntry<'_>>) {
        let (name, format, unread) = (&self.name, image.format(), image.unread_bytes());
        if unread > 0 {
            let place = entry.map(|entry| format!("{}: ", entry.place)).unwrap_or_default();
            terminal::warn(format_args!(
                "{name}: {place}{unread} more bytes follow the {format}; they were not read, and are never loaded"
            ));
        }
    }

    /// The blob's entries, including those with a repeated key.
    pub fn entries(&self) -> Result<Vec<BlobEntry<'_>>> {
        blob::parse(&self.bytes).map_err(|error| {
            let (name, start) = (&self.name, Quoted(&self.bytes[..self.bytes.len().min(QUOTED_START)]));
            let count = self.bytes.first_chunk().map(|count| u32::from_ne_bytes(*count) as usize);
            Failure::Data(match (Image::parse(&self.bytes), count) {
                (Ok(image), _) => {
                    let (format, archs) = (image.format(), image.archs().join(", "));
                    format!("{name} is not a registry blob: it is a bare {format} for {archs}, without a key")
                }
                (_, Some(count)) if count > blob::MAX_ENTRIES => format!(
                    "{name} is not a registry blob: it starts with {start}, which would claim {count} entries, \
                     and the limit is {}",
                    blob::MAX_ENTRIES
                ),
                _ if self.bytes.is_empty() => format!("{name} is not a registry blob: it is empty"),
                _ => format!("{name}: {error}"),
            })
        })
    }
}

fn read_all(file: File) -> io::Result<Vec<u8>> {
    let size = file.metadata().ok().filter(|status| status.is_file()).map(|status| status.len());
    let mut progress = Progress::new("reading", size);
    let mut bytes = Vec::new();
    loop {
        let count = (&file).take(STEP).read_to_end(&mut bytes)?;
        progress.advance(count);
        let expected = size.unwrap_or(0).max(bytes.len() as u64);
        if expected > MAX_SIZE {
            return Err(io::Error::other(format!("it is past the limit of 4 GiB ({MAX_SIZE} bytes)")));
        }
        if (count as u64) < STEP {
            return Ok(bytes);
        }
        // Stop now, since a device such as /dev/zero never ends.
        if bytes.starts_with(&[0; 4]) {
            return Err(io::Error::other("it starts with zeros, as only a 4-byte blob without entries does"));
        }
        bytes.try_reserve_exact((expected + STEP) as usize - bytes.len())?;
    }
}
