//! `devreg inspect`

use std::io::Write;
use std::path::PathBuf;

use devreg::cubin::Symbols;
use devreg::cubin::wire::Entry;
use devreg::image::Image;
use devreg::text::Hex;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::input::Input;
use crate::key_layout::{Fields, KeyLayout};
use crate::terminal::{self, Progress, count, word};

/// List a blob's entries: keys, sizes, architectures, kernels and shared memory
#[derive(clap::Args)]
pub struct Inspect {
    /// The blob, or - for standard input
    file: PathBuf,
    /// Show the fields of TensorRT-LLM's keys. A blob does not say which layout it has
    #[arg(long, value_name = "NAME", ignore_case = true)]
    key_layout: Option<KeyLayout>,
    /// Print JSON, with null for what cannot be read
    #[arg(long)]
    json: bool,
}

/// What can be read of an image.
#[derive(Default)]
struct Contents<'a> {
    format: Option<&'static str>,
    arch: Option<String>,
    kernels: Option<Vec<&'a [u8]>>,
    smem_size: Option<u32>,
    kernel_type: Option<i32>,
    error: Option<String>,
}

impl<'a> Contents<'a> {
    fn of(image: &'a [u8]) -> Self {
        let symbols = Symbols::default();
        match Image::parse(image) {
            Ok(image) => Self {
                format: Some(image.format()),
                arch: Some(image.archs().join(",")).filter(|archs| !archs.is_empty()),
                kernels: image.kernels(),
                smem_size: image.global(symbols.smem_size.as_bytes()),
                kernel_type: image.global(symbols.kernel_type.as_bytes()).map(u32::cast_signed),
                error: None,
            },
            Err(error) => Self { error: Some(error.to_string()), ..Self::default() },
        }
    }
}

struct Row<'a> {
    entry: Entry<'a>,
    fields: Option<Fields>,
    contents: Contents<'a>,
}

impl Inspect {
    pub fn run(self, out: &mut impl Write) -> Result {
        let input = Input::read(&self.file)?;
        let mut progress = Progress::new("inspecting", Some(input.bytes.len() as u64));
        let mut rows = Vec::new();
        for entry in input.entries()? {
            let fields = self.key_layout.map(|layout| layout.decode(entry.key)).transpose();
            let fields = fields.map_err(input.fault_in(&entry))?;
            rows.push(Row { entry, fields, contents: Contents::of(entry.image) });
            progress.advance(entry.image.len());
        }
        drop(progress);
        if self.json { print_json(&rows, out) } else { print_table(&rows, out) }
    }
}

/// An entry to a line, so that only one is held as JSON at a time.
fn print_json(rows: &[Row<'_>], out: &mut impl Write) -> Result {
    write!(out, "{{\"entries\": [")?;
    for Row { entry, fields, contents } in rows {
        let kernels = contents
            .kernels
            .as_ref()
            .map(|names| Value::from_iter(names.iter().map(|name| String::from_utf8_lossy(name))));
        let entry_json = json!({
            "index": entry.place.index,
            "offset": entry.place.offset,
            "key": Hex(entry.key).to_string(),
            "key_fields": fields.clone().map(Value::from_iter),
            "size": entry.image.len(),
            "format": contents.format,
            "arch": contents.arch,
            "kernels": kernels,
            "smem_size": contents.smem_size,
            "kernel_type": contents.kernel_type,
            "error": contents.error,
        });
        write!(out, "{}\n  {entry_json}", if entry.place.index == 0 { "" } else { "," })?;
    }
    Ok(writeln!(out, "\n]}}")?)
}

fn print_table(rows: &[Row<'_>], out: &mut impl Write) -> Result {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or("-".into(), |value| value.to_string())
    }
    let mut table =
        vec![["ENTRY", "SIZE", "ARCH", "SMEM", "TYPE", "KERNELS", "KEY"].map(String::from).to_vec()];
    table.extend(rows.iter().map(|Row { entry, fields, contents }| {
        let kernels = contents.kernels.as_ref().filter(|names| !names.is_empty());
        vec![
            entry.place.index.to_string(),
            entry.image.len().to_string(),
            cell(contents.arch.as_ref()),
            cell(contents.smem_size),
            cell(contents.kernel_type),
            cell(kernels.map(|names| names.iter().map(|name| word(name)).collect::<Vec<_>>().join(","))),
            fields.as_ref().map_or_else(|| format!("{:.64}", Hex(entry.key)), describe),
        ]
    }));
    if !rows.is_empty() {
        terminal::table(&table, out)?;
    }
    let bytes: usize = rows.iter().map(|row| row.entry.image.len()).sum();
    write!(out, "{}, {bytes} bytes of images", count(rows.len(), "entry", "entries"))?;
    match rows.iter().filter(|row| row.contents.error.is_some()).count() {
        0 => Ok(writeln!(out)?),
        unreadable => Ok(writeln!(out, "; {unreadable} cannot be read, and `devreg verify` says why")?),
    }
}

fn describe(fields: &Fields) -> String {
    let field = |(name, value): &(&str, Value)| match value {
        Value::String(text) => format!("{name}={text}"),
        Value::Null => format!("{name}=none"),
        value => format!("{name}={value}"),
    };
    fields.iter().map(field).collect::<Vec<_>>().join(" ")
}
