//! The built-in compiler's export.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;

use super::arguments::{Growable, bytes, null, optional_text, output, read_struct};
use super::cubin_registry::DevregCubinRegistry;
use super::guard::guard;
use super::handle::required;
use super::library::DevregBytes;
use super::status::DevregStatus;
use crate::compile::{Header, Source};
use crate::error::{Result, ensure};

/// A file that the source can include, held in memory.
#[repr(C)]
pub struct DevregHeader {
    /// As `#include` spells it.
    pub name: *const c_char,
    pub text: *const c_char,
}

/// A kernel's CUDA C++, and how to compile it.
#[repr(C)]
pub struct DevregSource {
    pub struct_size: usize,
    /// Required.
    pub text: *const c_char,
    /// Required: a real architecture, such as "sm_90a".
    pub arch: *const c_char,
    /// The file name in the log. Default: "kernel.cu".
    pub name: *const c_char,
    /// Up to 65536.
    pub headers: *const DevregHeader,
    pub header_count: usize,
    /// Up to 65536 of NVRTC's options, such as "-DHEAD_SIZE=128" or "-I/usr/local/cuda/include".
    pub options: *const *const c_char,
    pub option_count: usize,
    /// Up to 65536 kernels, such as "ops::scale<float, 4>". Each is compiled, and is then found by this
    /// spelling. The registry's own `kernel_name` need not be among them.
    pub kernel_names: *const *const c_char,
    pub kernel_name_count: usize,
}

// SAFETY: a size, then words.
unsafe impl Growable for DevregSource {}

/// # Safety
/// The header's conventions.
unsafe fn text<'a>(text: *const c_char, name: impl Display) -> Result<&'a CStr> {
    // SAFETY: the caller's promise.
    unsafe { optional_text(text) }.ok_or_else(|| null(&format!("source->{name}")))
}

/// # Safety
/// The header's conventions.
unsafe fn array<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    let limit = Source::MAX_COUNT;
    ensure!(count <= limit, InvalidArgument, "the source has {count} {name}; the limit is {limit}");
    ensure!(
        count == 0 || !items.is_null(),
        InvalidArgument,
        "source->{name} is null, and its count is {count}"
    );
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } })
}

impl DevregSource {
    /// # Safety
    /// The header's conventions.
    unsafe fn read<'a>(source: *const Self) -> Result<Source<'a>> {
        // SAFETY: the caller's promise.
        unsafe {
            let source = read_struct(source, "source")?;
            let header = |(index, header): (usize, &DevregHeader)| {
                Ok(Header {
                    name: text(header.name, format_args!("headers[{index}].name"))?,
                    text: text(header.text, format_args!("headers[{index}].text"))?,
                })
            };
            let option = |(index, &option)| text(option, format_args!("options[{index}]"));
            let headers = array(source.headers, source.header_count, "headers")?;
            let options = array(source.options, source.option_count, "options")?;
            let kernel_name = |(index, &name)| text(name, format_args!("kernel_names[{index}]"));
            let kernel_names = array(source.kernel_names, source.kernel_name_count, "kernel_names")?;
            Ok(Source {
                name: optional_text(source.name).unwrap_or(c"kernel.cu"),
                text: text(source.text, "text")?,
                arch: text(source.arch, "arch")?,
                headers: headers.iter().enumerate().map(header).collect::<Result<_>>()?,
                options: options.iter().enumerate().map(option).collect::<Result<_>>()?,
                kernel_names: kernel_names.iter().enumerate().map(kernel_name).collect::<Result<_>>()?,
            })
        }
    }
}

/// `CubinObjRegistry_insertCubinIfNotExists` with NVRTC as the compiler. Only `initialize` needs a GPU.
///
/// NVRTC is the file that DEVREG_NVRTC_LIBRARY names, or else an installed 12.1 to 13.x. Each compile runs in
/// a child process, which has ended when the call returns; if that dies, the compile has failed.
/// `log` may be null. Otherwise it receives all that the compiler said, also when the call fails, or when
/// the cache supplies the cubin. It is empty if the key had a cubin already. Free it afterwards.
/// Fails with `DEVREG_COMPILE_FAILED`, `DEVREG_UNAVAILABLE` or as `CubinObj_initialize`, and adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CubinObjRegistry_insertCubinFromSource(
    registry: *const DevregCubinRegistry,
    key: *const c_void,
    key_size: usize,
    source: *const DevregSource,
    initialize: bool,
    log: *mut DevregBytes,
) -> DevregStatus {
    // SAFETY: the header's conventions.
    guard(|| unsafe {
        let log = output(log, "log", DevregBytes::NONE).ok();
        let (registry, key) = (required(registry, "registry")?, bytes(key, key_size, "key")?);
        let mut said = Vec::new();
        let inserted = registry.insert_source(key, &DevregSource::read(source)?, initialize, &mut said);
        if let Some(log) = log {
            *log = DevregBytes::new(said)?;
        }
        inserted
    })
}
