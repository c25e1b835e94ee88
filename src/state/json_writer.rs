//! Writes indented JSON straight into one buffer, and fails instead of aborting when that cannot grow.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::ser::{Formatter, PrettyFormatter};

use crate::error::{Error, Result, error};
use crate::text::Hex;

#[derive(Default)]
struct Buffer(Vec<u8>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.capacity() - self.0.len() < bytes.len() {
            // By a quarter, where doubling could be refused though the whole text would fit.
            let more = bytes.len().max(self.0.len() / 4).max(4096);
            self.0.try_reserve_exact(more).map_err(|_| io::ErrorKind::OutOfMemory)?;
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Growing the buffer is all that can fail.
fn no_room<E>(_: E) -> Error {
    error!(OutOfMemory, "out of host memory")
}

/// Each method writes one value.
#[derive(Default)]
pub struct JsonWriter {
    out: Buffer,
    layout: PrettyFormatter<'static>,
}

/// An object that is being written.
pub struct Members<'a> {
    json: &'a mut JsonWriter,
    is_empty: bool,
}

impl JsonWriter {
    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.out.write_all(b"\n").map_err(no_room)?;
        Ok(self.out.0)
    }

    /// A number, a Boolean or null.
    pub fn scalar(&mut self, value: impl Into<serde_json::Value>) -> Result<()> {
        serde_json::to_writer(&mut self.out, &value.into()).map_err(no_room)
    }

    /// A string that needs no escapes.
    pub fn plain_string(&mut self, text: impl Display) -> Result<()> {
        write!(self.out, "\"{text}\"").map_err(no_room)
    }

    /// A string if the bytes are UTF-8, and `{"hex": ...}` if not.
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match str::from_utf8(bytes) {
            Ok(text) => serde_json::to_writer(&mut self.out, text).map_err(no_room),
            Err(_) => self.object(|members| members.add("hex")?.plain_string(Hex(bytes))),
        }
    }

    pub fn object(&mut self, add_members: impl FnOnce(&mut Members<'_>) -> Result<()>) -> Result<()> {
        self.layout.begin_object(&mut self.out).map_err(no_room)?;
        let mut members = Members { json: self, is_empty: true };
        add_members(&mut members)?;
        if !members.is_empty {
            self.layout.end_object_value(&mut self.out).map_err(no_room)?;
        }
        self.layout.end_object(&mut self.out).map_err(no_room)
    }

    /// An array with an object for each item.
    pub fn objects<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        add_members: impl Fn(&mut Members<'_>, T) -> Result<()>,
    ) -> Result<()> {
        self.layout.begin_array(&mut self.out).map_err(no_room)?;
        for (index, item) in items.into_iter().enumerate() {
            self.layout.begin_array_value(&mut self.out, index == 0).map_err(no_room)?;
            self.object(|members| add_members(members, item))?;
            self.layout.end_array_value(&mut self.out).map_err(no_room)?;
        }
        self.layout.end_array(&mut self.out).map_err(no_room)
    }
}

impl Members<'_> {
    /// Begins a member, whose value the caller then writes.
    pub fn add(&mut self, name: &'static str) -> Result<&mut JsonWriter> {
        let JsonWriter { out, layout } = &mut *self.json;
        layout.begin_object_key(out, std::mem::take(&mut self.is_empty)).map_err(no_room)?;
        write!(out, "\"{name}\"").and_then(|()| layout.begin_object_value(out)).map_err(no_room)?;
        Ok(self.json)
    }
}
