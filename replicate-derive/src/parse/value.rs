//! The kinds of value that a key can take.

use std::fmt::Display;

use proc_macro2::{Literal, Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, Parser};
use syn::{Error, Expr, Ident, Lit, LitStr, Path, RangeLimits, Result, UnOp};

use super::entry::Entry;
use crate::errors::{nearest, one_of};
use crate::model::Number;

/// The runtime's `Condition`s that a property can have.
const CONDITIONS: [&str; 17] = [
    "None",
    "InitialOnly",
    "OwnerOnly",
    "SkipOwner",
    "TeamOnly",
    "SimulatedOnly",
    "AutonomousOnly",
    "SimulatedOrPhysics",
    "InitialOrOwner",
    "ReplayOrOwner",
    "ReplayOnly",
    "SkipReplay",
    "SimulatedOnlyNoReplay",
    "SimulatedOrPhysicsNoReplay",
    "Custom",
    "Dynamic",
    "Never",
];

/// The variants of the runtime's `Dormancy`.
const DORMANCIES: [&str; 4] = ["Awake", "Never", "DormantAll", "DormantPartial"];

/// What follows a known key. Each method reads it as one kind of value.
pub struct Value<'a> {
    entry: &'a Entry,
    usage: &'static str,
}

impl<'a> Value<'a> {
    pub fn new(entry: &'a Entry, usage: &'static str) -> Self {
        Self { entry, usage }
    }

    pub fn absent(&self) -> Result<()> {
        match self.entry.rest.is_empty() {
            true => Ok(()),
            false => Err(self.malformed()),
        }
    }

    pub fn parse<T: Parse>(&self) -> Result<T> {
        let tokens = self.entry.value().ok_or_else(|| self.malformed())?;
        syn::parse2(tokens).map_err(|_| self.malformed())
    }

    pub fn text(&self) -> Result<String> {
        let text = self.parse::<LitStr>()?.value();
        match text.is_empty() {
            true => Err(self.malformed()),
            false => Ok(text),
        }
    }

    pub fn module(&self) -> Result<Path> {
        self.maybe_quoted(Path::parse_mod_style)
    }

    /// The method that the key names, or none if the key stands alone.
    pub fn method(&self) -> Result<Option<Ident>> {
        if self.entry.rest.is_empty() {
            return Ok(None);
        }
        self.maybe_quoted(Ident::parse).map(Some)
    }

    pub fn named_method(&self) -> Result<Ident> {
        self.maybe_quoted(Ident::parse)
    }

    /// The method that the key names, or else the method named as the key.
    pub fn hook(&self) -> Result<Ident> {
        Ok(self.method()?.unwrap_or_else(|| self.entry.key.clone()))
    }

    pub fn choice(&self, kind: &str, choices: &[&str]) -> Result<Ident> {
        let word = self.maybe_quoted(Ident::parse_any)?;
        choose(&word.to_string(), word.span(), kind, choices)
    }

    pub fn condition(&self) -> Result<Ident> {
        let word = self.maybe_quoted(Ident::parse_any)?;
        let written = word.to_string();
        match written.strip_prefix("COND_").unwrap_or(&written) {
            "NetGroup" => Err(self.error(
                "`NetGroup` is for subobjects, not properties; to send this field to its \
                 object's team, write `cond = \"TeamOnly\"`",
            )),
            name => choose(name, word.span(), "condition", &CONDITIONS),
        }
    }

    pub fn dormancy(&self) -> Result<Ident> {
        let word = self.maybe_quoted(Ident::parse_any)?;
        let written = word.to_string();
        let name = written.strip_prefix("DORM_").unwrap_or(&written);
        choose(name, word.span(), "dormancy", &DORMANCIES)
    }

    /// A number in which, as an `f32`, `fault` finds none, or a constant.
    pub fn float(&self, fault: fn(f32) -> Option<&'static str>) -> Result<Number> {
        let number = self.number(&self.parse()?)?;
        match as_float(&number).and_then(|float| fault(float as f32)) {
            Some(message) => Err(self.error(message)),
            None => Ok(number),
        }
    }

    /// A whole number, quoted or not, in which `fault` finds none, or a constant.
    pub fn count(&self, fault: fn(i128) -> Option<&'static str>) -> Result<TokenStream> {
        let quoted = self.parse::<LitStr>().is_ok();
        match self.number(&self.maybe_quoted(Expr::parse)?)? {
            Number::Int(count) => match fault(count) {
                Some(message) => Err(self.error(message)),
                None => Ok(Literal::i128_unsuffixed(count).into_token_stream()),
            },
            Number::Constant(constant) if !quoted => Ok(constant.into_token_stream()),
            _ => Err(self.malformed()),
        }
    }

