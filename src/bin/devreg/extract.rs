//! `devreg extract`

use std::io::Write;
use std::path::{Path, PathBuf};

use devreg::error::quoted_path;
use devreg::image::Image;

use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::terminal::{self, Progress, count};
use crate::{backup, output};

const EXTENSIONS: [&str; 4] = ["cubin", "fatbin", "ptx", "bin"];
/// From this number on, names have no leading zero and could be the user's own, such as 2024.bin. So the
/// search for old images goes on past it only while the numbers are consecutive.
const FIRST_PLAIN_NUMBER: usize = 1000;

/// Write each image of a blob to a file, byte for byte
///
/// A file is named for its entry, as `devreg inspect` numbers them, and for its format: 0000.cubin,
/// 0001.fatbin, 0002.ptx, or 0003.bin for an image that cannot be read. Files with such names that
/// are not this blob's images are first moved to DIR/.replaced-1, DIR/.replaced-2 and so on.
#[derive(clap::Args)]
pub struct Extract {
    /// The blob, or - for standard input
    file: PathBuf,
    /// The folder to write to, which is created if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Delete those files instead
    #[arg(long)]
    force: bool,
}

impl Extract {
    pub fn run(self, out: &mut impl Write) -> Result {
        if is_standard_stream(&self.output) {
            return Err(Failure::Usage("the images need a folder, not standard output".into()));
        }
        let input = Input::read(&self.file)?;
        let entries = input.entries()?;
        let extension = |image| Image::parse(image).map_or("bin", |image| image.format());
        let images: Vec<_> = entries.iter().map(|entry| (extension(entry.image), entry.image)).collect();
        std::fs::create_dir_all(&self.output).map_err(Failure::cannot("create", &self.output))?;
        self.make_room(&other_images(&self.output, &images))?;
        let mut progress = Progress::new("extracting", Some(input.bytes.len() as u64));
        for (index, (extension, image)) in images.into_iter().enumerate() {
            let path = self.output.join(file_name(index, extension));
            output::replace(&path, image).map_err(Failure::cannot("write", &path))?;
            progress.advance(image.len());
        }
        drop(progress);
        Ok(writeln!(out, "{}: {}", quoted_path(&self.output), count(entries.len(), "image", "images"))?)
    }

    fn make_room(&self, names: &[String]) -> Result {
        if self.force || names.is_empty() {
            let mut paths = names.iter().map(|name| self.output.join(name));
            return paths
                .try_for_each(|path| std::fs::remove_file(&path).map_err(Failure::cannot("remove", &path)));
        }
        let aside = backup::move_aside(&self.output, names)
            .map_err(Failure::cannot("move aside the other images in", &self.output))?;
        terminal::warn(format_args!(
            "moved {} to {}, starting with {}: edited, or from another blob; --force deletes such files",
            count(names.len(), "file", "files"),
            quoted_path(&aside),
            names[0]
        ));
        Ok(())
    }
}

fn file_name(index: usize, extension: &str) -> String {
    format!("{index:04}.{extension}")
}

/// The files in `folder` that are named like extracted images, but are not these.
fn other_images(folder: &Path, images: &[(&str, &[u8])]) -> Vec<String> {
    let mut others = Vec::new();
    for index in 0.. {
        let known = others.len();
        for extension in EXTENSIONS {
            let name = file_name(index, extension);
            let path = folder.join(&name);
            let Ok(file) = path.symlink_metadata() else { continue };
            let is_this_image = images.get(index).is_some_and(|&(its_extension, image)| {
                its_extension == extension
                    && file.is_file()
                    && file.len() == image.len() as u64
                    && std::fs::read(&path).is_ok_and(|contents| contents == image)
            });
            if !is_this_image {
                others.push(name);
            }
        }
        if index >= images.len().max(FIRST_PLAIN_NUMBER) && others.len() == known {
            break;
        }
    }
    others
}
