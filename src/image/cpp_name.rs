//! C++ names in a normal form, in which a programmer's spelling and a demangler's compare equal.
//!
//! Only spellings that C++ itself treats as the same are made equal. Nothing here can resolve a program's own
//! aliases, enumerators or default arguments.

use std::vec::IntoIter;

use super::ptx::integer;

/// How deeply brackets may nest. A deeper name is compared word by word.
const MAX_DEPTH: usize = 64;
const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "long", "int"];
/// Words that change no type.
const NOISE: [&str; 7] = ["typename", "struct", "class", "enum", "__restrict__", "__restrict", "__global__"];

/// A type, a value or a qualified name.
type Term = Vec<Part>;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Word(String),
    Angles(Vec<Term>),
    Parentheses(Vec<Term>),
}

impl Part {
    fn word(&self) -> &str {
        if let Self::Word(word) = self { word } else { "" }
    }
}

/// Whether `half`, `uint32_t` and the like stand for the types that CUDA and the standard give them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aliases {
    Expanded,
    /// A symbol never contains an alias, so there `half` is a class of that name.
    AsWritten,
}

/// A kernel's or a variable's name, as in `ops::scale<float, 4>(float*)`.
pub(super) struct CppName {
    path: Term,
    template_arguments: Option<Vec<Term>>,
    parameters: Option<Vec<Term>>,
}

impl CppName {
    pub fn parse(text: &str, aliases: Aliases) -> Self {
        let text = text.replace("(anonymous namespace)::", "");
        // An operator can leave the brackets unpaired, as in `tile<1 << 4>`. Such a name is compared word by
        // word.
        let mut path = (list(&mut words(&text), None, 0, aliases).and_then(|mut terms| terms.pop()))
            .unwrap_or_else(|| words(&text).map(|word| Part::Word(word.into())).collect());
        path.drain(..path.iter().take_while(|part| ["void", "&", "::"].contains(&part.word())).count());
        let mut take_last = |is_wanted: fn(&mut Part) -> bool| match path.pop_if(is_wanted)? {
            Part::Angles(terms) | Part::Parentheses(terms) => Some(terms),
            Part::Word(_) => None,
        };
        let mut parameters = take_last(|part| matches!(part, Part::Parentheses(_)));
        let template_arguments = take_last(|part| matches!(part, Part::Angles(_)));
        if let Some(parameters) = &mut parameters {
            parameters.retain(|parameter| !matches!(&parameter[..], [only] if only.word() == "void"));
            // A parameter's own `const` is no part of the function's type.
            parameters.iter_mut().for_each(|parameter| drop(parameter.pop_if(|last| last.word() == "const")));
        }
        // The compiler puts a `static` variable into a namespace `_INTERNAL_...`, which no source names.
        if path.len() > 2 && path[0].word().starts_with("_INTERNAL_") {
            path.drain(..2);
        }
        Self { path, template_arguments, parameters }
    }

    /// Whether this names `held`. The parameters may be left out, but not the template arguments.
    pub fn names(&self, held: &Self) -> bool {
        self.path == held.path
            && self.template_arguments == held.template_arguments
            && (self.parameters.is_none() || self.parameters == held.parameters)
    }
}

fn words(text: &str) -> IntoIter<&str> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let name_end =
            rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(rest.len());
        let (word, after) =
            rest.split_at(if rest.starts_with("::") { 2 } else { name_end.max(first.len_utf8()) });
        words.push(word);
        rest = after.trim_start();
    }
    words.into_iter()
}

/// The terms up to `closer`, or `None` if the brackets do not pair.
fn list(
    words: &mut IntoIter<&str>,
    closer: Option<&str>,
    depth: usize,
    aliases: Aliases,
) -> Option<Vec<Term>> {
    let (mut terms, mut term) = (Vec::new(), Vec::new());
    loop {
        match words.next() {
            word if word == closer => break,
            Some("<") if depth < MAX_DEPTH => {
                term.push(Part::Angles(list(words, Some(">"), depth + 1, aliases)?))
            }
            Some("(") if depth < MAX_DEPTH => {
                term.push(Part::Parentheses(list(words, Some(")"), depth + 1, aliases)?))
            }
            Some(",") if depth > 0 => terms.push(normalize(std::mem::take(&mut term), aliases)),
            None | Some("<" | "(" | ">" | ")" | ",") => return None,
            Some(word) if NOISE.contains(&word) => {}
            Some(word) => term.push(Part::Word(word.into())),
        }
    }
    terms.push(if depth > 0 { normalize(term, aliases) } else { term });
    // An empty parameter pack leaves an empty term.
    terms.retain(|term| !term.is_empty());
    Some(terms)
}

