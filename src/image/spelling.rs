//! C++ names in a normal form, in which a programmer's spelling and a demangler's compare equal.

use std::vec::IntoIter;

use super::ptx::integer;

/// Brackets within brackets. The demangler gives up at about this depth too.
const MAX_DEPTH: usize = 64;
const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "long", "int"];
const OTHER_BUILT_IN_WORDS: [&str; 8] = ["void", "bool", "float", "double", "const", "volatile", "*", "&"];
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

/// A kernel's or a variable's name, as in `ops::scale<float, 4>(float*)`.
#[derive(Debug, PartialEq)]
pub(super) struct Spelling {
    path: Term,
    /// Empty if they cannot be read.
    arguments: Option<Vec<Term>>,
    parameters: Option<Vec<Term>>,
}

impl Spelling {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace("(anonymous namespace)::", "");
        let Some(mut path) = list(&mut words(&text), None, 0).and_then(|mut terms| terms.pop()) else {
            // An operator among the arguments, as in `tile<1 << 4>`, upsets the brackets.
            let template = text.split_once('<').filter(|_| text.trim_end().ends_with(['>', ')']))?.0;
            return Self::parse(template).map(Self::of_template);
        };
        path.drain(..path.iter().take_while(|part| ["void", "&", "::"].contains(&part.word())).count());
        let mut take_last = |is_wanted: fn(&mut Part) -> bool| match path.pop_if(is_wanted)? {
            Part::Angles(terms) | Part::Parentheses(terms) => Some(terms),
            Part::Word(_) => None,
        };
        let mut parameters = take_last(|part| matches!(part, Part::Parentheses(_)));
        let arguments = take_last(|part| matches!(part, Part::Angles(_)));
        if let Some(parameters) = &mut parameters {
            parameters.retain(|parameter| !matches!(&parameter[..], [only] if only.word() == "void"));
            // A parameter's own `const` is no part of the function's type.
            parameters.iter_mut().for_each(|parameter| drop(parameter.pop_if(|last| last.word() == "const")));
        }
        // The compiler puts what is local to a file into a scope of its own making.
        if path.len() > 2 && path[0].word().starts_with("_INTERNAL_") {
            path.drain(..2);
        }
        Some(Self { path, arguments, parameters })
    }

    /// Some instance of the template that has this name.
    pub fn of_template(name: Self) -> Self {
        Self { arguments: Some(Vec::new()), ..name }
    }

    /// Whether `held` has this name. Arguments or parameters that are left out altogether fit any.
    pub fn is(&self, held: &Self) -> bool {
        self.path == held.path
            && (self.arguments.is_none()
                || (self.arguments == held.arguments && !held.has_unread_arguments()))
            && (self.parameters.is_none() || self.parameters == held.parameters)
    }

    /// Whether aliases, enumerators, defaults or inline namespaces, of which an image says nothing, could
    /// make this the name of `held`.
    pub fn may_be(&self, held: &Self) -> bool {
        let fits = |wanted: &Option<Vec<Term>>, theirs: &Option<Vec<Term>>| match (wanted, theirs) {
            (Some(wanted), Some(theirs)) => list_may_be(wanted, theirs),
            (wanted, _) => wanted.is_none(),
        };
        path_may_be(&self.path, &held.path)
            && (held.has_unread_arguments()
                || (fits(&self.arguments, &held.arguments) && fits(&self.parameters, &held.parameters)))
    }

    fn has_unread_arguments(&self) -> bool {
        self.arguments.as_ref().is_some_and(Vec::is_empty) && self.parameters.is_none()
    }
}

fn path_may_be(wanted: &[Part], held: &[Part]) -> bool {
    let mut scopes = held.iter();
    wanted.last() == held.last() && wanted.iter().all(|part| scopes.any(|scope| scope == part))
}

fn list_may_be(wanted: &[Term], held: &[Term]) -> bool {
    wanted.len() <= held.len() && wanted.iter().zip(held).all(|(wanted, held)| term_may_be(wanted, held))
}

