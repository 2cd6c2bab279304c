//! Checks the runtime's public API against `public-api.txt`, and against the rules that let it grow.
//!
//! After a change, run this with `--update` and read the diff. A line that goes or changes can break
//! programs. The derives' keys are listed in `tests/derive/compile_fail/words_unknown.stderr`.
//!
//! It is a step of `.ci/run`, and not a test, because it needs one particular release of Rust.

mod list;
mod rules;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use public_api::PublicItem;
use rustdoc_types::{Crate, Item};

/// rustdoc's JSON changes from release to release. Raise this together with `public-api`.
const RUST: &str = "1.95.0";
const UPDATE: &str = "cargo run -p replicate-api-check -- --update";

/// The public items as `public-api` prints them, with what rustdoc knows about each.
struct Api {
    items: Vec<PublicItem>,
    docs: Crate,
}

impl Api {
    fn read(json: &Path) -> Result<Self, Box<dyn Error>> {
        let builder = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
        let items = builder.build()?.into_items().collect();
        Ok(Self { items, docs: serde_json::from_slice(&fs::read(json)?)? })
    }

    fn docs(&self, item: &PublicItem) -> &Item {
        &self.docs.index[&item.id()]
    }

    fn parent(&self, item: &PublicItem) -> Option<&Item> {
        self.docs.index.get(&item.parent_id()?)
    }
}

/// Has rustdoc describe the runtime with all its features, and returns the path of the JSON.
fn run_rustdoc(root: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let version = Command::new("rustc").arg("--version").output()?.stdout;
    let is_current = version.starts_with(format!("rustc {RUST} ").as_bytes());
    let cargo: &[&str] =
        if is_current { &["cargo"] } else { &["rustup", "run", "--install", RUST, "cargo"] };
    // `RUSTC_BOOTSTRAP` unlocks the JSON. It also rebuilds dependencies, hence a folder of its own.
    let target = root.join("target/api");
    let status = Command::new(cargo[0])
        .args(&cargo[1..])
        .args(["rustdoc", "-p", "replicate-runtime", "--all-features", "--locked", "--"])
        .args(["-Zunstable-options", "--output-format=json"])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_TARGET_DIR", &target)
        .current_dir(root)
        .status()?;
    if !status.success() {
        return Err("rustdoc failed".into());
    }
    Ok(target.join("doc/replicate_runtime.json"))
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let api = Api::read(&run_rustdoc(&root)?)?;
    let manifest = fs::read_to_string(root.join("replicate-runtime/Cargo.toml"))?;
    let actual = list::lines(&api, &manifest);

    let file = root.join("tests/api/public-api.txt");
    if env::args().any(|argument| argument == "--update") {
        fs::write(&file, actual.iter().map(|line| format!("{line}\n")).collect::<String>())?;
    }
    let listed = fs::read_to_string(&file)?.lines().map(String::from).collect();

    let mut faults = rules::faults(&api);
    if actual != listed {
        faults.push(format!("The public API has changed. If that is meant, run `{UPDATE}`."));
        faults.extend(listed.difference(&actual).map(|line| format!("- {line}")));
        faults.extend(actual.difference(&listed).map(|line| format!("+ {line}")));
    }
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
