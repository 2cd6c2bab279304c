#!/usr/bin/env python3
"""usage: builds.py derive    time the derive on 200 types, beside serde's
       builds.py clean     time a clean debug build of each contender, and count its crates
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TYPES = 200
FIELDS = (
    "pub pos: [f32; 3], pub yaw: f32, pub health: u16, pub shield: u16, "
    "pub team: u8, pub flags: u8, pub name: String, pub target: Option<u32>"
)
# Each derive's dependencies, its name, and a use of type `T` that has all its code generated.
DERIVES = {
    "`Replicated`": (
        f'replicate-runtime = {{ path = "{HERE.parent}/replicate-runtime" }}',
        "replicate_runtime::Replicated",
        "pub fn use_T(to: replicate_runtime::SchemaBuilder) -> replicate_runtime::SchemaBuilder "
        "{ to.register::<T>() }",
    ),
    "serde's `Serialize` and `Deserialize`": (
        'serde = { version = "1", features = ["derive"] }\n'
        'postcard = { version = "1", features = ["alloc"] }',
        "serde::Serialize, serde::Deserialize",
        "pub fn use_T(bytes: &[u8]) -> Option<Vec<u8>> "
        "{ postcard::to_allocvec(&postcard::from_bytes::<T>(bytes).ok()?).ok() }",
    ),
}


def seconds(arguments, folder):
    start = time.perf_counter()
    subprocess.run(["cargo", *arguments, "--quiet"], cwd=folder, check=True)
    return time.perf_counter() - start


def derive():
    print("| derive | `check` | `build` | `build --release` |\n|---|--:|--:|--:|")
    for name, (dependencies, traits, use) in DERIVES.items():
        with tempfile.TemporaryDirectory() as folder:
            manifest = '[package]\nname = "types"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
            profile = "[profile.dev]\nincremental = false\n"
            Path(folder, "Cargo.toml").write_text(f"{manifest}{profile}[dependencies]\n{dependencies}\n")
            one = f"#[derive(Default, {traits})] pub struct Type@ {{ {FIELDS} }}\n"
            one += use.replace("use_T", "use_@").replace("<T>", "<Type@>") + "\n"
            times = []
            for command in [["check"], ["build"], ["build", "--release"]]:
                # The dependencies are built first, and are not timed.
                Path(folder, "lib.rs").write_text("")
                seconds(command, folder)
                Path(folder, "lib.rs").write_text("".join(one.replace("@", str(n)) for n in range(TYPES)))
                times.append(f"{seconds(command, folder):.1f} s")
            print("|", name, "|", " | ".join(times), "|", flush=True)


def clean():
    print("| contender | clean build | crates |\n|---|--:|--:|")
    subprocess.run(["cargo", "fetch", "--locked", "--quiet"], cwd=HERE, check=True)
    for name in ["replicate", "replicon", "lightyear", "naia"]:
        package = ["--locked", "-p", f"peer-{name}"]
        tree = ["cargo", "tree", *package, "--edges", "no-dev", "--prefix", "none"]
        lines = subprocess.check_output(tree, cwd=HERE, text=True).splitlines()
        crates = {tuple(line.split()[:2]) for line in lines}
        with tempfile.TemporaryDirectory() as target:
            build = ["build", *package, "--bin", f"peer-{name}", "--ignore-rust-version", "--target-dir", target]
            print(f"| {name} | {seconds(build, HERE):.0f} s | {len(crates)} |", flush=True)


match sys.argv[1:]:
    case ["derive"]:
        derive()
    case ["clean"]:
        clean()
    case _:
        sys.exit(__doc__)
