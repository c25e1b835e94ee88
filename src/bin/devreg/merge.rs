//! `devreg merge`

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use devreg::cubin::wire::{self, Entry};
use devreg::text::{Hex, quoted_path};

use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::key_layout::KeyLayout;
use crate::output;
use crate::terminal::{self, Progress, count};

/// Join blobs into one. Of entries with the same key, the first wins
#[derive(clap::Args)]
pub struct Merge {
    /// The blob to write, which may be one of the inputs, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Compare keys by their fields in this layout of TensorRT-LLM's, and so ignore their padding
    #[arg(long, value_name = "NAME", ignore_case = true)]
    key_layout: Option<KeyLayout>,
    /// The blobs, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

struct Found<'a> {
    input: &'a Input,
    entry: Entry<'a>,
}

impl std::fmt::Display for Found<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "entry {} of {}", self.entry.place.index, self.input.name)
    }
}

impl Merge {
    pub fn run(self, out: &mut impl Write) -> Result {
        if self.files.iter().filter(|file| is_standard_stream(file)).count() > 1 {
            return Err(Failure::Usage("standard input can be read only once".into()));
        }
        if output::is_standard(&self.output) && io::stdout().is_terminal() {
            return Err(Failure::Usage("a blob is not for a terminal; name a file, or pipe it on".into()));
        }
        let inputs = self.files.iter().map(|file| Input::read(file)).collect::<Result<Vec<_>>>()?;
        let mut found = Vec::new();
        for input in &inputs {
            found.extend(input.entries()?.into_iter().map(|entry| Found { input, entry }));
        }
        let winners = self.choose(&found)?;
        if self.key_layout.is_none() {
            warn_of_padding(&winners);
        }
        let mut entries: Vec<_> = winners.iter().map(|found| (found.entry.key, found.entry.image)).collect();
        if output::is_standard(&self.output) {
            return Ok(write_blob(&mut entries, out)?);
        }
        output::save(&self.output, |file| write_blob(&mut entries, file))
            .map_err(Failure::cannot("write", &self.output))?;
        let (entries, dropped) = (count(entries.len(), "entry", "entries"), found.len() - entries.len());
        let dropped = count(dropped, "repeated key", "repeated keys");
        Ok(writeln!(out, "{}: {entries}, {dropped} left out", quoted_path(&self.output))?)
    }

    fn choose<'a>(&self, found: &'a [Found<'a>]) -> Result<Vec<&'a Found<'a>>> {
        let (mut winners, mut by_key) = (Vec::new(), HashMap::new());
        for this @ Found { input, entry } in found {
            let fields = self.key_layout.map(|layout| layout.decode(entry.key)).transpose();
            let identity = fields.map_err(input.fault_in(entry))?.ok_or(entry.key);
            let first = *by_key.entry(identity).or_insert(this);
            if std::ptr::eq(first, this) {
                winners.push(this);
            } else if first.entry.image != entry.image {
                terminal::warn(format_args!(
                    "the key {:.64} has two different images; {first} wins over {this}",
                    Hex(entry.key)
                ));
            }
        }
        Ok(winners)
    }
}

/// TensorRT-LLM writes whatever its keys' padding holds, so one key can look like two.
fn warn_of_padding(winners: &[&Found<'_>]) {
    for layout in KeyLayout::value_variants() {
        let mut by_key = HashMap::new();
        let alike = winners
            .iter()
            .find_map(|this| Some((by_key.insert(layout.decode(this.entry.key).ok()?, this)?, this)));
        if let Some((first, second)) = alike {
            let layout = layout.name();
            return terminal::warn(format_args!(
                "{first} and {second} are both kept, but in layout {layout} their keys differ only in padding; \
                 --key-layout makes the first win"
            ));
        }
    }
}

fn write_blob(entries: &mut [(&[u8], &[u8])], out: &mut dyn Write) -> io::Result<()> {
    let mut progress = Progress::new("writing", Some(wire::size(entries.iter().copied()) as u64));
    let mut outcome = Ok(());
    let append = |bytes: &[u8]| {
        if outcome.is_ok() {
            outcome = out.write_all(bytes);
            progress.advance(bytes.len());
        }
    };
    wire::write(entries, append).map_err(io::Error::other)?;
    outcome
}
