//! PTX: text that the driver reads up to a NUL.

use std::borrow::Cow;

use super::arch::{Arch, ArchKind};
use super::global::Global;
use crate::error::{Result, buffer, ensure};
use crate::os::text::decode_marked;

/// The text, or `None` if the bytes are no PTX. NVIDIA's compiler reads neither a byte order mark, UTF-16 nor
/// lines that end with a bare CR, so such text comes back as a plain copy that ends with a NUL.
pub(super) fn decode(bytes: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    let is_ptx = |text: &[u8]| Tokens(text).next() == Some(b".version");
    if let Some(text) = decode_marked(bytes)? {
        return is_ptx(&text).then(|| plain_copy(&text)).transpose();
    }
    let has_bare_cr = || memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n'));
    is_ptx(bytes).then(|| if has_bare_cr() { plain_copy(bytes) } else { Ok(bytes.into()) }).transpose()
}

fn plain_copy(text: &[u8]) -> Result<Cow<'static, [u8]>> {
    let mut plain = buffer(text.len() + 1)?;
    plain.extend(text.iter().enumerate().filter_map(|(at, &byte)| match byte {
        b'\r' => (text.get(at + 1) != Some(&b'\n')).then_some(b'\n'),
        // PTX is ASCII, so other bytes can only be in a comment or a file's name, where `?` does no harm.
        0x80.. => Some(b'?'),
        _ => Some(byte),
    }));
    plain.push(0);
    Ok(plain.into())
}

/// Fails if the text was cut short.
pub(super) fn check(bytes: &[u8]) -> Result<()> {
    let (text, rest) = bytes.split_at(memchr::memchr(0, bytes).unwrap_or(bytes.len()));
    ensure!(
        rest.iter().all(|&byte| byte == 0),
        BadData,
        "a NUL at byte {} hides the text after it",
        text.len()
    );
    ensure!(Tokens(text).next() == Some(b".version"), BadData, "malformed: it does not start with .version");
    let (mut depth, mut awaiting_body) = (0_usize, false);
    for token in Tokens(text) {
        match token {
            b".entry" | b".func" => awaiting_body = true,
            b";" => awaiting_body = false,
            b"{" => (depth, awaiting_body) = (depth + 1, false),
            b"}" => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    ensure!(
        depth == 0 && !awaiting_body,
        BadData,
        "truncated: the text ends inside a function, at byte {}",
        text.len()
    );
    Ok(())
}

/// Whether the text ends with a whole declaration or definition.
pub(super) fn ends_a_statement(text: &[u8]) -> bool {
    matches!(Tokens(text).last(), Some(b";" | b"}"))
}

pub(super) fn version(text: &[u8]) -> Option<&str> {
    let version = str::from_utf8(Tokens(text).nth(1)?).ok()?;
    (version.len() < 8 && version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
        .then_some(version)
}

pub(super) fn arch(text: &[u8]) -> Option<Arch> {
    let target = str::from_utf8(Tokens(text).skip_while(|token| token != b".target").nth(1)?).ok()?;
    let name = target.strip_prefix("sm_").or(target.strip_prefix("compute_"))?;
    let number = name.strip_suffix(['a', 'f']).unwrap_or(name);
    Some(Arch {
        kind: ArchKind::Ptx,
        number: number.parse().ok()?,
        suffix: name[number.len()..].chars().next(),
    })
}

pub(super) fn kernels(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    definitions(text, &[b".entry"]).filter_map(|mut rest| rest.next())
}

/// The tokens after each use of one of `directives`, except in a function or after `.extern`.
fn definitions<'a>(text: &'a [u8], directives: &[&[u8]]) -> impl Iterator<Item = Tokens<'a>> {
    let (mut tokens, mut depth, mut previous) = (Tokens(text), 0_usize, &b""[..]);
    std::iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            let is_extern = std::mem::replace(&mut previous, token) == b".extern";
            match token {
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth = depth.saturating_sub(1),
                _ if depth == 0 && !is_extern && directives.contains(&token) => return Some(tokens.clone()),
                _ => {}
            }
        }
    })
}

/// A global's declaration, as in `.global .align 4 .u32 table[2] = {1, 2};`.
pub(super) struct Variable<'a> {
    pub global: Global<'a>,
    /// Such as `.u32`, if the variable is a scalar or a flat array of a type that devreg knows.
    element: Option<&'a [u8]>,
    /// The tokens after the name and the array size, starting with `=` if there is an initializer.
    rest: Tokens<'a>,
}

pub(super) fn variables(text: &[u8]) -> impl Iterator<Item = Variable<'_>> {
    definitions(text, &[b".global", b".const"]).flat_map(|tokens| {
        // One declaration can have several names, with commas between them.
        let mut next = declared_type(tokens);
        std::iter::from_fn(move || {
            let (element, tokens) = next.take()?;
            let variable = Variable::read_name(element, tokens)?;
            next = variable.following().map(|tokens| (element, tokens));
            Some(variable)
        })
    })
}

