//! Finds a symbol by the name that its source gives it. Only the symbols are needed, so it works for an image
//! from anywhere.

use once_cell::race::OnceBox;

use super::cpp_name::{Aliases, CppName};
use super::demangle::{STACK_SIZE, demangle};
use crate::error::{Quoted, Result, ensure, error};

const LONGEST_NAME: usize = 1 << 16;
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
        let parse = || CppName::parse(&String::from_utf8_lossy(&spell(&self.bytes)), Aliases::AsWritten);
        self.name.get_or_init(|| Box::new(parse()))
    }
}

/// Such as `ops::scale<float, 4>(float*)`, or the symbol itself if it is not mangled or cannot be read.
pub fn source_name(symbol: &[u8]) -> Vec<u8> {
    stacker::grow(STACK_SIZE, || spell(symbol))
}

fn spell(symbol: &[u8]) -> Vec<u8> {
    let symbol = without_file_prefix(symbol);
    let text = str::from_utf8(symbol).ok().filter(|text| text.len() <= LONGEST_NAME);
    let name = text.and_then(demangle).filter(|name| name.len() <= LONGEST_NAME);
    name.map_or_else(|| symbol.to_vec(), String::into_bytes)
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
