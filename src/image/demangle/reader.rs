//! A position in a symbol, and the earlier parts that the symbol can refer back to.

use std::mem::replace;

/// A symbol can refer back to its own parts, so a short one could stand for a huge name.
const MAX_BYTES_REREAD: usize = 1 << 17;
/// Each template argument, pointer or reference to an earlier part that lies within another takes one level.
const MAX_DEPTH: usize = 200;
/// Enough for [`MAX_DEPTH`] levels, even unoptimised. A host's thread may have only 64 KiB, so names are read on a
/// separate stack, of which only the part that is used takes memory.
pub const STACK_SIZE: usize = 4 << 20;

/// C++ writes a type around the place of a declared name, as `int (*` and `)[4]`.
#[derive(Default)]
pub struct Text {
    pub left: String,
    pub right: String,
}

impl From<String> for Text {
    fn from(left: String) -> Self {
        Self { left, right: String::new() }
    }
}

impl Text {
    pub fn whole(self) -> String {
        self.left + &self.right
    }
}

pub type Rule<'a> = fn(&mut Reader<'a>) -> Option<Text>;

/// A template argument, as the parts of the symbol that hold its values.
pub struct Argument<'a> {
    pub values: Vec<&'a str>,
    pub is_pack: bool,
}

/// What a function's name says about the signature after it.
#[derive(Default)]
pub struct LastName<'a> {
    /// A constructor is named after this.
    pub identifier: &'a str,
    pub arguments: Option<Vec<Argument<'a>>>,
    pub is_constructor: bool,
    /// A member function's `const` and `&`.
    pub qualifiers: String,
}

/// After a method has given `None`, the reader is of no further use.
#[derive(Default)]
pub struct Reader<'a> {
    pub rest: &'a str,
    bytes_reread: usize,
    depth: usize,
    /// What `S_`, `S0_` and so on refer to: a part of the symbol, and how to read it again.
    pub substitutions: Vec<(&'a str, Rule<'a>)>,
    /// A part that is read again adds no substitutions.
    is_rereading: bool,
    /// What `T_`, `T0_` and so on refer to, for each function whose signature is being read.
    pub scopes: Vec<Vec<Argument<'a>>>,
    /// In a lambda's parameters, `T_` is an `auto`.
    pub in_lambda: bool,
    /// In a pack expansion: which element is being read, and the pack's size once that is known.
    pub expansion: Option<(usize, Option<usize>)>,
    pub last: LastName<'a>,
}

/// An empty pack leaves an empty item, which is dropped.
pub fn join(items: Vec<String>) -> String {
    items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<_>>().join(", ")
}

impl<'a> Reader<'a> {
    pub fn new(rest: &'a str) -> Self {
        Self { rest, ..Self::default() }
    }

    pub fn advance(&mut self, count: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(count)?;
        Some(taken)
    }

    pub fn accept(&mut self, code: &str) -> bool {
        self.rest.starts_with(code) && self.advance(code.len()).is_some()
    }

    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.accept(code).then_some(())
    }

    /// `table` has entries `code=meaning`, with commas between them.
    pub fn accept_from(&mut self, table: &'static str) -> Option<&'static str> {
        let mut entries = table.split(',').filter_map(|entry| entry.split_once('='));
        entries.find_map(|(code, meaning)| self.accept(code).then_some(meaning))
    }

    pub fn take_while(&mut self, is_wanted: fn(char) -> bool) -> Option<&'a str> {
        self.advance(self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len()))
    }

    pub fn digits(&mut self) -> Option<&'a str> {
        self.take_while(|c| c.is_ascii_digit())
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|c| c.is_ascii_digit() || c.is_ascii_uppercase())?;
        self.expect("_")?;
        Some(if digits.is_empty() { 0 } else { u32::from_str_radix(digits, radix).ok()? as usize + 1 })
    }

    pub fn identifier(&mut self) -> Option<&'a str> {
        let length = self.digits()?.parse().ok()?;
        self.advance(length)
    }

    pub fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = (self.depth <= MAX_DEPTH).then(|| read(self))?;
        self.depth -= 1;
        result
    }

    /// Makes what was read since `start` the next substitution.
    pub fn remember(&mut self, start: &'a str, rule: Rule<'a>) {
        if !self.is_rereading {
            self.substitutions.push((self.since(start), rule));
        }
    }

    /// Every second use of a part goes through here, which bounds the time and the memory.
    pub fn reuse(&mut self, part: &'a str) -> Option<&'a str> {
        self.bytes_reread += part.len();
        (self.bytes_reread <= MAX_BYTES_REREAD).then_some(part)
    }

    pub fn reread(&mut self, part: &'a str, rule: Rule<'a>) -> Option<Text> {
        let part = self.reuse(part)?;
        let before = (replace(&mut self.rest, part), replace(&mut self.is_rereading, true));
        let text = self.nested(rule)?;
        (self.rest, self.is_rereading) = before;
        Some(text)
    }

    /// Reads items up to an `E`.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Option<String>) -> Option<String> {
        let mut items = Vec::new();
        while !self.accept("E") {
            items.push(item(self)?);
        }
        Some(join(items))
    }
}