/// The element's type if it is a plain one, and the tokens from the first name on.
fn declared_type(mut tokens: Tokens<'_>) -> Option<(Option<&[u8]>, Tokens<'_>)> {
    let (mut element, mut is_vector) = (None, false);
    loop {
        let from_here = tokens.clone();
        match tokens.next()? {
            b".global" | b".const" => return None,
            b".v2" | b".v4" | b".v8" => is_vector = true,
            word if width_of(word).is_some() => element = Some(word),
            [b'.' | b'(' | b')' | b',' | b'0'..=b'9', ..] => {}
            _ => return Some((element.filter(|_| !is_vector), from_here)),
        }
    }
}

fn width_of(element: &[u8]) -> Option<usize> {
    let [b'.', b'b' | b'u' | b's' | b'f', bits @ ..] = element else { return None };
    [&b"8"[..], b"16", b"32", b"64"].iter().position(|known| *known == bits).map(|power| 1 << power)
}

impl<'a> Variable<'a> {
    fn read_name(element: Option<&'a [u8]>, mut rest: Tokens<'a>) -> Option<Self> {
        let symbol = rest.next()?;
        let mut count = Some(1);
        if rest.accept(b"[") {
            count = rest.next().and_then(integer).filter(|_| rest.accept(b"]"));
        }
        let element = element.filter(|_| matches!(rest.clone().next(), Some(b"=" | b"," | b";")));
        let size =
            element.and_then(width_of).zip(count).and_then(|(width, count)| count.checked_mul(width as u64));
        Some(Self { global: Global { symbol, size }, element, rest })
    }

    /// The tokens from the declaration's next name on.
    fn following(&self) -> Option<Tokens<'a>> {
        let (mut tokens, mut depth) = (self.rest.clone(), 0_usize);
        loop {
            match tokens.next()? {
                b";" | b".global" | b".const" => return None,
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth = depth.checked_sub(1)?,
                b"," if depth == 0 => return Some(tokens),
                _ => {}
            }
        }
    }

    /// Fills `value`, which has the variable's size. `None` unless the initializer is made of plain numbers.
    pub fn read(mut self, value: &mut [u8]) -> Option<()> {
        let (element, tokens) = (self.element?, &mut self.rest);
        value.fill(0);
        if !tokens.accept(b"=") {
            return Some(());
        }
        let is_list = tokens.accept(b"{");
        for place in value.chunks_mut(width_of(element)?) {
            let bits = match (element, tokens.next()?) {
                (b".f32", [b'0', b'f' | b'F', bits @ ..]) | (b".f64", [b'0', b'd' | b'D', bits @ ..]) => {
                    u64::from_str_radix(str::from_utf8(bits).ok()?, 16).ok()?
                }
                ([_, b'f', ..], _) => return None,
                (_, b"-") => integer(tokens.next()?)?.wrapping_neg(),
                (_, number) => integer(number)?,
            };
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
            match (is_list, tokens.next()?) {
                (true, b",") => {}
                (true, b"}") | (false, b";" | b",") => return Some(()),
                _ => return None,
            }
        }
        None
    }
}

/// An integer literal, which PTX writes as C does.
pub(super) fn integer(token: &[u8]) -> Option<u64> {
    let text = str::from_utf8(token).ok()?.to_ascii_lowercase();
    let text = text.trim_end_matches(['u', 'l']);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [b'0', b'b', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// Directives, names, numbers and single punctuation marks, outside comments, line markers and strings.
#[derive(Clone)]
struct Tokens<'a>(&'a [u8]);

impl Tokens<'_> {
    /// Steps over the next token if it is this one.
    fn accept(&mut self, token: &[u8]) -> bool {
        let mut ahead = self.clone();
        let is_next = ahead.next() == Some(token);
        if is_next {
            *self = ahead;
        }
        is_next
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        fn after<'a>(text: &'a [u8], end: &[u8]) -> &'a [u8] {
            memchr::memmem::find(text, end).map_or(&[], |at| &text[at + end.len()..])
        }
        let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_$%".contains(&byte);
        loop {
            self.0 = match self.0.trim_ascii_start() {
                [] | [0, ..] => return None,
                // A preprocessor leaves line markers, such as `# 1 "k.ptx"`.
                [b'/', b'/', rest @ ..] | [b'#', rest @ ..] => {
                    memchr::memchr2(b'\n', b'\r', rest).map_or(&[], |at| &rest[at..])
                }
                [b'/', b'*', rest @ ..] => after(rest, b"*/"),
                // DOS ends a file with Ctrl-Z.
                [0x1a, rest @ ..] => rest,
                [b'"', rest @ ..] => after(rest, b"\""),
                start @ [first, rest @ ..] => {
                    let is_word = *first == b'.' || in_name(*first);
                    let goes_on = |byte: &&u8| in_name(**byte) || (**byte == b'.' && first.is_ascii_digit());
                    let length = 1 + if is_word { rest.iter().take_while(goes_on).count() } else { 0 };
                    self.0 = &start[length..];
                    return Some(&start[..length]);
                }
            };
        }
    }
}
