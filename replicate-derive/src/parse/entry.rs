//! Splits an attribute into `key = value` entries, so that a bad one does not hide the rest.

use std::fmt::Display;

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::parse::Parse;
use syn::{Attribute, Error, Expr, Meta, Result, Type};

pub struct Entry {
    pub key: Ident,
    /// All that follows the key, with any `=`.
    pub rest: TokenStream,
}

impl Entry {
    pub fn key_error(&self, message: impl Display) -> Error {
        Error::new(self.key.span(), message)
    }

    /// The tokens after the `=`, if there are any.
    pub fn value(&self) -> Option<TokenStream> {
        let mut tokens = self.rest.clone().into_iter();
        tokens.next().filter(|token| is_punct(token, '='))?;
        Some(tokens.collect()).filter(|value: &TokenStream| !value.is_empty())
    }
}

pub fn split(attr: &Attribute, name: &str) -> Vec<Result<Entry>> {
    let tokens: Vec<_> = match &attr.meta {
        Meta::Path(_) => return Vec::new(),
        Meta::List(list) => list.tokens.clone().into_iter().collect(),
        Meta::NameValue(_) => {
            let message = format!(
                "keys go in parentheses; write `#[{name}(key)]` or `#[{name}(key = value)]`"
            );
            return vec![Err(Error::new_spanned(attr, message))];
        }
    };
    let mut entries = Vec::new();
    let mut rest = tokens.as_slice();
    while let Some(first) = rest.first() {
        let len = entry_len(rest);
        let message = format!("expected a key; write `#[{name}(key)]` or `#[{name}(key = value)]`");
        entries.push(entry(&rest[..len]).ok_or_else(|| Error::new(first.span(), message)));
        rest = rest.get(len + 1..).unwrap_or_default();
    }
    entries
}

/// An entry ends at the first comma, unless that is inside its value, as in `Map<K, V>`.
fn entry_len(tokens: &[TokenTree]) -> usize {
    let is_end = |&end: &usize| tokens.get(end).is_none_or(|token| is_punct(token, ','));
    let ends = || (0..=tokens.len()).filter(is_end);
    // Types come first, because `Map<K` is an expression too.
    (ends().find(|&end| has_value::<Type>(&tokens[..end])))
        .or_else(|| ends().find(|&end| has_value::<Expr>(&tokens[..end])))
        .or_else(|| ends().next())
        .unwrap_or(tokens.len())
}

fn has_value<T: Parse>(tokens: &[TokenTree]) -> bool {
    let value = entry(tokens).and_then(|entry| entry.value());
    value.is_some_and(|value| syn::parse2::<T>(value).is_ok())
}

fn entry(tokens: &[TokenTree]) -> Option<Entry> {
    let (first, rest) = tokens.split_first()?;
    let rest = rest.iter().cloned();
    match first {
        TokenTree::Ident(key) => Some(Entry { key: key.clone(), rest: rest.collect() }),
        // `macro_rules!` wraps a `$key:meta` in an invisible group.
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            entry(&group.stream().into_iter().chain(rest).collect::<Vec<_>>())
        }
        _ => None,
    }
}

fn is_punct(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}
