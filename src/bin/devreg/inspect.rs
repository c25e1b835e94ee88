//! `devreg inspect`

use std::io::Write;
use std::path::PathBuf;

use devreg::error::Hex;
use devreg::image::Image;
use devreg::kernel::Symbols;
use devreg::registry::cubin::blob::BlobEntry;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::input::Input;
use crate::key_layout::{Fields, KeyLayout};
use crate::members;
use crate::terminal::{self, Progress, count, word};

/// List a blob's entries: keys, sizes, architectures, kernels and shared memory
///
/// For a bare cubin, fatbin or PTX, list each architecture's kernels and globals.
#[derive(clap::Args)]
pub struct Inspect {
    /// The blob or image, or - for standard input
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
struct Contents {
    format: Option<&'static str>,
    arch: Option<String>,
    kernels: Option<Vec<Vec<u8>>>,
    smem_size: Option<u32>,
    kernel_type: Option<i32>,
    error: Option<String>,
}

impl Contents {
    fn of(image: &Image<'_>) -> Self {
        let symbols = Symbols::default();
        Self {
            format: Some(image.format()),
            arch: Some(image.archs().join(",")).filter(|archs| !archs.is_empty()),
            kernels: image.kernels().map(|kernels| kernels.into_iter().map(Vec::from).collect()),
            smem_size: image.global(symbols.smem_size.name.as_bytes()),
            kernel_type: image.global(symbols.kernel_type.name.as_bytes()).map(u32::cast_signed),
            error: None,
        }
    }

    fn read(input: &Input, entry: &BlobEntry<'_>) -> Self {
        match Image::parse(entry.image).inspect(|image| input.warn_of_unread(image, Some(entry))) {
            Ok(image) => Self::of(&image),
            Err(error) => Self { error: Some(error.to_string()), ..Self::default() },
        }
    }

    /// The JSON of a bare image. For a blob's entry, the caller then fills in the place and the key.
    fn to_json(&self, size: usize) -> Value {
        let kernels = (self.kernels.as_ref())
            .map(|names| Value::from_iter(names.iter().map(|name| String::from_utf8_lossy(name))));
        json!({
            "index": 0,
            "offset": 0,
            "key": null,
            "key_fields": null,
            "size": size,
            "format": self.format,
            "arch": self.arch,
            "kernels": kernels,
            "smem_size": self.smem_size,
            "kernel_type": self.kernel_type,
            "error": self.error,
        })
    }
}

struct Row<'a> {
    entry: BlobEntry<'a>,
    fields: Option<Fields>,
    contents: Contents,
}

impl Inspect {
    pub fn run(self, out: &mut impl Write) -> Result {
        let input = Input::read(&self.file)?;
        if let Some(image) = input.bare_image()? {
            if !self.json {
                return members::print_table(&image, input.bytes.len() - image.unread_bytes(), out);
            }
            let mut entry = Contents::of(&image).to_json(input.bytes.len());
            entry["members"] = members::to_json(&image);
            return Ok(writeln!(out, "{{\"entries\": [\n  {entry}\n]}}")?);
        }
        let mut progress = Progress::new("inspecting", Some(input.bytes.len() as u64));
        let mut rows = Vec::new();
        for entry in input.entries()? {
            let fields = self.key_layout.map(|layout| layout.decode(entry.key)).transpose();
            let fields = fields.map_err(input.fault_in(&entry))?;
            rows.push(Row { entry, fields, contents: Contents::read(&input, &entry) });
            progress.advance(entry.image.len());
        }
        drop(progress);
        if self.json { print_json(&rows, out) } else { print_table(&rows, out) }
    }
}

/// Prints one entry on each line, so that only one is held as JSON at a time.
fn print_json(rows: &[Row<'_>], out: &mut impl Write) -> Result {
    write!(out, "{{\"entries\": [")?;
    for Row { entry, fields, contents } in rows {
        let mut entry_json = contents.to_json(entry.image.len());
        entry_json["index"] = entry.place.index.into();
        entry_json["offset"] = entry.place.offset.into();
        entry_json["key"] = Hex(entry.key).to_string().into();
        entry_json["key_fields"] = fields.clone().map(Value::from_iter).into();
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
            cell(
                fields
                    .as_ref()
                    .map(describe)
                    .or_else(|| (!entry.key.is_empty()).then(|| format!("{:.64}", Hex(entry.key)))),
            ),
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
