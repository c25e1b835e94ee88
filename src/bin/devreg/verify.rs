//! `devreg verify`

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use devreg::error::Hex;
use devreg::image::Image;

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::terminal::{self, Progress, count};

/// Check that a blob and each image in it, or a bare cubin, fatbin or PTX, is whole
///
/// This finds what was cut short, shifted or mixed up. Blobs and images have no checksum, so a changed
/// instruction goes unnoticed.
#[derive(clap::Args)]
pub struct Verify {
    /// The blob or image, or - for standard input
    file: PathBuf,
}

impl Verify {
    pub fn run(self, out: &mut impl Write) -> Result {
        let input = Input::read(&self.file)?;
        if let Some(image) = input.bare_image()? {
            let (name, format, archs) = (&input.name, image.format(), image.archs().join(", "));
            let (size, opaque) =
                (input.bytes.len() - image.unread_bytes(), opaque_note(opaque_members(&image)));
            return Ok(writeln!(out, "{name}: ok, {format} for {archs} in {size} bytes{opaque}")?);
        }
        let (name, entries) = (&input.name, input.entries()?);
        let mut progress = Progress::new("verifying", Some(input.bytes.len() as u64));
        let (mut faults, mut firsts, mut opaque) = (0, HashMap::new(), 0);
        for entry in &entries {
            match Image::parse(entry.image) {
                Ok(image) => {
                    input.warn_of_unread(&image, Some(entry));
                    opaque += opaque_members(&image);
                }
                Err(error) => {
                    terminal::tell(format_args!(
                        "{name}: {} (key {:.64}): {error}",
                        entry.place,
                        Hex(entry.key)
                    ));
                    faults += 1;
                }
            }
            let first = *firsts.entry(entry.key).or_insert(entry);
            if first.place != entry.place && first.image != entry.image {
                terminal::warn(format_args!(
                    "{name}: {} has the key of {}, whose other image wins",
                    entry.place, first.place
                ));
            }
            progress.advance(entry.image.len());
        }
        drop(progress);

        let entries = count(entries.len(), "entry", "entries");
        if faults > 0 {
            let bad = count(faults, "bad image", "bad images");
            return Err(Failure::Data(format!(
                "{name}: the blob is whole, but has {bad} among its {entries}"
            )));
        }
        Ok(writeln!(out, "{name}: ok, {entries} in {} bytes{}", input.bytes.len(), opaque_note(opaque))?)
    }
}

fn opaque_members(image: &Image<'_>) -> usize {
    image.members().iter().filter(|member| !member.is_readable()).count()
}

fn opaque_note(members: usize) -> String {
    match members {
        0 => String::new(),
        _ => format!("; only the driver can look inside {}", count(members, "member", "members")),
    }
}