    pub fn precision(&self) -> Result<Number> {
        let step = self.number(&self.parse()?)?;
        match as_float(&step) {
            Some(step) if !(step > 0.0 && step.is_normal()) => Err(self.error(
                "`precision` must be positive and finite, as in `precision = 0.01`; \
                 to send exact values, remove it",
            )),
            _ => Ok(step),
        }
    }

    pub fn range(&self) -> Result<(Number, Number)> {
        let expr = self.parse()?;
        let Expr::Range(range) = ungroup(&expr) else {
            return Err(self.malformed());
        };
        let (Some(min), Some(max)) = (&range.start, &range.end) else {
            return Err(self.malformed());
        };
        if let RangeLimits::HalfOpen(dots) = range.limits {
            let message = "a `range` includes both of its ends; write `..=`";
            return Err(Error::new_spanned(dots, message));
        }
        let (min, max) = (self.number(min)?, self.number(max)?);
        let is_empty = match (&min, &max) {
            (Number::Int(min), Number::Int(max)) => min > max,
            _ => (as_float(&min).zip(as_float(&max))).is_some_and(|(min, max)| min > max),
        };
        match is_empty {
            true => Err(self.error("this `range` is empty; write the lower end first")),
            false => Ok((min, max)),
        }
    }

    fn number(&self, expr: &Expr) -> Result<Number> {
        let (sign, magnitude) = match ungroup(expr) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", ungroup(&unary.expr)),
            unsigned => ("", unsigned),
        };
        let literal = match magnitude {
            Expr::Lit(literal) => &literal.lit,
            Expr::Range(_) | Expr::Array(_) | Expr::Tuple(_) => return Err(self.malformed()),
            _ => return Ok(Number::Constant(Box::new(expr.clone()))),
        };
        let signed = |digits: &str| match digits.strip_prefix('-') {
            Some(positive) if sign == "-" => positive.to_owned(),
            _ => format!("{sign}{digits}"),
        };
        let number = match literal {
            Lit::Int(int) => signed(int.base10_digits()).parse().ok().map(Number::Int),
            Lit::Float(float) => (signed(float.base10_digits()).parse().ok())
                .filter(|float: &f64| float.is_finite())
                .map(Number::Float),
            Lit::Byte(byte) if sign.is_empty() => Some(Number::Int(byte.value().into())),
            _ => return Err(self.malformed()),
        };
        let message = "this number is too large; write one that fits an `i128` or an `f64`";
        number.ok_or_else(|| Error::new_spanned(expr, message))
    }

    fn maybe_quoted<P: Parser>(&self, parser: P) -> Result<P::Output> {
        let tokens = self.entry.value().ok_or_else(|| self.malformed())?;
        match syn::parse2::<LitStr>(tokens.clone()) {
            Ok(quoted) => quoted.parse_with(parser),
            Err(_) => parser.parse2(tokens),
        }
        .map_err(|_| self.malformed())
    }

    fn malformed(&self) -> Error {
        let Entry { key, rest } = self.entry;
        let usage = self.usage;
        match self.entry.value() {
            Some(_) => self.error(format!("`{key}` cannot take this value; write {usage}")),
            None if rest.is_empty() || rest.to_string() == "=" => {
                (self.entry).key_error(format!("`{key}` is missing its value; write {usage}"))
            }
            None => Error::new_spanned(
                rest,
                format!("unexpected tokens after `{key}`; write {usage}, with commas between keys"),
            ),
        }
    }

    fn error(&self, message: impl Display) -> Error {
        Error::new_spanned(self.entry.value(), message)
    }
}

fn choose(name: &str, span: Span, kind: &str, choices: &[&str]) -> Result<Ident> {
    if choices.contains(&name) {
        return Ok(Ident::new(name, span));
    }
    let advice = match nearest(name, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("write {}", one_of(choices.iter().copied())),
    };
    Err(Error::new(span, format!("unknown {kind} `{name}`; {advice}")))
}

fn as_float(number: &Number) -> Option<f64> {
    match *number {
        Number::Int(int) => Some(int as f64),
        Number::Float(float) => Some(float),
        Number::Constant(_) => None,
    }
}

/// Looks through parentheses, and the invisible groups that `macro_rules!` adds.
fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        Expr::Paren(paren) => ungroup(&paren.expr),
        _ => expr,
    }
}
