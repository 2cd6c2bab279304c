//! A type as a person would write it. Tokens print as `Vec < u32 >`, and that varies with the
//! compiler.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Type;

pub fn of(ty: &Type) -> String {
    let mut text = String::new();
    write(ty.to_token_stream(), &mut text);
    text
}

fn write(tokens: TokenStream, text: &mut String) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Parenthesis => ("(", ")"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::Brace => ("{ ", " }"),
                    Delimiter::None => ("", ""),
                };
                text.push_str(open);
                write(group.stream(), text);
                if drop_trailing_comma(text) && commas(group.stream()) == 1 {
                    text.push(',');
                }
                text.push_str(close);
            }
            TokenTree::Punct(punct) => match punct.as_char() {
                symbol @ (',' | ';') => text.extend([symbol, ' ']),
                symbol @ ('+' | '-' | '*' | '/' | '%' | '=') if ends_operand(text) => {
                    text.extend([' ', symbol, ' ']);
                }
                '>' => {
                    drop_trailing_comma(text);
                    text.push('>');
                }
                symbol => text.push(symbol),
            },
            word => {
                if ends_operand(text) || text.ends_with('>') {
                    text.push(' ');
                }
                text.push_str(&word.to_string());
            }
        }
    }
}

fn ends_operand(text: &str) -> bool {
    text.ends_with(|last: char| last.is_alphanumeric() || matches!(last, '_' | ')' | ']'))
}

fn drop_trailing_comma(text: &mut String) -> bool {
    let found = text.ends_with(", ");
    if found {
        text.truncate(text.len() - ", ".len());
    }
    found
}

fn commas(tokens: TokenStream) -> usize {
    let is_comma = |token: &_| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    tokens.into_iter().filter(is_comma).count()
}
