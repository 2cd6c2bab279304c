//! The lines of `public-api.txt`. They do not depend on the file or `impl` block that an item is in.

use std::collections::{BTreeSet, HashMap};

use public_api::PublicItem;
use rustdoc_types::{Attribute, ItemEnum};

use crate::Api;

pub fn lines(api: &Api, manifest: &str) -> BTreeSet<String> {
    let texts: HashMap<_, _> = api.items.iter().map(|item| (item.id(), item)).collect();
    let line = |item: &PublicItem| {
        // `(_)` says only that a struct's private field has no name.
        let mut line = item.to_string().replace("(_)", "");
        notes(api, item).iter().for_each(|note| line += &format!(" [{note}]"));
        // A method has the bounds of its `impl` block too.
        if let Some(parent) = api.parent(item)
            && matches!(&parent.inner, ItemEnum::Impl(block) if block.trait_.is_none())
            && let header = texts[&parent.id].to_string()
            && header.contains(": ")
        {
            line += &format!(" [in {header}]");
        }
        shorten_paths(&line)
    };
    let items = api.items.iter().filter(|item| is_listed(api, item)).map(line);
    items.chain(features(manifest).map(|name| format!("feature {name}"))).collect()
}

fn features(manifest: &str) -> impl Iterator<Item = &str> {
    let table = manifest.lines().skip_while(|line| *line != "[features]").skip(1);
    let lines = table.take_while(|line| !line.starts_with('['));
    lines.filter_map(|line| Some(line.split_once(" = ")?.0))
}

/// Leaves out what other lines imply, and the auto traits other than `Send` and `Sync`.
fn is_listed(api: &Api, item: &PublicItem) -> bool {
    match (&api.docs(item).inner, api.parent(item).map(|parent| &parent.inner)) {
        (ItemEnum::Impl(block), _) => block.trait_.as_ref().is_some_and(|implemented| {
            !block.is_synthetic || ["Send", "Sync"].contains(&&*implemented.path)
        }),
        (ItemEnum::AssocType { .. }, _) => true,
        (_, Some(ItemEnum::Impl(block))) => block.trait_.is_none(),
        _ => !item.to_string().contains("::prelude::") || is_in_module(api, item),
    }
}

fn is_in_module(api: &Api, item: &PublicItem) -> bool {
    api.parent(item).is_some_and(|parent| matches!(parent.inner, ItemEnum::Module(_)))
}

/// What matters to a program and `public-api` does not print.
fn notes(api: &Api, item: &PublicItem) -> Vec<String> {
    let docs = api.docs(item);
    let note = |attribute: &Attribute| match attribute {
        Attribute::MustUse { .. } => Some("must_use".to_owned()),
        Attribute::Other(text) if text.contains("CfgTrace") => {
            let mut quoted = text.split('"').skip(1).step_by(2);
            Some(format!("{} {}", quoted.next().filter(|&key| key == "feature")?, quoted.next()?))
        }
        _ => None,
    };
    let mut notes: Vec<_> = docs.attrs.iter().filter_map(note).collect();
    notes.extend(docs.deprecation.as_ref().map(|_| "deprecated".to_owned()));
    match (&docs.inner, api.parent(item).map(|parent| &parent.inner)) {
        (ItemEnum::Function(function), Some(ItemEnum::Trait(_))) if function.has_body => {
            notes.push("provided".to_owned());
        }
        (ItemEnum::AssocConst { value: Some(_), .. }, Some(ItemEnum::Trait(_))) => {
            notes.push("provided".to_owned());
        }
        // The wire, or a cast, can depend on the order of variants.
        (ItemEnum::Variant(_), Some(ItemEnum::Enum(parent))) => {
            let index = parent.variants.iter().position(|id| *id == docs.id);
            notes.extend(index.map(|index| format!("variant {index}")));
        }
        _ => {}
    }
    notes
}

/// Drops our crate's name, and other crates' modules. Those of `glam` differ by processor.
fn shorten_paths(line: &str) -> String {
    let ends_path = |c: char| !c.is_alphanumeric() && c != '_' && c != ':';
    let shorten = |path: &str| match path.split("::").collect::<Vec<_>>()[..] {
        ["replicate_runtime", ref rest @ ..] if !rest.is_empty() => rest.join("::"),
        ["glam", .., name, member] if name.starts_with(char::is_uppercase) => {
            format!("glam::{name}::{member}")
        }
        [root @ ("alloc" | "core" | "std" | "glam"), .., name] => format!("{root}::{name}"),
        _ => path.to_owned(),
    };
    line.split_inclusive(ends_path).map(shorten).collect()
}
