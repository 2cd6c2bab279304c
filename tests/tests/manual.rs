//! The manual's code is all run. `src/manual.rs` does the running.

use std::fs;

const README: &str = include_str!("../../README.md");

/// Each page's path from the root of the repository, and its text.
fn pages() -> Vec<(String, String)> {
    let mut pages = vec![("README.md".to_owned(), README.to_owned())];
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            let name = path.file_name().unwrap().display();
            pages.push((format!("docs/{name}"), fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(pages.len() > 1, "there are no pages in docs/");
    pages
}

#[test]
fn every_page_is_a_doctest() {
    let wiring = include_str!("../src/manual.rs");
    for (path, _) in pages() {
        let end = format!(", \"{path}\");");
        let is_wired =
            wiring.lines().any(|line| line.starts_with("page!(") && line.ends_with(&end));
        assert!(is_wired, "add `page!(a_name{end}` to tests/src/manual.rs");
    }
}

#[test]
fn no_block_is_kept_from_running() {
    for (path, text) in pages() {
        for fence in text.lines().filter(|line| line.trim_start().starts_with("```")) {
            assert!(!fence.contains("ignore") && !fence.contains("no_run"), "{path}: {fence}");
        }
    }
}

#[test]
fn the_readme_shows_the_player_example() {
    let example = include_str!("../../examples/examples/player.rs");
    assert!(README.contains(example), "README.md differs from examples/examples/player.rs");
}
