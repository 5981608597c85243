//! Reads a query's text into terms. It knows nothing of any space.

use super::compare::{Comparison, Literal, Operator};
use super::error::{Fault, Result};
use crate::util::spelling::quote;

const MOST_TERMS: usize = 64;
pub(super) const MOST_VARIABLES: usize = 16;

/// A name or a path, with its offset in the text.
#[derive(Clone, Debug)]
pub(super) struct Word {
    pub text: Box<str>,
    pub at: usize,
}

/// What stands for an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    /// By its position in [`Parsed::variables`].
    Variable(usize),
    /// By its position in [`Parsed::paths`].
    Path(usize),
    Any,
}

/// What a term asks. Each `ty` is a position in [`Parsed::types`].
#[derive(Clone, Debug)]
pub(super) enum Test {
    Has { ty: usize, holder: Operand },
    Compare { ty: usize, holder: Operand, comparison: Comparison },
    Link { ty: usize, source: Operand, target: Operand, is_transitive: bool },
    Same(Operand, Operand),
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub test: Test,
    pub is_negated: bool,
    pub at: usize,
    /// Its position among all the terms of the query.
    pub number: usize,
}

impl Term {
    pub(super) fn operands(&self) -> [Operand; 2] {
        match self.test {
            Test::Has { holder, .. } | Test::Compare { holder, .. } => [holder, Operand::Any],
            Test::Link { source, target, .. } | Test::Same(source, target) => [source, target],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parsed {
    /// A clause is a group of terms joined by `||`. Every clause must hold, and it holds if any of its terms does.
    pub clauses: Vec<Vec<Term>>,
    pub variables: Vec<Word>,
    pub paths: Vec<Word>,
    pub types: Vec<Word>,
}

pub(super) fn parse(text: &str) -> Result<Parsed> {
    let mut parser = Parser { text, rest: text, terms: 0, parsed: Parsed::default() };
    loop {
        let mut clause = vec![parser.term()?];
        while parser.eat("||") {
            clause.push(parser.term()?);
        }
        parser.parsed.clauses.push(clause);
        if !parser.eat(",") {
            return match parser.rest {
                "" => Ok(parser.parsed),
                _ => Err(parser.expected("a comma, \"||\" or the end")),
            };
        }
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The position of a word in a list, to which it is added if it is new.
fn position_in(list: &mut Vec<Word>, word: Word) -> usize {
    list.iter().position(|known| known.text == word.text).unwrap_or_else(|| {
        list.push(word);
        list.len() - 1
    })
}

struct Parser<'t> {
    text: &'t str,
    rest: &'t str,
    terms: usize,
    parsed: Parsed,
}

impl Parser<'_> {
    /// Skips blanks, and returns the offset of what follows.
    fn next_offset(&mut self) -> usize {
        self.rest = self.rest.trim_start();
        self.text.len() - self.rest.len()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.next_offset();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&mut self, what: &str) -> Fault {
        let at = self.next_offset();
        let Some(first) = self.rest.chars().next() else {
            return Fault::new(at, format_args!("expected {what}, but the query ends"));
        };
        let found = quote(&self.rest[..self.span(is_in_name).max(first.len_utf8())]);
        let hint = match first {
            '=' => "; did you mean \"==\"?",
            '|' => "; did you mean \"||\"?",
            '&' => "; did you mean \",\"?",
            _ => "",
        };
        Fault::new(at, format_args!("expected {what}, not {found}{hint}"))
    }

    /// The length of the longest prefix of the remaining text whose characters all pass `test`.
    fn span(&self, test: impl Fn(char) -> bool) -> usize {
        self.rest.find(|letter| !test(letter)).unwrap_or(self.rest.len())
    }

    fn take(&mut self, len: usize) -> Word {
        let (at, (taken, rest)) = (self.text.len() - self.rest.len(), self.rest.split_at(len));
        self.rest = rest;
        Word { text: taken.into(), at }
    }

    /// A name that follows with no blank before it.
    fn name(&mut self, what: &str) -> Result<Word> {
        match self.span(is_in_name) {
            0 => Err(self.expected(what)),
            len => Ok(self.take(len)),
        }
    }

    /// A type's name, which may have a module and generic arguments: `render::Light`, `Resist<Fire>`.
    fn type_name(&mut self) -> Result<Word> {
        self.next_offset();
        if !self.rest.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
            return Err(self.expected("a component's name or a $variable"));
        }
        let len = self.span(|letter| is_in_name(letter) || letter == ':');
        // A `<` begins generic arguments only if it has a matching `>`, and is otherwise a comparison.
        let mut depth = 0;
        for (offset, letter) in self.rest[len..].char_indices() {
            match letter {
                '<' if self.rest[len + offset + 1..].starts_with(char::is_alphabetic) => depth += 1,
                '>' if depth == 1 => return Ok(self.take(len + offset + 1)),
                '>' if depth > 1 => depth -= 1,
                _ if depth > 0 && (is_in_name(letter) || ", ".contains(letter)) => {}
                _ => break,
            }
        }
        Ok(self.take(len))
    }

    /// Text in quotation marks of either kind, if that is what follows. A backslash escapes the next letter.
    fn quoted(&mut self) -> Result<Option<Word>> {
        let at = self.next_offset();
        let mut letters = self.rest.chars();
        let Some(mark @ ('"' | '\'')) = letters.next() else { return Ok(None) };
        let mut text = String::new();
        while let Some(letter) = letters.next() {
            if letter == mark {
                self.rest = letters.as_str();
                return Ok(Some(Word { text: text.into(), at }));
            }
            text.extend(if letter == '\\' { letters.next() } else { Some(letter) });
        }
        Err(Fault::new(at, format_args!("this text has no closing {mark}")))
    }

    fn variable(&mut self, name: Word) -> Result<Operand> {
        let at = name.at;
        match position_in(&mut self.parsed.variables, name) {
            MOST_VARIABLES => {
                Err(Fault::new(at, format_args!("a query has at most {MOST_VARIABLES} variables")))
            }
            position => Ok(Operand::Variable(position)),
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        let at = self.next_offset();
        if self.eat("$") {
            let name = self.name("a variable's name")?;
            return self.variable(Word { at, ..name });
        }
        let path = match self.quoted()? {
            Some(path) => path,
            None if self.rest.starts_with('/') => {
                self.take(self.span(|letter| !letter.is_whitespace() && !",()|=!".contains(letter)))
            }
            None => {
                let name = self.name("a $variable, a /path or _")?.text;
                if &*name == "_" {
                    return Ok(Operand::Any);
                }
                let [variable, path] = ["$", "/"].map(|sign| quote(&format!("{sign}{name}")));
                let message = format!("expected an entity; did you mean {variable} or {path}?");
                return Err(Fault::new(at, message));
            }
        };
        Ok(Operand::Path(position_in(&mut self.parsed.paths, path)))
    }

    fn term(&mut self) -> Result<Term> {
        let (at, number) = (self.next_offset(), self.terms);
        if number == MOST_TERMS {
            return Err(Fault::new(at, format_args!("a query has at most {MOST_TERMS} terms")));
        }
        self.terms += 1;
        let mut is_negated = self.eat("!");
        self.next_offset();
        if !self.rest.starts_with(['$', '/', '"', '\'']) {
            return Ok(Term { test: self.component_test()?, is_negated, at, number });
        }
        let left = self.operand()?;
        if self.eat("!=") {
            is_negated = !is_negated;
        } else if !self.eat("==") {
            return Err(self.expected("\"==\" or \"!=\""));
        }
        let right_at = self.next_offset();
        match self.operand()? {
            Operand::Any => Err(Fault::new(right_at, "_ cannot be compared; use a $variable")),
            right => Ok(Term { test: Test::Same(left, right), is_negated, at, number }),
        }
    }

    fn component_test(&mut self) -> Result<Test> {
        let name = self.type_name()?;
        let at = name.at;
        let ty = position_in(&mut self.parsed.types, name);
        let mut fields = Vec::new();
        while self.eat(".") {
            fields.push(self.name("a field's name")?);
        }
        let is_transitive = fields.is_empty() && self.eat("+");

        let (holder, target) = self.operands(at)?;
        match (target, fields.first()) {
            (Some(_), Some(field)) => {
                return Err(Fault::new(field.at, "a term with a target cannot name a field"));
            }
            (Some(target), None) => {
                return Ok(Test::Link { ty, source: holder, target, is_transitive });
            }
            (None, _) if is_transitive => {
                return Err(Fault::new(
                    at,
                    "a term with + needs a source and a target: R+($a, $b)",
                ));
            }
            (None, _) => {}
        }

        let Some(&(_, operator)) = Operator::ALL.iter().find(|(sign, _)| self.eat(sign)) else {
            return match fields.is_empty() {
                true => Ok(Test::Has { ty, holder }),
                false => Err(self.expected("a comparison, such as \"== 3\"")),
            };
        };
        if holder == Operand::Any {
            return Err(Fault::new(at, "a component of _ cannot be compared; use a $variable"));
        }
        let literal_at = self.next_offset();
        let comparison = Comparison { fields, operator, literal: self.literal()?, literal_at };
        Ok(Test::Compare { ty, holder, comparison })
    }

    /// The one or two entities in brackets after the component's name at `at`, or else `$this`.
    fn operands(&mut self, at: usize) -> Result<(Operand, Option<Operand>)> {
        if !self.eat("(") {
            return Ok((self.variable(Word { text: "this".into(), at })?, None));
        }
        let first = self.operand()?;
        let second = if self.eat(",") { Some(self.operand()?) } else { None };
        if self.eat(")") { Ok((first, second)) } else { Err(self.expected("\")\"")) }
    }

    fn literal(&mut self) -> Result<Literal> {
        if !self.eat("(") {
            return self.single_literal();
        }
        let mut items = vec![self.single_literal()?];
        while self.eat(",") {
            items.push(self.single_literal()?);
        }
        if self.eat(")") { Ok(Literal::List(items)) } else { Err(self.expected("\")\"")) }
    }

    fn single_literal(&mut self) -> Result<Literal> {
        if let Some(quoted) = self.quoted()? {
            return Ok(Literal::Text(quoted.text));
        }
        if self.rest.starts_with(|letter: char| letter.is_ascii_digit() || "-.".contains(letter)) {
            let Word { text, at } =
                self.take(self.span(|letter| is_in_name(letter) || "-+.".contains(letter)));
            let number = text.parse().map(Literal::Integer).or(text.parse().map(Literal::Float));
            return number.map_err(|_| Fault::new(at, format!("{} is not a number", quote(&text))));
        }
        let name = self.name("a value")?.text;
        Ok(match &*name {
            "true" => Literal::Bool(true),
            "false" => Literal::Bool(false),
            "none" => Literal::None,
            _ => Literal::Text(name),
        })
    }
}
