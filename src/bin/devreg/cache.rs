//! `devreg cache`

use std::io::Write;
use std::path::PathBuf;

use devreg::cache::{Folder, Options, Removed, Stored};
use devreg::compile::Outputs;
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
    /// The cache directory [default: DEVREG_CACHE_DIR, or XDG_CACHE_HOME, or ~/.cache]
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
        let max_size = if let Action::Prune { max_size } = self.action { max_size } else { Some(0) };
        let options = Options { directory: self.dir, max_size, ..Options::default() };
        let unset = || Failure::Usage("the cache is off; give --dir, or set DEVREG_CACHE_DIR".into());
        let cache = options.open().map_err(|error| Failure::Usage(error.to_string()))?.ok_or_else(unset)?;
        let folder = cache.folder;
        let removed = match self.action {
            Action::List => return list(&folder, out),
            Action::Clear => folder.clear()?,
            Action::Prune { .. } => prune(&folder, cache.max_size)?,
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
            // A source's entry holds all of NVRTC's outputs, and a host's only its image.
            let outputs = Outputs::decode(entry.image).ok().filter(|_| !Image::is_known_kind(entry.image));
            let image = outputs.as_ref().map_or(entry.image, |outputs| &outputs.cubin);
            let archs = Image::parse(image).map_or("-".into(), |image| image.archs().join(","));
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
