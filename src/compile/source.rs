//! What the caller gives the compiler.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::name_expression::name_expression;
use crate::error::{Quoted, Result, ensure};

#[derive(Clone, Default)]
pub struct Source<'a> {
    pub name: &'a CStr,
    pub text: &'a CStr,
    pub arch: &'a CStr,
    pub headers: Vec<Header<'a>>,
    pub options: Vec<&'a CStr>,
    /// Instances of templates, which are compiled only if asked for.
    pub kernel_names: Vec<&'a CStr>,
}

#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub name: &'a CStr,
    pub text: &'a CStr,
}

/// An option, with its value if that was the next one.
pub(super) enum CompileOption<'a> {
    IncludeFolder(&'a Path),
    PreInclude(&'a Path),
    /// It puts paths, the working directory among them, into the cubin.
    Debug(&'a [u8]),
    /// It goes to a part of the compiler whose options devreg does not know, and may name folders.
    PassedOn(&'a [u8]),
    Other(&'a [u8]),
}

pub(super) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl<'a> Source<'a> {
    /// Of headers, of options, and of kernel names.
    pub const MAX_COUNT: usize = 1 << 16;

    /// Asks for `kernel` too, if it is a template's instance. Other names leave the cache key as it is.
    pub fn with_kernel(&self, kernel: &'a CStr) -> Self {
        let mut source = self.clone();
        source.kernel_names.push(kernel);
        source.kernel_names.retain(|name| name_expression(name).is_some());
        source
    }

    /// Refuses what NVRTC would take, only to build for another GPU than was asked for.
    pub fn check(&self) -> Result<()> {
        ensure!(
            !self.arch.is_empty(),
            InvalidArgument,
            "the architecture is empty; name one, such as sm_90a"
        );
        for option in self.options.iter().map(|option| option.to_bytes().trim_ascii()) {
            ensure!(
                !option.starts_with(b"-arch") && !option.starts_with(b"--gpu-architecture"),
                InvalidArgument,
                "the option {} competes with the source's arch; leave it out",
                Quoted(option)
            );
        }
        Ok(())
    }

    /// What a listing of the cache shows.
    pub(super) fn label(&self) -> Vec<u8> {
        [self.name.to_bytes(), self.arch.to_bytes()].join(&b' ')
    }

    /// The source and its headers.
    pub(super) fn texts(&self) -> impl Iterator<Item = Header<'a>> {
        std::iter::once(Header { name: self.name, text: self.text }).chain(self.headers.iter().copied())
    }

    pub(super) fn parsed_options(&self) -> impl Iterator<Item = CompileOption<'a>> {
        let mut options = self.options.iter().map(|option| option.to_bytes().trim_ascii());
        let mut follows_bare_pass_on = false;
        std::iter::from_fn(move || {
            let option = options.next()?;
            let passes_on = option.starts_with(b"-X") && !option.starts_with(b"-Xptxas");
            let is_bare = passes_on && !option.iter().any(|byte| b"= ".contains(byte));
            if std::mem::replace(&mut follows_bare_pass_on, is_bare) || passes_on {
                return Some(CompileOption::PassedOn(option));
            }
            let mut value = |names: [&str; 2]| {
                let rest = names.iter().find_map(|name| option.strip_prefix(name.as_bytes()))?;
                let attached = rest.strip_prefix(b"=").unwrap_or(rest).trim_ascii();
                if rest.is_empty() { options.next() } else { Some(attached) }.map(path)
            };
            Some(if let Some(folder) = value(["-I", "--include-path"]) {
                CompileOption::IncludeFolder(folder)
            } else if let Some(file) = value(["-include", "--pre-include"]) {
                CompileOption::PreInclude(file)
            } else if let b"-G" | b"--device-debug" | b"-lineinfo" | b"--generate-line-info" = option {
                CompileOption::Debug(option)
            } else {
                CompileOption::Other(option)
            })
        })
    }
}