/// Such as `__half2` or `float4`, which are nobody's alias for something else.
fn is_cuda_type(word: &str) -> bool {
    const ELEMENTS: [&str; 7] = ["char", "short", "int", "long", "longlong", "float", "double"];
    let element = word.strip_suffix(['1', '2', '3', '4']).map(|element| element.trim_start_matches('u'));
    word.starts_with("__half")
        || word.starts_with("__nv_")
        || element.is_some_and(|name| ELEMENTS.contains(&name))
}

fn term_may_be(wanted: &[Part], held: &[Part]) -> bool {
    let is_built_in =
        |part: &Part| INTEGER_WORDS.contains(&part.word()) || OTHER_BUILT_IN_WORDS.contains(&part.word());
    // The 64-bit aliases are `long` in some headers and `long long` in others.
    let with_one_long = |term: &[Part]| {
        let mut term = term.to_vec();
        term.dedup_by(|a, b| a.word() == "long" && b.word() == "long");
        term
    };
    match (wanted, held) {
        _ if with_one_long(wanted) == with_one_long(held) => true,
        ([name @ .., Part::Angles(wanted)], [held_name @ .., Part::Angles(held)])
            if path_may_be(name, held_name) =>
        {
            list_may_be(wanted, held)
        }
        ([only], _) if only.word().parse::<i128>().is_ok() => false,
        _ => !wanted.iter().all(|part| is_built_in(part) || is_cuda_type(part.word())),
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
fn list(words: &mut IntoIter<&str>, closer: Option<&str>, depth: usize) -> Option<Vec<Term>> {
    let (mut terms, mut term) = (Vec::new(), Vec::new());
    loop {
        match words.next() {
            word if word == closer => break,
            Some("<") if depth < MAX_DEPTH => term.push(Part::Angles(list(words, Some(">"), depth + 1)?)),
            Some("(") if depth < MAX_DEPTH => {
                term.push(Part::Parentheses(list(words, Some(")"), depth + 1)?))
            }
            Some(",") if depth > 0 => terms.push(normalize(std::mem::take(&mut term))),
            None | Some("<" | "(" | ">" | ")" | ",") => return None,
            Some(word) if NOISE.contains(&word) => {}
            Some(word) => term.push(Part::Word(word.into())),
        }
    }
    terms.push(if depth > 0 { normalize(term) } else { term });
    // An empty parameter pack leaves an empty term.
    terms.retain(|term| !term.is_empty());
    Some(terms)
}

fn normalize(mut term: Term) -> Term {
    if let Some(value) = number(&term) {
        return vec![Part::Word(value.to_string())];
    }
    let declarator =
        term.split_off(term.iter().position(|part| ["*", "&"].contains(&part.word())).unwrap_or(term.len()));
    let (mut qualifiers, mut name): (Term, Term) =
        term.into_iter().partition(|part| ["const", "volatile"].contains(&part.word()));
    qualifiers.sort_by(|a, b| a.word().cmp(b.word()));
    if name.first().is_some_and(|part| part.word() == "::") {
        name.remove(0);
    }
    if let Some(built_in) = built_in_type(&name) {
        name = built_in.into_iter().map(|word| Part::Word(word.into())).collect();
    }
    [name, qualifiers, declarator].concat()
}

/// `4`, `4u`, `0x4` and `(unsigned char)4` are the same argument.
fn number(term: &[Part]) -> Option<i128> {
    let literal = if let [Part::Parentheses(_), rest @ ..] = term { rest } else { term };
    match literal.iter().map(Part::word).collect::<Vec<_>>()[..] {
        ["false"] => Some(0),
        ["true"] => Some(1),
        ["-", digits] => integer(digits.as_bytes()).map(|value| -i128::from(value)),
        [digits] => integer(digits.as_bytes()).map(i128::from),
        _ => None,
    }
}

/// One spelling for each integer type, and for the aliases that the standard and CUDA define.
fn built_in_type(name: &[Part]) -> Option<Vec<&'static str>> {
    let words: Vec<_> = name.iter().map(Part::word).collect();
    let words = match &words[..] {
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
