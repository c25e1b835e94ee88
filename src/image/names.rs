//! Finds a symbol by the name that its source gives it. Only the symbols are needed, so it works for an image
//! from anywhere.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use once_cell::race::OnceBox;

use super::cpp_name::{Aliases, CppName};
use crate::error::{Quoted, Result, ensure, error};

/// A mangled name can refer back to its own parts, so a short symbol could demangle to a huge name.
const LONGEST_NAME: usize = 1 << 16;
/// The demangler's levels of recursion. A template within a template takes about 8.
const MAX_DEPTH: u32 = 400;
/// A level takes up to 5 KiB, or 20 KiB unoptimised, and a host's thread may have only 64 KiB. So names are
/// demangled on a separate stack, of which only the part that is used takes memory.
const STACK_SIZE: usize = MAX_DEPTH as usize * if cfg!(debug_assertions) { 40 << 10 } else { 10 << 10 };
/// Each one that is nested in another doubles the time that the demangler takes to refuse a malformed symbol.
/// A real symbol has one for each static function template that it mentions.
const MAX_AMBIGUITIES: usize = 10;
/// How many names a message lists.
const LISTED: usize = 6;

/// An image's kernels, or its globals.
pub struct Names {
    /// "kernel" or "global".
    noun: &'static str,
    symbols: Vec<ImageSymbol>,
}

struct ImageSymbol {
    bytes: Box<[u8]>,
    /// Demangled on first use, since most lookups give the symbol itself.
    name: OnceBox<CppName>,
}

impl Names {
    pub fn new(noun: &'static str, symbols: &[&[u8]]) -> Self {
        let symbol = |bytes: &&[u8]| ImageSymbol { bytes: (*bytes).into(), name: OnceBox::new() };
        Self { noun, symbols: symbols.iter().map(symbol).collect() }
    }

    /// The symbol for `name`, which is a symbol itself or a name as C++ spells it. Fails if several fit.
    pub fn find(&self, name: &[u8]) -> Result<Option<&[u8]>> {
        if let Some(symbol) = self.symbols.iter().find(|symbol| *symbol.bytes == *name) {
            return Ok(Some(&symbol.bytes));
        }
        let (noun, size) = (self.noun, name.len());
        ensure!(
            size <= LONGEST_NAME,
            InvalidArgument,
            "the {noun}'s name has {size} bytes; the limit is {LONGEST_NAME}"
        );
        let Some(text) = str::from_utf8(name).ok().filter(|text| !text.is_empty()) else { return Ok(None) };
        let fitting = |aliases| {
            let wanted = CppName::parse(text, aliases);
            let found: Vec<_> = self.symbols.iter().filter(|symbol| wanted.names(symbol.name())).collect();
            (!found.is_empty()).then_some(found)
        };
        let found =
            stacker::grow(STACK_SIZE, || fitting(Aliases::AsWritten).or_else(|| fitting(Aliases::Expanded)));
        match found.as_deref() {
            None => Ok(None),
            Some([only]) => Ok(Some(&only.bytes)),
            Some(several) => Err(error!(
                InvalidArgument,
                "the name {} fits {} {noun}s, so spell out one of them: {}",
                Quoted(name),
                several.len(),
                list(several)
            )),
        }
    }

    /// What the image holds, for the message about a missing `name`. Symbols that contain its identifier come
    /// first.
    pub fn alternatives(&self, name: &[u8]) -> String {
        let before_brackets = name.split(|byte| b"<(".contains(byte)).next().unwrap_or(name);
        let identifier = before_brackets.rsplit(|&byte| byte == b':').next().unwrap_or(name).trim_ascii();
        let mut symbols: Vec<_> = self.symbols.iter().collect();
        symbols.sort_by_cached_key(|symbol| memchr::memmem::find(&symbol.bytes, identifier).is_none());
        match symbols.len() {
            0 => format!("the image shows no {}s", self.noun),
            1 => format!("the image's one {} is {}", self.noun, list(&symbols)),
            _ => format!("the image's {}s are {}", self.noun, list(&symbols)),
        }
    }
}

fn list(symbols: &[&ImageSymbol]) -> String {
    let unlisted = symbols.len().saturating_sub(LISTED);
    let names = symbols.iter().take(LISTED).map(|symbol| Quoted(&source_name(&symbol.bytes)).to_string());
    names.chain((unlisted > 0).then(|| format!("and {unlisted} more"))).collect::<Vec<_>>().join(", ")
}

impl ImageSymbol {
    /// Needs a stack of [`STACK_SIZE`].
    fn name(&self) -> &CppName {
        self.name.get_or_init(|| {
            let symbol = without_file_prefix(&self.bytes);
            let text = demangle(symbol).unwrap_or_else(|| String::from_utf8_lossy(symbol).into());
            Box::new(CppName::parse(&text, Aliases::AsWritten))
        })
    }
}

/// Such as `ops::scale<float, 4>(float*)`, or the symbol itself if it is not mangled.
pub fn source_name(symbol: &[u8]) -> Vec<u8> {
    let symbol = without_file_prefix(symbol);
    stacker::grow(STACK_SIZE, || demangle(symbol)).map_or_else(|| symbol.to_vec(), String::into_bytes)
}

/// With `-rdc`, a static symbol starts with `__nv_static_`, a length, and a file's id of that length between
/// underscores.
fn without_file_prefix(symbol: &[u8]) -> &[u8] {
    let stripped = || {
        let (digits, rest) = str::from_utf8(symbol).ok()?.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.as_bytes().get(digits.parse::<usize>().ok()?.checked_add(1)?..)
    };
    stripped().unwrap_or(symbol)
}

/// Counts the places where `L` and a name go on with template arguments, a tag or a discriminator. The demangler
/// tries each as a literal, and then again as a static name.
fn ambiguities(symbol: &[u8]) -> usize {
    let after_name = |start: usize| {
        let rest = &symbol[start + 1..];
        let (digits, name) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        name.get(str::from_utf8(digits).ok()?.parse::<usize>().ok()?)
    };
    memchr::memchr_iter(b'L', symbol).filter_map(after_name).filter(|next| b"IB_".contains(next)).count()
}

/// Needs a stack of [`STACK_SIZE`].
fn demangle(symbol: &[u8]) -> Option<String> {
    struct Limited(String);
    impl fmt::Write for Limited {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() <= LONGEST_NAME { Ok(()) } else { Err(fmt::Error) }
        }
    }
    // The demangler would also take a bare type, and turn a kernel called `f` into `float`.
    let parsed = (symbol.starts_with(b"_Z") && ambiguities(symbol) <= MAX_AMBIGUITIES)
        .then(|| Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_DEPTH)))?
        .ok()?;
    let mut name = Limited(String::new());
    parsed
        .structured_demangle(&mut name, &DemangleOptions::new().no_return_type().recursion_limit(MAX_DEPTH))
        .ok()?;
    Some(name.0)
}
