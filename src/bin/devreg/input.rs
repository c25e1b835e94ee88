//! Reads a blob or an image from a file or from standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;

use devreg::error::quoted_path;
use devreg::image::Image;
use devreg::registry::cubin::blob::{self, BlobEntry};

use crate::failure::{Failure, Result};
use crate::identify;
use crate::terminal::Progress;

/// An engine stores its blob's size in 32 bits.
const MAX_SIZE: u64 = 4 << 30;
const STEP: u64 = 1 << 20;

pub struct Input {
    /// For messages.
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
        Image::parse(&self.bytes).map(Some).map_err(|error| Failure::Data(format!("{}: {error}", self.name)))
    }

    /// Duplicates included.
    pub fn entries(&self) -> Result<Vec<BlobEntry<'_>>> {
        blob::parse(&self.bytes).map_err(|error| {
            let name = &self.name;
            Failure::Data(match identify::other_kind(&self.bytes) {
                Some(kind) => format!("{name} is not a registry blob: {kind}"),
                None => format!("{name}: {error}"),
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
        // No blob starts with that many zeros, and a device may never run out of them.
        if (count as u64) < STEP || identify::is_all_zeros(&bytes) {
            return Ok(bytes);
        }
        let expected = size.unwrap_or(0).max(bytes.len() as u64);
        if expected > MAX_SIZE {
            let kind = identify::by_signature(&bytes).map(|kind| format!("; {kind}")).unwrap_or_default();
            return Err(io::Error::other(format!("it is past the limit of {} GiB{kind}", MAX_SIZE >> 30)));
        }
        bytes.try_reserve_exact((expected + STEP) as usize - bytes.len())?;
    }
}
