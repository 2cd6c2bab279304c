//! The rules that let the API grow without breaking programs.

use std::collections::BTreeSet;

use public_api::PublicItem;
use public_api::tokens::Token;
use rustdoc_types::{Attribute, Item, ItemEnum, StructKind, VariantKind};

use crate::Api;

/// Games write these as literals, so they can never gain a field.
const LITERALS: [&str; 5] = [
    "pub struct replicate_runtime::Rotator",
    "pub struct replicate_runtime::smooth::Body",
    "pub replicate_runtime::smooth::Correction::Lerp",
    "pub replicate_runtime::smooth::Correction::Spring",
    "pub replicate_runtime::smooth::Correction::Velocity",
];

/// What a path in a signature may start with. `Wire` and `Addressee` are hidden, and seal
/// `PropertyType` and `Request::To`.
const ROOTS: [&str; 7] = ["replicate_runtime", "alloc", "core", "std", "Wire", "Addressee", "mint"];

/// One sentence for each breach.
pub fn faults(api: &Api) -> Vec<String> {
    let mut faults = BTreeSet::new();
    for item in &api.items {
        let docs = api.docs(item);
        if cannot_grow(docs) != LITERALS.contains(&&*item.to_string()) {
            faults.insert(format!("Only `LITERALS` may lack `#[non_exhaustive]`: {item}"));
        }
        if lacks_debug(api, docs) {
            faults.insert(format!("Implement `Debug`: {item}"));
        }
        // Our traits may be implemented for other crates' types.
        let is_trait_impl =
            |item: &Item| matches!(&item.inner, ItemEnum::Impl(block) if block.trait_.is_some());
        if !is_trait_impl(docs) && !api.parent(item).is_some_and(is_trait_impl) {
            let leaks = roots(item).filter(|root| !ROOTS.contains(root));
            faults.extend(leaks.map(|root| format!("`{root}` is private or foreign: {item}")));
        }
    }
    faults.into_iter().collect()
}

/// Returns true if a new field or variant would break programs.
fn cannot_grow(item: &Item) -> bool {
    let is_exposed = match &item.inner {
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Unit => true,
            StructKind::Tuple(fields) => fields.iter().all(Option::is_some),
            StructKind::Plain { has_stripped_fields, .. } => !has_stripped_fields,
        },
        ItemEnum::Enum(_) => true,
        ItemEnum::Variant(it) => matches!(it.kind, VariantKind::Struct { .. }),
        _ => false,
    };
    is_exposed && !item.attrs.contains(&Attribute::NonExhaustive)
}

fn lacks_debug(api: &Api, item: &Item) -> bool {
    let impls = match &item.inner {
        ItemEnum::Struct(it) => &it.impls,
        ItemEnum::Enum(it) => &it.impls,
        _ => return false,
    };
    !impls.iter().any(|id| match &api.docs.index[id].inner {
        ItemEnum::Impl(block) => block.trait_.as_ref().is_some_and(|it| it.path.ends_with("Debug")),
        _ => false,
    })
}

/// The first name of each path in an item. A private type is printed without our crate's name.
fn roots(item: &PublicItem) -> impl Iterator<Item = &str> {
    let tokens: Vec<_> = item.tokens().collect();
    (1..tokens.len()).filter_map(move |at| {
        let is_separator = |at: usize| tokens.get(at).is_some_and(|token| token.text() == "::");
        match tokens[at] {
            _ if is_separator(at - 1) => None,
            Token::Type(name) => Some(&**name),
            Token::Identifier(name) if is_separator(at + 1) => Some(&**name),
            _ => None,
        }
    })
}
