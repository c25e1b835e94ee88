//! A kernel's source, as a registry is given it.

use std::ffi::{CStr, CString};

use super::name_expression::{is_template_instance, name_expression};
use super::request::Request;
use crate::cache::Fields;
use crate::error::{Quoted, Result, ensure, ensure_room};
use crate::os::text::decode_marked;

#[derive(Clone, Default)]
pub struct Source<'a> {
    pub name: &'a CStr,
    pub text: &'a CStr,
    pub arch: &'a CStr,
    pub headers: Vec<Header<'a>>,
    pub options: Vec<&'a CStr>,
    /// The kernels that will be looked up by these spellings. A template's instance is compiled only if named.
    pub kernel_names: Vec<&'a CStr>,
}

#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub name: &'a CStr,
    pub text: &'a CStr,
}

impl<'a> Source<'a> {
    /// Of headers, of options, and of kernel names.
    pub const MAX_COUNT: usize = 1 << 16;

    /// Adds `kernel` to the names if it is a template's instance. Drops mangled names, which are symbols already.
    pub(crate) fn with_kernel(&self, kernel: &'a CStr) -> Self {
        let mut source = self.clone();
        let is_new = is_template_instance(kernel) && !self.kernel_names.contains(&kernel);
        source.kernel_names.extend(is_new.then_some(kernel));
        source.kernel_names.retain(|name| !matches!(name.to_bytes(), [] | [b'_', b'Z', ..]));
        source
    }

    /// Refuses a source that NVRTC would compile for another GPU than `arch` names.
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

    pub fn request(&self) -> Result<Request> {
        ensure_room(
            self.headers
                .iter()
                .fold(self.text.count_bytes(), |size, header| size + header.text.count_bytes()),
        )?;
        let c_string = |bytes: Vec<u8>| CString::new(bytes).expect("it is made of C strings");
        // NVRTC takes a byte order mark for a token.
        let unmarked = |text: &CStr| {
            let decoded =
                decode_marked(text.to_bytes()).ok().flatten().and_then(|text| CString::new(text).ok());
            decoded.unwrap_or_else(|| text.into())
        };
        let arch = c_string([b"--gpu-architecture=", self.arch.to_bytes()].concat());
        Ok(Request {
            name: self.name.into(),
            text: unmarked(self.text),
            headers: self.headers.iter().map(|header| (header.name.into(), unmarked(header.text))).collect(),
            name_expressions: self.kernel_names.iter().map(|name| name_expression(name)).collect(),
            options: [arch].into_iter().chain(self.options.iter().map(|&option| option.into())).collect(),
            random_seed: Some(self.random_seed()),
            decodes_marked_files: true,
        })
    }

    /// Differs between sources, so that their internal symbols do not clash if they are linked. It leaves
    /// out most options, which may name the folder that a build runs in.
    fn random_seed(&self) -> u32 {
        let macros = self.options.iter().filter(|option| option.to_bytes().starts_with(b"-D"));
        let mut fields = Fields::new("seed");
        for text in macros.chain(&self.kernel_names).chain([&self.text]) {
            fields.add(text.to_bytes());
        }
        let [a, b, c, d, ..] = fields.finish();
        u32::from_le_bytes([a, b, c, d]) >> 1
    }
}
