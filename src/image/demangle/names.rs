//! The names of functions, variables and classes, with their template arguments.

use std::mem::{replace, take};

use super::reader::{Argument, LastName, Reader, Text, join};

const STANDARD_NAMES: &str = "St=std,Sa=std::allocator,Sb=std::basic_string,Ss=std::string,\
    Si=std::basic_istream<char>,So=std::ostream,Sd=std::basic_iostream<char>";

/// Such as `ops::scale<float, 4>(float*)`. If only the parameters cannot be read, they are left out.
///
/// Needs a stack of [`super::reader::STACK_SIZE`].
pub fn demangle(symbol: &str) -> Option<String> {
    let mut reader = Reader::new(symbol.strip_prefix("_Z")?);
    let name = reader.name()?;
    let parameters = reader.signature().filter(|_| reader.rest.is_empty());
    Some(name + &parameters.unwrap_or_default())
}

impl<'a> Reader<'a> {
    /// A function's name with its parameters, or a variable's name.
    pub fn entity(&mut self) -> Option<String> {
        self.nested(|reader| Some(reader.name()? + &reader.signature()?))
    }

    pub fn name(&mut self) -> Option<String> {
        if self.accept("Z") {
            let function = self.entity()?;
            self.expect("E")?;
            let local = self.nested(Self::name)?;
            // This number tells apart locals of one name, and no source spells it.
            if self.accept("__") {
                self.digits().and(self.expect("_"))?;
            } else if matches!(self.rest.as_bytes(), [b'_', b'0'..=b'9', ..]) {
                self.advance(2)?;
            }
            return Some(format!("{function}::{local}"));
        }
        if self.accept("N") {
            let qualifiers = self.qualifiers() + self.accept_from("R= &,O= &&").unwrap_or("");
            let name = self.path()?.whole();
            self.last.qualifiers = qualifiers;
            return self.expect("E").map(|()| name);
        }
        let (start, scope) = (self.rest, if self.accept("St") { "std::" } else { "" });
        let name = scope.to_owned() + &self.component()?;
        if !self.rest.starts_with('I') {
            return Some(name);
        }
        if !start.starts_with('S') || start.starts_with("St") {
            self.remember(start, Self::path);
        }
        Some(name + &self.arguments()?)
    }

    /// The components of a qualified name, up to its `E`.
    fn path(&mut self) -> Option<Text> {
        let (start, mut path) = (self.rest, String::new());
        loop {
            let is_substitution = self.rest.starts_with('S');
            if self.rest.starts_with('I') {
                path += &self.arguments()?;
            } else {
                path += if path.is_empty() { "" } else { "::" };
                path += &self.component()?;
            }
            if self.rest.is_empty() || self.rest.starts_with('E') {
                return Some(path.into());
            }
            if !is_substitution {
                self.remember(start, Self::path);
            }
            // This marks a variable whose initializer holds a lambda.
            self.accept("M");
        }
    }

    fn component(&mut self) -> Option<String> {
        let (mut identifier, mut is_constructor) = (self.last.identifier, false);
        let mut name = match self.rest.as_bytes() {
            [b'S', ..] => {
                let name = self.substitution()?.whole();
                identifier = self.last.identifier;
                name
            }
            [b'T', ..] => self.template_parameter()?.whole(),
            [b'D', b't' | b'T', ..] => self.decltype()?,
            [kind @ (b'C' | b'D'), b'0'..=b'5', ..] => {
                is_constructor = true;
                self.advance(2)?;
                format!("{}{}", if *kind == b'D' { "~" } else { "" }, self.reuse(identifier)?)
            }
            [b'L', ..] | [b'1'..=b'9', ..] => {
                self.accept("L");
                identifier = self.identifier()?;
                if identifier.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { identifier }.into()
            }
            _ if self.accept("Ut") => format!("{{unnamed type#{}}}", self.index(10)? + 1),
            _ if self.accept("Ul") => {
                let outer = replace(&mut self.in_lambda, true);
                let parameters = self.parameters()?;
                self.in_lambda = outer;
                self.expect("E")?;
                format!("{{lambda{parameters}#{}}}", self.index(10)? + 1)
            }
            _ => format!("operator{}", self.operator()?),
        };
        while self.accept("B") {
            name += &format!("[abi:{}]", self.identifier()?);
        }
        self.last = LastName { identifier, is_constructor, ..LastName::default() };
        Some(name)
    }

    pub fn substitution(&mut self) -> Option<Text> {
        if let Some(name) = self.accept_from(STANDARD_NAMES) {
            self.last.identifier = name.trim_start_matches("std::");
            return Some(name.to_owned().into());
        }
        let index = self.expect("S").and_then(|()| self.index(36))?;
        let (part, rule) = *self.substitutions.get(index)?;
        self.reread(part, rule)
    }

    pub fn template_parameter(&mut self) -> Option<Text> {
        let index = self.expect("T").and_then(|()| self.index(10))?;
        if self.in_lambda {
            return Some(format!("auto:{}", index + 1).into());
        }
        // An argument was written outside the function that it is for.
        let scope = self.scopes.pop()?;
        let Argument { values, is_pack } = scope.get(index)?;
        let mut expansion = self.expansion.take();
        let values = match &mut expansion {
            Some((element, size)) if *is_pack => {
                *size = Some(values.len());
                values.get(*element..=*element).unwrap_or_default()
            }
            _ => values,
        };
        let text = match values {
            [only] => self.reread(only, Self::value)?,
            all => {
                let texts = all.iter().map(|value| self.reread(value, Self::value).map(Text::whole));
                join(texts.collect::<Option<_>>()?).into()
            }
        };
        self.expansion = expansion;
        self.scopes.push(scope);
        Some(text)
    }

    pub fn arguments(&mut self) -> Option<String> {
        self.expect("I")?;
        let (last, mut arguments) = (take(&mut self.last), Vec::new());
        let text = self.list(|reader| {
            // Older compilers begin a pack with `I`.
            let (is_pack, mut values) = (reader.accept("J") || reader.accept("I"), Vec::new());
            let mut value = |reader: &mut Self| {
                let (start, text) = (reader.rest, reader.value()?);
                values.push(reader.since(start));
                Some(text.whole())
            };
            let text = if is_pack { reader.list(value) } else { value(reader) };
            arguments.push(Argument { values, is_pack });
            text
        })?;
        self.last = LastName { arguments: Some(arguments), ..last };
        Some(format!("<{text}{}>", if text.ends_with('>') { " " } else { "" }))
    }

    /// One template argument that is no pack.
    pub fn value(&mut self) -> Option<Text> {
        if self.accept("X") {
            return self.expression().filter(|_| self.accept("E")).map(Text::from);
        }
        if self.rest.starts_with('L') { self.expression().map(Text::from) } else { self.type_name() }
    }

    /// What follows a name: nothing for a variable. A template's return type is read, and not shown.
    fn signature(&mut self) -> Option<String> {
        if self.rest.is_empty() || self.rest.starts_with('E') {
            return Some(String::new());
        }
        let LastName { arguments, is_constructor, qualifiers, .. } = take(&mut self.last);
        let (scopes, has_result) = (self.scopes.len(), arguments.is_some() && !is_constructor);
        self.scopes.extend(arguments);
        let outer = take(&mut self.in_lambda);
        if has_result {
            self.type_name()?;
        }
        let parameters = self.parameters()?;
        self.in_lambda = outer;
        self.scopes.truncate(scopes);
        Some(parameters + &qualifiers)
    }
}
