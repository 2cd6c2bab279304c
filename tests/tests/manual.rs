//! The manual's code is all run, and its links lead somewhere. `src/manual.rs` does the running.

use std::fs;
use std::path::Path;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const README: &str = include_str!("../../README.md");

/// Each page's path from the root of the repository, and its text.
fn pages() -> Vec<(String, String)> {
    let mut pages = vec![("README.md".to_owned(), README.to_owned())];
    for entry in fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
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
    // Each of these has a test of its own.
    let programs = ["docs/tutorial.md", "docs/recipes.md", "docs/bevy.md"];
    for (path, _) in pages().into_iter().filter(|(path, _)| !programs.contains(&&**path)) {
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

#[test]
fn the_readme_lists_every_page() {
    for (path, _) in &pages()[1..] {
        let is_listed = |line: &str| line.starts_with("| [") && line.contains(&format!("({path})"));
        assert!(README.lines().any(is_listed), "add {path} to the README's table of pages");
    }
}

/// The lines outside code blocks.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(str::lines)
}

/// What follows the `#` in a link to a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let paths = pages().into_iter().map(|(path, _)| path);
    let others = ["CHANGELOG.md", "CONTRIBUTING.md", "benches/README.md", "fuzz/README.md"];
    let mut broken = Vec::new();
    for path in paths.chain(others.map(String::from)) {
        let page = Path::new(ROOT).join(&path);
        let text = fs::read_to_string(&page).unwrap();
        let links = prose(&text).flat_map(|line| line.split("](").skip(1));
        for link in links.filter_map(|rest| rest.split(')').next()) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                prose(&text).any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let leads_somewhere = match wanted {
                _ if link.starts_with("https://") => true,
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(has_heading),
            };
            broken.extend((!leads_somewhere).then(|| format!("{path}: {link}")));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
