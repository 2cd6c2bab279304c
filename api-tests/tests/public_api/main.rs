//! The public API is listed in `api-tests/public-api.txt`, so that a change to it shows in review.
//!
//! After a change, run this and read the diff. A line that goes or changes can break programs.
//!
//! ```sh
//! UPDATE_API=1 cargo test -p replicate-api-tests
//! ```
//!
//! The list is read from the source, so it covers every feature and needs no nightly toolchain.

mod modules;
mod surface;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use syn::visit::Visit;

use crate::modules::Modules;
use crate::surface::Surface;
use crate::text::{attributes, text};

const UPDATE: &str = "UPDATE_API=1 cargo test -p replicate-api-tests";

static RUNTIME: LazyLock<Surface> =
    LazyLock::new(|| Surface::of(&Modules::read(&path("replicate-runtime/src"))));

fn path(from_root: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(from_root)
}

fn features() -> String {
    let manifest = fs::read_to_string(path("replicate-runtime/Cargo.toml")).unwrap();
    let table = manifest.lines().skip_while(|line| *line != "[features]").skip(1);
    let lines = table.take_while(|line| !line.starts_with('['));
    let names = lines.filter_map(|line| line.split_once(" = ")).map(|(name, _)| name);
    names.map(|name| format!("{name}\n")).collect()
}

/// The derives, the keys that they take, and the words that those can be set to.
fn derives() -> String {
    #[derive(Default)]
    struct Words(BTreeSet<String>, String);

    impl Visit<'_> for Words {
        fn visit_item_fn(&mut self, function: &syn::ItemFn) {
            self.0.extend(attributes(&function.attrs, &["proc_macro_derive"]));
        }

        fn visit_item_const(&mut self, table: &syn::ItemConst) {
            self.1 = table.ident.to_string().to_lowercase();
            self.visit_expr(&table.expr);
        }

        fn visit_expr_array(&mut self, array: &syn::ExprArray) {
            for element in &array.elems {
                let word = match element {
                    syn::Expr::Struct(key) => &key.fields[0].expr,
                    word => word,
                };
                self.0.insert(format!("{} {}", self.1, text(word)));
            }
        }

        fn visit_item_impl(&mut self, _: &syn::ItemImpl) {}
    }

    let mut words = Words::default();
    for (route, module) in Modules::read(&path("replicate-derive/src")).0 {
        if route.first().is_none_or(|name| name == "parse") {
            module.items.iter().for_each(|item| words.visit_item(item));
        }
    }
    words.0.into_iter().map(|line| line + "\n").collect()
}

#[test]
fn the_list_is_up_to_date() {
    let (features, derives, items) = (features(), derives(), RUNTIME.listing());
    let actual = format!(
        "Made by `{UPDATE}`.\n\n# Features\n\n{features}\n# Derives\n\n{derives}\n# Items\n{items}"
    );
    let file = path("api-tests/public-api.txt");
    if env::var_os("UPDATE_API").is_some() {
        fs::write(&file, &actual).unwrap();
    }
    let listed = fs::read_to_string(&file).unwrap();
    let only_in = |sign: char, these: &str, those: &str| -> String {
        let those = with_headings(those);
        let lines = with_headings(these).into_iter().filter(|line| !those.contains(line));
        lines.map(|line| format!("{sign} {line}\n")).collect()
    };
    assert!(
        listed.lines().eq(actual.lines()),
        "the public API, or the order of some variants, has changed:\n{}{}\n\
         If that is meant, run `{UPDATE}` and commit the list.",
        only_in('-', &listed, &actual),
        only_in('+', &actual, &listed),
    );
}

fn with_headings(listing: &str) -> BTreeSet<String> {
    let mut heading = "";
    let lines = listing.lines().filter(|line| !line.is_empty());
    let label = |line| {
        heading = str::strip_prefix(line, "## ").or(line.strip_prefix("# ")).unwrap_or(heading);
        format!("{heading}: {line}")
    };
    lines.map(label).collect()
}

#[test]
fn only_the_types_that_games_write_as_literals_cannot_grow() {
    let literals = [
        "Rotator",
        "smooth::Body",
        "smooth::Correction::Lerp",
        "smooth::Correction::Spring",
        "smooth::Correction::Velocity",
    ];
    assert_eq!(Vec::from_iter(&RUNTIME.closed), literals, "mark the others `#[non_exhaustive]`");
}

#[test]
fn signatures_name_only_public_and_standard_types() {
    assert!(RUNTIME.leaked.is_empty(), "export or hide these: {:#?}", RUNTIME.leaked);
}

#[test]
fn every_type_is_debug() {
    assert_eq!(RUNTIME.undebuggable(), [""; 0]);
}
