//! PTX: text that the driver reads up to a NUL.

use crate::error::{Result, ensure};

pub(super) fn looks_like(bytes: &[u8]) -> bool {
    tokens(bytes).next() == Some(b".version")
}

/// The text without its terminator, if it was not cut short.
pub(super) fn check(bytes: &[u8]) -> Result<&[u8]> {
    let (text, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    ensure!(
        rest.iter().all(|&byte| byte == 0),
        BadData,
        "a NUL at byte {} hides the text after it",
        text.len()
    );
    let (mut depth, mut kernels, mut awaiting_body) = (0_usize, 0_usize, false);
    for token in tokens(text) {
        match token {
            b".entry" => (kernels, awaiting_body) = (kernels + 1, true),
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
    ensure!(kernels > 0, BadData, "truncated or empty: its {} bytes define no kernel", text.len());
    Ok(text)
}

/// The word after each use of a directive.
pub(super) fn operands<'a>(text: &'a [u8], directive: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut tokens = tokens(text);
    std::iter::from_fn(move || tokens.find(|token| *token == directive).and_then(|_| tokens.next()))
}

/// The initial value of a 4-byte global.
pub(super) fn global(text: &[u8], name: &[u8]) -> Option<u32> {
    let mut tokens = tokens(text);
    let mut previous: &[u8] = &[];
    tokens.find(|&token| {
        matches!(std::mem::replace(&mut previous, token), b".u32" | b".s32" | b".b32") && token == name
    })?;
    let number = |token: &[u8]| str::from_utf8(token).ok()?.parse::<u32>().ok();
    match (tokens.next()?, tokens.next()?) {
        (b";", _) => Some(0),
        (b"=", b"-") => number(tokens.next()?).map(u32::wrapping_neg),
        (b"=", value) => number(value),
        _ => None,
    }
}

/// Words and single punctuation marks, outside comments and strings.
fn tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    fn after<'a>(text: &'a [u8], end: &[u8]) -> &'a [u8] {
        text.windows(end.len()).position(|window| window == end).map_or(&[], |at| &text[at + end.len()..])
    }
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._$%".contains(byte);
    std::iter::from_fn(move || {
        loop {
            text = match text.trim_ascii_start() {
                [] => return None,
                [b'/', b'/', rest @ ..] => after(rest, b"\n"),
                [b'/', b'*', rest @ ..] => after(rest, b"*/"),
                [b'"', rest @ ..] => after(rest, b"\""),
                start => {
                    let (token, rest) = start.split_at(start.iter().take_while(in_word).count().max(1));
                    text = rest;
                    return Some(token);
                }
            };
        }
    })
}
