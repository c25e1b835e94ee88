//! What people see: messages, tables, counts and progress.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use devreg::error::Quoted;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Quick work should not flash a bar.
const PATIENCE: Duration = Duration::from_millis(250);
/// One very long cell should not widen every row.
const WIDEST_COLUMN: usize = 100;

/// Unlike `eprintln!`, survives a closed standard error.
pub fn tell(message: impl Display) {
    let _ = io::stderr().write_all(format!("devreg: {message}\n").as_bytes());
}

pub fn warn(message: impl Display) {
    tell(format_args!("warning: {message}"));
}

pub fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {}", if number == 1 { one } else { many })
}

/// A name as it is if that is safe and clear, and quoted if not.
pub fn word(name: &[u8]) -> String {
    match str::from_utf8(name) {
        Ok(name) if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic()) => name.to_owned(),
        _ => Quoted(name).to_string(),
    }
}

/// The first row is the heading.
pub fn table(rows: &[Vec<String>], out: &mut impl Write) -> io::Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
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
            bar: bar.with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear),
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