/// Gives a number one spelling, and puts a type in the order: name, qualifiers, `*` and `&`.
fn normalize(mut term: Term, aliases: Aliases) -> Term {
    let literal_start = usize::from(matches!(term.first(), Some(Part::Parentheses(_))));
    if let Some(value) = number(&term[literal_start..]) {
        // `(unsigned char)4` is the argument 4, but `(Mode)4` and `(Layout)4` are different arguments.
        term.truncate(literal_start);
        term.retain(|cast| !is_integer_cast(cast));
        term.push(Part::Word(value.to_string()));
        return term;
    }
    let declarator =
        term.split_off(term.iter().position(|part| ["*", "&"].contains(&part.word())).unwrap_or(term.len()));
    let (mut qualifiers, mut name): (Term, Term) =
        term.into_iter().partition(|part| ["const", "volatile"].contains(&part.word()));
    qualifiers.sort_by(|a, b| a.word().cmp(b.word()));
    if name.first().is_some_and(|part| part.word() == "::") {
        name.remove(0);
    }
    if let Some(built_in) = built_in_type(&name, aliases) {
        name = built_in.into_iter().map(|word| Part::Word(word.into())).collect();
    }
    [name, qualifiers, declarator].concat()
}

fn is_integer_cast(cast: &Part) -> bool {
    let is_integer = |part: &Part| INTEGER_WORDS.contains(&part.word()) || part.word() == "bool";
    matches!(cast, Part::Parentheses(types) if types.iter().flatten().all(is_integer))
}

/// The value of a literal such as `4`, `4u`, `0x4` or `true`.
fn number(literal: &[Part]) -> Option<i128> {
    match literal.iter().map(Part::word).collect::<Vec<_>>()[..] {
        ["false"] => Some(0),
        ["true"] => Some(1),
        ["-", digits] => integer(digits.as_bytes()).map(|value| -i128::from(value)),
        [digits] => integer(digits.as_bytes()).map(i128::from),
        _ => None,
    }
}

/// One spelling for each integer type, and for the aliases that the standard and CUDA define.
fn built_in_type(name: &[Part], aliases: Aliases) -> Option<Vec<&'static str>> {
    let words: Vec<_> = name.iter().map(Part::word).collect();
    let words = match &words[..] {
        words if aliases == Aliases::AsWritten => words,
        ["std", "::", alias] | ["cuda", "::", "std", "::", alias] | [alias] => match *alias {
            "half" => return Some(vec!["__half"]),
            "half2" => return Some(vec!["__half2"]),
            "nv_bfloat16" => return Some(vec!["__nv_bfloat16"]),
            "nv_bfloat162" => return Some(vec!["__nv_bfloat162"]),
            "int8_t" => &["signed", "char"][..],
            "uint8_t" => &["unsigned", "char"],
            "int16_t" => &["short"],
            "uint16_t" => &["unsigned", "short"],
            "int32_t" => &["int"],
            "uint32_t" => &["unsigned"],
            "int64_t" | "ptrdiff_t" => &["long"],
            "uint64_t" | "size_t" => &["unsigned", "long"],
            _ => &words,
        },
        words => words,
    };
    if words.is_empty() || !words.iter().all(|word| INTEGER_WORDS.contains(word)) {
        return None;
    }
    let is_implied = |word: &&str| *word == "int" || (*word == "signed" && !words.contains(&"char"));
    let stated = INTEGER_WORDS.into_iter().filter(|word| !is_implied(word));
    let repeated = |word| std::iter::repeat_n(word, words.iter().filter(|used| **used == word).count());
    Some(stated.flat_map(repeated).chain((!words.contains(&"char")).then_some("int")).collect())
}
