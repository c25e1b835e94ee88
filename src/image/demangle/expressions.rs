//! Values among a template's arguments, and the expressions in a template's signature.

use super::reader::{Reader, Text};

const UNARY_OPERATORS: &str = "ad=&,de=*,ps=+,ng=-,co=~,nt=!";
const BINARY_OPERATORS: &str = "pl=+,mi=-,ml=*,dv=/,rm=%,an=&,or=|,eo=^,ls=<<,rs=>>,eq===,ne=!=,lt=<,gt=>,le=<=,\
    ge=>=,aa=&&,oo=||";
const OTHER_OPERATORS: &str = "cl=(),ix=[],pt=->,pp=++,mm=--,aS==,pL=+=,mI=-=,mL=*=,dV=/=,aN=&=,oR=|=,eO=^=";

impl Reader<'_> {
    pub fn operator(&mut self) -> Option<&'static str> {
        [UNARY_OPERATORS, BINARY_OPERATORS, OTHER_OPERATORS]
            .into_iter()
            .find_map(|table| self.accept_from(table))
    }

    pub fn decltype(&mut self) -> Option<String> {
        let expression = self.accept_from("Dt=,DT=").and_then(|_| self.expression())?;
        self.expect("E").map(|()| format!("decltype ({expression})"))
    }

    pub fn expression(&mut self) -> Option<String> {
        self.nested(Self::operation)
    }

    fn operation(&mut self) -> Option<String> {
        if let Some(operator) = self.accept_from(UNARY_OPERATORS) {
            return Some(format!("{operator}{}", self.expression()?));
        }
        if let Some(operator) = self.accept_from(BINARY_OPERATORS) {
            return Some(format!("({}){operator}({})", self.expression()?, self.expression()?));
        }
        match self.rest.as_bytes().first()? {
            b'T' => return self.template_parameter().map(Text::whole),
            b'L' => return self.advance(1).and_then(|_| self.literal()).filter(|_| self.accept("E")),
            b'1'..=b'9' => return self.member_name(),
            _ => {}
        }
        Some(match self.advance(2)? {
            "sr" => self.scope()? + &self.member_name()?,
            "dt" => format!("{}.{}", self.expression()?, self.member_name()?),
            "st" => format!("sizeof ({})", self.type_name()?.whole()),
            "at" => format!("alignof ({})", self.type_name()?.whole()),
            "sz" => format!("sizeof ({})", self.expression()?),
            "sZ" => format!("sizeof...({})", self.expression()?),
            "qu" => format!("({})?({}) : ({})", self.expression()?, self.expression()?, self.expression()?),
            "cv" => format!("({})({})", self.type_name()?.whole(), self.expression()?),
            "cl" => format!("({})({})", self.expression()?, self.list(Self::expression)?),
            "tl" => format!("{}{{{}}}", self.type_name()?.whole(), self.list(Self::expression)?),
            "sp" => self.expand(|reader| reader.expression().map(Text::from))?,
            code @ ("fp" | "fL") => {
                if code == "fL" {
                    self.digits().and_then(|_| self.expect("p"))?;
                }
                self.qualifiers();
                format!("{{parm#{}}}", self.index(10)? + 1)
            }
            _ => return None,
        })
    }

    /// What stands before a member in `Traits<T>::value`. The names in it are no substitutions.
    fn scope(&mut self) -> Option<String> {
        let has_names = self.accept("N") || self.rest.starts_with(|c: char| c.is_ascii_digit());
        let starts_with_type = !self.rest.starts_with(|c: char| c.is_ascii_digit());
        let mut scope = if starts_with_type { self.type_name()?.whole() + "::" } else { String::new() };
        while has_names && !self.accept("E") {
            scope += &(self.member_name()? + "::");
        }
        Some(scope)
    }

    fn member_name(&mut self) -> Option<String> {
        let name = self.identifier()?.to_owned();
        Some(if self.rest.starts_with('I') { name + &self.arguments()? } else { name })
    }

    /// A number, or the name of a function or a variable.
    fn literal(&mut self) -> Option<String> {
        if self.accept("_Z") || self.accept("Z") {
            return self.entity();
        }
        let (kind, sign) = (self.type_name()?.whole(), if self.accept("n") { "-" } else { "" });
        let value = self.take_while(|c| c.is_ascii_digit() || c.is_ascii_lowercase())?;
        Some(match (&*kind, value) {
            ("bool", "0") => "false".into(),
            ("bool", "1") => "true".into(),
            ("std::nullptr_t", _) => "nullptr".into(),
            ("int", _) => format!("{sign}{value}"),
            ("float" | "double", _) => format!("({kind})[{value}]"),
            _ => format!("({kind}){sign}{value}"),
        })
    }
}
