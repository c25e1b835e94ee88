//! Types, and lists of parameters.

use super::reader::{Reader, Rule, Text, join};

const BUILT_IN_TYPES: &str = "v=void,w=wchar_t,b=bool,c=char,a=signed char,h=unsigned char,s=short,\
    t=unsigned short,i=int,j=unsigned int,l=long,m=unsigned long,x=long long,y=unsigned long long,n=__int128,\
    o=unsigned __int128,f=float,d=double,e=long double,g=__float128,z=...,Dh=half,DF16_=_Float16,\
    DF16b=std::bfloat16_t,Di=char32_t,Ds=char16_t,Du=char8_t,Da=auto,Dc=decltype(auto),Dn=std::nullptr_t";

/// Also makes references, where a reference to a reference is a single one.
fn pointer_to(Text { mut left, right }: Text, mut mark: &str) -> Text {
    if right.starts_with(['(', '[']) {
        return Text { left: format!("{left} ({}", mark.trim_start()), right: format!("){right}") };
    }
    if mark.starts_with('&') && left.ends_with('&') {
        mark = if left.ends_with("&&") { mark } else { "&" };
        left.truncate(left.trim_end_matches('&').len());
    }
    Text { left: left + mark, right }
}

impl<'a> Reader<'a> {
    pub fn parameters(&mut self) -> Option<String> {
        let mut types = Vec::new();
        while !matches!(self.rest.as_bytes(), [] | [b'E', ..] | [b'R' | b'O', b'E', ..]) {
            types.push(self.type_name()?.whole());
        }
        Some(if types == ["void"] { "()".into() } else { format!("({})", join(types)) })
    }

    pub fn qualifiers(&mut self) -> String {
        let present = [("r", " restrict"), ("V", " volatile"), ("K", " const")]
            .map(|(code, word)| if self.accept(code) { word } else { "" });
        present.into_iter().rev().collect()
    }

    pub fn type_name(&mut self) -> Option<Text> {
        if self.rest.starts_with(|c: char| c.is_ascii_lowercase() || c == 'D')
            && let Some(name) = self.accept_from(BUILT_IN_TYPES)
        {
            return Some(name.to_owned().into());
        }
        let start = self.rest;
        let text = match self.rest.as_bytes() {
            [b'S', b't', ..] => self.nested(Self::name)?.into(),
            [first @ (b'S' | b'T'), ..] => {
                let text = if *first == b'S' { self.substitution()? } else { self.template_parameter()? };
                if *first == b'T' {
                    self.remember(start, Self::type_name);
                }
                if !self.rest.starts_with('I') {
                    return Some(text);
                }
                (text.whole() + &self.nested(Self::arguments)?).into()
            }
            _ => self.nested(Self::compound_type)?,
        };
        self.remember(start, Self::type_name);
        Some(text)
    }

    fn compound_type(&mut self) -> Option<Text> {
        let qualifiers = self.qualifiers();
        let exceptions = if self.accept("Do") { " noexcept" } else { "" };
        if self.accept("F") {
            self.accept("Y");
            let (Text { left, right }, parameters) = (self.type_name()?, self.parameters()?);
            let reference = self.accept_from("R= &,O= &&").unwrap_or("");
            let right = [&parameters, &qualifiers, reference, exceptions, &right].concat();
            return self.expect("E").map(|()| Text { left, right });
        }
        Some(if !qualifiers.is_empty() {
            let Text { left, right } = self.type_name()?;
            // An argument may have the qualifier already, and a reference takes none.
            let is_redundant = left.ends_with(&qualifiers) || left.ends_with('&');
            Text { left: if is_redundant { left } else { left + &qualifiers }, right }
        } else if let Some(mark) = self.accept_from("P=*,R=&,O=&&") {
            pointer_to(self.type_name()?, mark)
        } else if self.accept("M") {
            let class = self.type_name()?.whole();
            pointer_to(self.type_name()?, &format!(" {class}::*"))
        } else if self.accept("A") {
            let is_number = self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
            let size = if is_number { self.digits()?.into() } else { self.expression()? };
            let Text { left, right } = self.expect("_").and_then(|()| self.type_name())?;
            Text { left, right: format!("[{size}]{right}") }
        } else if self.accept("Dp") {
            self.expand(Self::type_name)?.into()
        } else if self.rest.starts_with('D') {
            self.decltype()?.into()
        } else if self.accept("u") {
            self.identifier()?.to_owned().into()
        } else {
            self.name()?.into()
        })
    }

    /// Reads a pattern once for each element of the pack that it mentions.
    pub fn expand(&mut self, rule: Rule<'a>) -> Option<String> {
        let (start, outer) = (self.rest, self.expansion.replace((0, None)));
        let (mut items, pattern) = (vec![rule(self)?.whole()], self.since(start));
        let size = self.expansion?.1;
        for element in 1..size.unwrap_or(0) {
            self.expansion = Some((element, size));
            items.push(self.reread(pattern, rule)?.whole());
        }
        self.expansion = outer;
        Some(match size {
            None => items.remove(0) + "...",
            Some(0) => String::new(),
            Some(_) => join(items),
        })
    }
}
