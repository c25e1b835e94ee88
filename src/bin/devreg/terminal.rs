//! What people see: messages, tables, counts and progress.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use devreg::error::Quoted;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tabwriter::TabWriter;

/// A progress bar appears only after this long, so that quick work shows none.
const PATIENCE: Duration = Duration::from_millis(250);
/// A longer cell is left out of its column's alignment, so that it does not widen every row.
const WIDEST_COLUMN: usize = 100;

/// Holds the progress bar, so that a message can erase it first.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a message. Unlike `eprintln!`, it does not panic if standard error is closed.
pub fn tell(message: impl Display) {
    let line = format!("devreg: {message}\n");
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

pub fn warn(message: impl Display) {
    tell(format_args!("warning: {message}"));
}

pub fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {}", if number == 1 { one } else { many })
}

/// A name for a table's cell. It is quoted if it is empty, or has anything but visible ASCII characters.
pub fn word(name: &[u8]) -> String {
    match str::from_utf8(name) {
        Ok(name) if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic()) => name.to_owned(),
        _ => Quoted(name).to_string(),
    }
}

/// Prints rows in aligned columns. No cell holds a tab or a line break, since users' text is quoted.
pub fn table(rows: &[Vec<String>], out: &mut impl Write) -> io::Result<()> {
    let mut table = TabWriter::new(out).minwidth(0);
    for row in rows {
        let Some((last, cells)) = row.split_last() else { continue };
        for cell in cells {
            write!(table, "{cell}{}", if cell.len() > WIDEST_COLUMN { "  " } else { "\t" })?;
        }
        writeln!(table, "{last}")?;
    }
    table.flush()
}

/// A bar on standard error, if that is a terminal and the work turns out long. Dropping it erases it.
pub struct Progress {
    bar: ProgressBar,
    done: u64,
}

impl Progress {
    pub fn new(activity: &'static str, total_bytes: Option<u64>) -> Self {
        let (bar, template) = match total_bytes {
            Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {bytes}/{total_bytes}"),
            None => (ProgressBar::no_length(), "{prefix} {bytes}"),
        };
        let style = ProgressStyle::with_template(template).expect("both templates are valid");
        Self {
            bar: BARS.add(bar.with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear)),
            done: 0,
        }
    }

    pub fn advance(&mut self, bytes: usize) {
        self.done += bytes as u64;
        if self.bar.elapsed() > PATIENCE {
            self.bar.set_position(self.done);
        }
    }
}
