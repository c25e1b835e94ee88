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
/// This finds what was cut short, shifted or mixed up. Neither has a checksum, so a changed instruction
/// goes unnoticed.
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
            let unread = image.members().iter().filter(|member| !member.is_readable()).count();
            write!(out, "{name}: ok, {format} for {archs} in {} bytes", input.bytes.len())?;
            if unread > 0 {
                write!(out, "; only the driver can look inside {}", count(unread, "member", "members"))?;
            }
            return Ok(writeln!(out)?);
        }
        let (name, entries) = (&input.name, input.entries()?);
        let mut progress = Progress::new("verifying", Some(input.bytes.len() as u64));
        let (mut faults, mut warnings, mut firsts) = (Vec::new(), Vec::new(), HashMap::new());
        for entry in &entries {
            if let Err(error) = Image::parse(entry.image) {
                faults.push(format!("{name}: {} (key {:.64}): {error}", entry.place, Hex(entry.key)));
            }
            let first = *firsts.entry(entry.key).or_insert(entry);
            if first.place != entry.place && first.image != entry.image {
                warnings.push(format!(
                    "{name}: {} has the key of {}, whose other image wins",
                    entry.place, first.place
                ));
            }
            progress.advance(entry.image.len());
        }
        drop(progress);
        warnings.iter().for_each(terminal::warn);
        faults.iter().for_each(terminal::tell);

        let entries = count(entries.len(), "entry", "entries");
        if !faults.is_empty() {
            let bad = count(faults.len(), "bad image", "bad images");
            return Err(Failure::Data(format!(
                "{name}: the blob is whole, but has {bad} among its {entries}"
            )));
        }
        Ok(writeln!(out, "{name}: ok, {entries} in {} bytes", input.bytes.len())?)
    }
}
