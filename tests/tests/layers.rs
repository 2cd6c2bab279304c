//! The runtime's modules form layers, and import only from the layers below them.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import from those in earlier rows. Those that share a row never import each other.
type Order = &'static [&'static [&'static str]];

const RUNTIME: Order = &[
    &["base"],
    &["model"],
    &["store"],
    &["schema"],
    &["event"],
    &["protocol"],
    &["server", "client"],
    &["step"],
    &["transport"],
];

/// `Server` itself has a row, so that no part can reach the others through it.
const SERVER: Order = &[
    &["world", "profile"],
    &["interest", "tracking", "ended"],
    &["config", "send"],
    &["connection"],
    &["stepping"],
    &["fan_out", "explain"],
    &["packing", "rpc"],
    &["authority", "pools", "levels"],
    &["Server"],
    &["receive", "teardown"],
    &["api"],
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../replicate-runtime/src")
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => fs::read_dir(path).unwrap().flat_map(|it| files_in(&it.unwrap().path())).collect(),
        false => vec![path.to_owned()],
    }
}

/// The module of a file, from the crate's root down.
fn module_of(file: &Path) -> Vec<&str> {
    let names = file.iter().map(|name| name.to_str().unwrap().trim_end_matches(".rs"));
    names.filter(|name| !matches!(*name, "mod" | "lib")).collect()
}

/// Each path in `code` that starts with `crate` or `super`, as it reads from the crate's root.
/// A path ends at a brace, so `crate::{a, b}` is the root itself.
fn imports<'a>(module: &[&'a str], code: &'a str) -> Vec<Vec<&'a str>> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let resolve = |word: &'a str| {
        let mut path = module.to_vec();
        for name in word.split("::").filter(|name| !name.is_empty()) {
            match name {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                name => path.push(name),
            }
        }
        path
    };
    words
        .filter(|word| word.starts_with("crate::") || word.starts_with("super::"))
        .map(resolve)
        .collect()
}

/// The imports between the children of `parent` that break `order`.
fn violations(parent: &[&str], order: Order, module: &[&str], code: &str) -> Vec<String> {
    let Some([own, ..]) = module.strip_prefix(parent) else { return Vec::new() };
    let row = |name| order.iter().position(|row| row.contains(name));
    let own_row = row(own).unwrap_or_else(|| panic!("`{own}` has no place in the layers"));
    // The `super` of a file's unit tests is the file itself.
    let (code, tests) = code.split_once("\nmod tests {").unwrap_or((code, ""));
    let paths = [imports(module, code), imports(&[module, &["tests"]].concat(), tests)].concat();
    let is_allowed = |path: &Vec<&str>| match path.strip_prefix(parent) {
        Some([other, ..]) => other == own || order[..own_row].concat().contains(other),
        Some([]) => false,
        None => true,
    };
    let describe =
        |path: &Vec<&str>| format!("{} imports crate::{}", module.join("::"), path.join("::"));
    paths.iter().filter(|path| !is_allowed(path)).map(describe).collect()
}

fn assert_layered(parent: &[&str], order: Order) {
    let mut found = Vec::new();
    for file in files_in(&source()) {
        let module = module_of(file.strip_prefix(source()).unwrap());
        found.extend(violations(parent, order, &module, &fs::read_to_string(&file).unwrap()));
    }
    assert!(found.is_empty(), "these imports do not go downward:\n{}", found.join("\n"));
}

#[test]
fn imports_go_only_downward() {
    assert_layered(&[], RUNTIME);
}

#[test]
fn the_servers_parts_import_only_downward() {
    assert_layered(&["server"], SERVER);
}

#[test]
fn the_check_finds_each_kind_of_wrong_import() {
    let is_refused = |code| !violations(&[], RUNTIME, &["server", "world"], code).is_empty();
    assert!(is_refused("use crate::transport::sim::Link;"));
    assert!(is_refused("fn f(_: &crate::client::Client) {}"));
    assert!(is_refused("use super::super::client::Client;"));
    assert!(is_refused("use crate::ObjectId;"));
    assert!(is_refused("use crate::{Error, base::id::ObjectId};"));
    assert!(!is_refused("use super::send::Packer;\nuse crate::base::id::{Handle, ObjectId};"));
}
