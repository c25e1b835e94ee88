//! `devreg cache`

use std::io::Write;
use std::path::PathBuf;

use devreg::cache::{Folder, Options, Removed, Stored};
use devreg::error::{Kind, Quoted, quoted_path};
use devreg::image::Image;
use devreg::os::settings;
use indicatif::HumanDuration;

use crate::failure::{Failure, Result};
use crate::terminal::{self, Progress, count};

/// List, prune or clear the kernel cache. Only devreg's own files are touched, and it may be in use
#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Action,
    /// The cache directory [default: DEVREG_CACHE_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check and list the entries, the most recently used first
    List,
    /// Remove damaged entries, and the least recently used until the rest fit
    Prune {
        /// Such as 500M or 1.5G [default: DEVREG_CACHE_MAX_SIZE, or 1G]
        #[arg(long, value_name = "SIZE", value_parser = |text: &str| settings::size(text.as_ref()))]
        max_size: Option<u64>,
    },
    /// Remove every entry
    Clear,
}

/// What an entry was compiled from, and for which architecture.
type Description = devreg::error::Result<[String; 2]>;

impl Cache {
    pub fn run(self, out: &mut impl Write) -> Result {
        let mut options = Options { directory: self.dir, ..Options::default() };
        let unset = || Failure::Usage("no cache is set up; give --dir, or set DEVREG_CACHE_DIR".into());
        let folder =
            options.folder().map_err(|error| Failure::Usage(error.to_string()))?.ok_or_else(unset)?;
        let removed = match self.action {
            Action::List => return list(&folder, out),
            Action::Clear => folder.clear()?,
            Action::Prune { max_size } => {
                options.max_size = max_size;
                prune(&folder, options.max_size().map_err(|error| Failure::Usage(error.to_string()))?)?
            }
        };
        let (folder, files) = (quoted_path(folder.path()), count(removed.files, "file", "files"));
        Ok(writeln!(out, "{folder}: removed {files}, {} bytes", removed.bytes)?)
    }
}

fn read_all(folder: &Folder) -> Result<Vec<(Stored, Description)>> {
    let files = folder.entries()?;
    let mut progress = Progress::new("checking", Some(files.iter().map(|file| file.size).sum()));
    let read = |file: Stored| {
        let description = folder.read(&file.name, |entry| {
            let archs = Image::parse(entry.image).map_or("-".into(), |image| image.archs().join(","));
            [archs, Quoted(entry.label).to_string()]
        });
        progress.advance(file.size as usize);
        Some((file, description.transpose()?))
    };
    Ok(files.into_iter().filter_map(read).collect())
}

fn list(folder: &Folder, out: &mut impl Write) -> Result {
    let entries = read_all(folder)?;
    let mut table = vec![["FILE", "SIZE", "LAST USED", "ARCH", "SOURCE OR TAG"].map(String::from).to_vec()];
    for (file, description) in &entries {
        let age = format!("{} ago", HumanDuration(file.last_used.elapsed().unwrap_or_default()));
        let [arch, label] = description.clone().unwrap_or_else(|error| {
            terminal::warn(error);
            ["-".into(), "unusable".into()]
        });
        table.push(vec![file.name.clone(), file.size.to_string(), age, arch, label]);
    }
    if !entries.is_empty() {
        terminal::table(&table, out)?;
    }
    let bytes: u64 = entries.iter().map(|(file, _)| file.size).sum();
    Ok(writeln!(
        out,
        "{}: {}, {bytes} bytes",
        quoted_path(folder.path()),
        count(entries.len(), "entry", "entries")
    )?)
}

fn prune(folder: &Folder, max_size: u64) -> Result<Removed> {
    let is_damaged =
        |description: &Description| description.as_ref().is_err_and(|error| error.kind() == Kind::BadData);
    let damaged = read_all(folder)?
        .into_iter()
        .filter_map(|(file, description)| is_damaged(&description).then_some(file));
    let (damaged, surplus) = (folder.remove(damaged)?, folder.prune(max_size)?);
    Ok(Removed { files: damaged.files + surplus.files, bytes: damaged.bytes + surplus.bytes })
}
