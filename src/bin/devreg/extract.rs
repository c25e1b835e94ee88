//! `devreg extract`

use std::io::Write;
use std::path::PathBuf;

use devreg::image::Image;
use devreg::text::quoted_path;

use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::output;
use crate::terminal::{Progress, count};

/// Write each image of a blob to a file, byte for byte
///
/// A file is named for its entry, as `devreg inspect` numbers them, and for its format: 0000.cubin,
/// 0001.fatbin, 0002.ptx, or 0003.bin for an image that cannot be read.
#[derive(clap::Args)]
pub struct Extract {
    /// The blob, or - for standard input
    file: PathBuf,
    /// The folder to write to, which is created if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Extract {
    pub fn run(self, out: &mut impl Write) -> Result {
        if is_standard_stream(&self.output) {
            return Err(Failure::Usage("the images need a folder, not standard output".into()));
        }
        let input = Input::read(&self.file)?;
        let entries = input.entries()?;
        std::fs::create_dir_all(&self.output).map_err(Failure::cannot("create", &self.output))?;
        let mut progress = Progress::new("extracting", Some(input.bytes.len() as u64));
        for entry in &entries {
            let format = Image::parse(entry.image).map_or("bin", |image| image.format());
            let path = self.output.join(format!("{:04}.{format}", entry.place.index));
            output::replace(&path, |mut file| file.write_all(entry.image))
                .map_err(Failure::cannot("write", &path))?;
            progress.advance(entry.image.len());
        }
        drop(progress);
        Ok(writeln!(out, "{}: {}", quoted_path(&self.output), count(entries.len(), "image", "images"))?)
    }
}
