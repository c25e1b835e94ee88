//! What a compiled source is filed under in the cache.

use std::os::unix::ffi::OsStrExt;

use super::{Nvrtc, Source, includes};
use crate::cache::{CacheKey, Fields};
use crate::error::Result;

/// Fails if something that decides the output cannot be known beforehand.
pub fn source_key(source: &Source<'_>) -> Result<CacheKey<'static>> {
    let nvrtc = Nvrtc::file()?;
    let mut fields = Fields::new("nvrtc");
    fields
        .add(nvrtc.path.as_os_str().as_bytes())
        .number(nvrtc.size)
        .add(&nvrtc.modified_nanoseconds.to_le_bytes());
    fields.list([source.name, source.text, source.arch].into_iter());
    fields.list(source.options.iter().copied());
    fields.list(source.headers.iter().map(|header| header.name));
    fields.list(source.headers.iter().map(|header| header.text));
    if !source.kernel_names.is_empty() {
        fields.list(source.kernel_names.iter().copied());
    }
    includes::add_files(source, &mut fields)?;
    let label = [source.name.to_bytes(), source.arch.to_bytes()].join(&b' ');
    Ok(CacheKey::of_fields(&fields, label))
}
