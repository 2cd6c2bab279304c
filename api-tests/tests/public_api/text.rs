//! Syntax as one line of text, whatever its layout in the source.

use quote::ToTokens;
use syn::Attribute;

pub fn text(syntax: &impl ToTokens) -> String {
    let mut text = syntax.to_token_stream().to_string();
    for close_before in [",", ":", ";", "<", ">", "(", "!"] {
        text = text.replace(&format!(" {close_before}"), close_before);
    }
    for close_after in ["::", "<", "&", "#", "$", "?"] {
        text = text.replace(&format!("{close_after} "), close_after);
    }
    let repairs =
        [(",)", ")"), (",>", ">"), (":(", ": ("), (",(", ", ("), ("->(", "-> ("), ("=(", "= (")];
    repairs.iter().fold(text, |text, (from, to)| text.replace(from, to))
}

/// The attributes that have any of these names.
pub fn attributes(attrs: &[Attribute], names: &[&str]) -> Vec<String> {
    let is_named =
        |attribute: &&Attribute| names.iter().any(|name| attribute.path().is_ident(name));
    attrs.iter().filter(is_named).map(text).collect()
}

/// A signature without the `mut` of its bindings, which is the body's business.
pub fn signature(signature: &syn::Signature) -> String {
    let text = text(signature).replace("(mut ", "(").replace(", mut ", ", ");
    text.trim_end_matches(',').to_owned()
}

/// The last word that is outside angle brackets, as `Index` in `<T: Copy> Index<Key<T>>`.
pub fn last_name(text: &str) -> &str {
    let mut depth = 0;
    let end = text.rfind(|letter| {
        depth += i32::from(letter == '>');
        let is_outside = depth == 0;
        depth -= i32::from(letter == '<');
        is_outside
    });
    text[..end.map_or(0, |end| end + 1)].rsplit(' ').next().unwrap_or_default()
}
