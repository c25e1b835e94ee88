//! Finds a symbol by the name that its source gives it. Only the symbols are needed, so it works for an image
//! from anywhere.

use std::fmt::{self, Display};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use once_cell::race::OnceBox;

use super::spelling::Spelling;
use crate::error::{Quoted, Result, ensure, error};

/// A mangled name can refer back to its own parts, and so stand for a far longer one.
const LONGEST_NAME: usize = 1 << 16;
/// The demangler's levels of recursion. A template within a template takes about 8.
const MAX_DEPTH: u32 = 400;
/// A level takes up to 5 KiB, or 20 KiB unoptimised, and a host's thread may have only 64 KiB. So names are
/// read on a stack of their own, of which only the part that is used takes memory.
const STACK_SIZE: usize = MAX_DEPTH as usize * if cfg!(debug_assertions) { 40 << 10 } else { 10 << 10 };
/// How many names a message lists.
const LISTED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// The name says the same as the symbol.
    Exact,
    /// Failing that, it rules out every symbol but one, which is then taken with a warning.
    ByElimination,
}

/// An image's kernels, or its globals.
pub struct Names {
    /// "kernel" or "global".
    noun: &'static str,
    entries: Vec<Entry>,
}

struct Entry {
    symbol: Box<[u8]>,
    /// Made on first need, since most lookups are for an unmangled name.
    spelling: OnceBox<Option<Spelling>>,
}

impl Names {
    pub fn new(noun: &'static str, symbols: &[&[u8]]) -> Self {
        let entry = |symbol: &&[u8]| Entry { symbol: (*symbol).into(), spelling: OnceBox::new() };
        Self { noun, entries: symbols.iter().map(entry).collect() }
    }

    /// The symbol for `name`, which is a symbol itself or a name as C++ spells it. Fails if several fit.
    pub fn find(&self, name: &[u8], matching: Matching) -> Result<Option<&[u8]>> {
        if let Some(entry) = self.entries.iter().find(|entry| *entry.symbol == *name) {
            return Ok(Some(&entry.symbol));
        }
        if name.is_empty() {
            return Ok(None);
        }
        let find = |fits| stacker::grow(STACK_SIZE, || self.find_by_spelling(name, fits));
        match find(Spelling::is)? {
            None if matching == Matching::ByElimination => Ok(find(Spelling::may_be)?.inspect(|symbol| {
                crate::log::warn(format_args!(
                    "took the {} {} for {}, which the image cannot confirm; if that is right, spell the name so",
                    self.noun,
                    Quoted(&source_name(symbol)),
                    Quoted(name)
                ));
            })),
            found => Ok(found),
        }
    }

    fn find_by_spelling(&self, name: &[u8], fits: fn(&Spelling, &Spelling) -> bool) -> Result<Option<&[u8]>> {
        let noun = self.noun;
        let size = name.len();
        ensure!(
            size <= LONGEST_NAME,
            InvalidArgument,
            "the {noun}'s name has {size} bytes; the limit is {LONGEST_NAME}"
        );
        let Some(wanted) = str::from_utf8(name).ok().and_then(Spelling::parse) else { return Ok(None) };
        let has_name = |entry: &&Entry| entry.spelling().is_some_and(|held| fits(&wanted, held));
        let mut found: Vec<_> = self.entries.iter().filter(has_name).collect();
        // As in C++, `fill(int*)` is the plain function and not the instances of a template beside it.
        let is_whole_name = |entry: &&Entry| entry.spelling() == Some(&wanted);
        if found.iter().any(is_whole_name) {
            found.retain(is_whole_name);
        }
        match found[..] {
            [] => Ok(None),
            [only] => Ok(Some(&only.symbol)),
            _ => Err(error!(
                InvalidArgument,
                "the name {} fits {} {noun}s, so spell out one of them: {}",
                Quoted(name),
                found.len(),
                list(found.into_iter())
            )),
        }
    }

    /// For a message about a `name` that is missing: what there is instead, with its namesakes first.
    pub fn alternatives(&self, name: &[u8]) -> String {
        let before_brackets = name.split(|byte| b"<(".contains(byte)).next().unwrap_or(name);
        let identifier = before_brackets.rsplit(|&byte| byte == b':').next().unwrap_or(name).trim_ascii();
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_cached_key(|entry| memchr::memmem::find(&entry.symbol, identifier).is_none());
        match entries.len() {
            0 => format!("the image shows no {}s", self.noun),
            1 => format!("the image's one {} is {}", self.noun, list(entries.into_iter())),
            _ => format!("the image's {}s are {}", self.noun, list(entries.into_iter())),
        }
    }
}

fn list<'e>(entries: impl ExactSizeIterator<Item = &'e Entry>) -> impl Display {
    let unlisted = entries.len().saturating_sub(LISTED);
    let names = entries.take(LISTED).map(|entry| Quoted(&source_name(&entry.symbol)).to_string());
    names.chain((unlisted > 0).then(|| format!("and {unlisted} more"))).collect::<Vec<_>>().join(", ")
}

impl Entry {
    fn spelling(&self) -> Option<&Spelling> {
        let read = || {
            let symbol = without_file_prefix(&self.symbol);
            match demangle(symbol) {
                Some(name) => Spelling::parse(&name),
                None => template_of(symbol).or_else(|| Spelling::parse(str::from_utf8(symbol).ok()?)),
            }
        };
        self.spelling.get_or_init(|| Box::new(read())).as_ref()
    }
}

/// Such as `ops::scale<float, 4>(float*)`, or the symbol itself if it is not mangled.
pub fn source_name(symbol: &[u8]) -> Vec<u8> {
    let symbol = without_file_prefix(symbol);
    stacker::grow(STACK_SIZE, || demangle(symbol)).map_or_else(|| symbol.to_vec(), String::into_bytes)
}

/// With `-rdc`, the compiler puts a counted name of the file before each static symbol.
fn without_file_prefix(symbol: &[u8]) -> &[u8] {
    let stripped = || {
        let (length, rest) = leading_number(symbol.strip_prefix(b"__nv_static_")?)?;
        rest.get(length.checked_add(2)?..)
    };
    stripped().unwrap_or(symbol)
}

fn leading_number(text: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest))
}

/// Needs [`STACK_SIZE`].
fn demangle(symbol: &[u8]) -> Option<String> {
    struct Limited(String);
    impl fmt::Write for Limited {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() <= LONGEST_NAME { Ok(()) } else { Err(fmt::Error) }
        }
    }
    // The demangler would also take a bare type, and turn a kernel called `f` into `float`.
    let parsed = symbol
        .starts_with(b"_Z")
        .then(|| Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_DEPTH)))?
        .ok()?;
    let mut name = Limited(String::new());
    parsed
        .structured_demangle(&mut name, &DemangleOptions::new().no_return_type().recursion_limit(MAX_DEPTH))
        .ok()?;
    Some(name.0)
}

/// The template of an instance whose arguments are too deep or too long for the demangler.
fn template_of(symbol: &[u8]) -> Option<Spelling> {
    let rest = symbol.strip_prefix(b"_Z")?;
    let (mut rest, mut scopes) = (rest.strip_prefix(b"N").unwrap_or(rest), Vec::new());
    while let Some((length, after)) = leading_number(rest) {
        let (scope, after) = after.split_at_checked(length)?;
        scopes.push(str::from_utf8(scope).ok()?);
        rest = after;
    }
    rest.starts_with(b"I").then(|| Spelling::parse(&scopes.join("::")))?.map(Spelling::of_template)
}
