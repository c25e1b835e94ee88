//! `devreg merge`

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use devreg::error::quoted_path;
use devreg::registry::cubin::blob;

use crate::backup;
use crate::duplicates::{Candidate, Selection};
use crate::failure::{Failure, Result};
use crate::input::{Input, is_standard_stream};
use crate::key_layout::KeyLayout;
use crate::output::{self, Replacement};
use crate::terminal::{self, Progress, count};

/// Join blobs into one. Of entries with the same key, the first whole one wins
///
/// If OUT holds anything that the new blob lacks, it is kept as OUT.~1~, OUT.~2~ and so on.
#[derive(clap::Args)]
pub struct Merge {
    /// The blob to write, which may be one of the inputs, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Compare keys by their fields in this layout of TensorRT-LLM's, and so ignore their padding
    #[arg(long, value_name = "NAME", ignore_case = true)]
    key_layout: Option<KeyLayout>,
    /// Replace OUT even if it is read-only, keep no copy of it, and let the layout leave out different images
    #[arg(long)]
    force: bool,
    /// The blobs, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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
        let mut candidates = Vec::new();
        for input in &inputs {
            candidates.extend(input.entries()?.into_iter().map(|entry| Candidate { input, entry }));
        }
        let selection = self.select(&candidates)?;
        if output::is_standard(&self.output) {
            return Ok(write_blob(&selection, out)?);
        }
        self.save(&selection)?;
        let kept = selection.entries().len();
        let dropped = count(candidates.len() - kept, "repeated key", "repeated keys");
        let kept = count(kept, "entry", "entries");
        Ok(writeln!(out, "{}: {kept}, {dropped} left out", quoted_path(&self.output))?)
    }

    fn select<'a>(&self, candidates: &'a [Candidate<'a>]) -> Result<Selection<'a>> {
        let selection = Selection::new(candidates, self.key_layout)?;
        let loss = selection.conflicts.iter().find(|conflict| conflict.rests_on_layout());
        if let (Some(layout), Some(conflict), false) = (self.key_layout, loss, self.force) {
            return Err(Failure::Data(format!(
                "nothing was written, since layout {} would lose a kernel: {conflict}. \
                 Give --force if it is the layout of the build that wrote these keys",
                layout.name()
            )));
        }
        selection.conflicts.iter().for_each(terminal::warn);
        Ok(selection)
    }

    fn save(&self, selection: &Selection<'_>) -> Result {
        let cannot_write = Failure::cannot("write", &self.output);
        if self.output.metadata().is_ok_and(|status| !status.is_file()) {
            let device_or_pipe = File::options().write(true).open(&self.output);
            return device_or_pipe.and_then(|file| write_blob(selection, &file)).map_err(cannot_write);
        }
        let path = output::follow_links(&self.output).map_err(&cannot_write)?;
        let replacement = Replacement::new(&path).map_err(&cannot_write)?;
        write_blob(selection, replacement.file()).map_err(&cannot_write)?;
        replacement.file().sync_data().map_err(&cannot_write)?;
        // Check the old file as late as possible, since another merge may have written it meanwhile.
        if !self.force && holds_more(&path, selection) {
            keep_aside(&path)?;
        }
        replacement.commit().map_err(cannot_write)
    }
}

/// Whether there is a file at `path` with anything that `selection` lacks. A file that cannot be read counts.
fn holds_more(path: &Path, selection: &Selection<'_>) -> bool {
    let is_covered = |old: Input| {
        blob::parse(&old.bytes).is_ok_and(|entries| entries.iter().all(|entry| selection.covers(entry)))
    };
    // With `./` before it, a file that is called `-` is not taken for standard input.
    path.metadata().is_ok_and(|status| status.len() > 0)
        && !Input::read(&Path::new(".").join(path)).is_ok_and(is_covered)
}

fn keep_aside(path: &Path) -> Result {
    let name = quoted_path(path);
    if path.metadata().is_ok_and(|status| status.permissions().readonly()) {
        return Err(Failure::Data(format!(
            "{name} is read-only, and holds what the new blob lacks; name another output, or give --force"
        )));
    }
    let backup = backup::keep_file(path).map_err(Failure::cannot("keep a copy of", path))?;
    terminal::warn(format_args!(
        "{name} held what the new blob lacks, so it is kept as {}; --force keeps no copy",
        quoted_path(&backup)
    ));
    Ok(())
}

fn write_blob(selection: &Selection<'_>, out: impl Write) -> io::Result<()> {
    let (mut entries, mut out) = (selection.entries(), BufWriter::new(out));
    let mut progress = Progress::new("writing", Some(blob::size(entries.iter().copied()) as u64));
    let mut outcome = Ok(());
    let append = |bytes: &[u8]| {
        if outcome.is_ok() {
            outcome = out.write_all(bytes);
            progress.advance(bytes.len());
        }
    };
    blob::write(&mut entries, append).map_err(io::Error::other)?;
    outcome.and_then(|()| out.flush())
}
