//! `arena web`: builds the page, and serves it on loopback beside the game's server.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::{MethodRouter, get};
use wasm_bindgen_cli_support::Bindgen;

use crate::Result;
use crate::net::serve;
use crate::options::Web;

const TARGET: &str = "wasm32-unknown-unknown";
const HTML: &str = include_str!("../../arena-client/index.html");

pub fn run(options: &Web, out: &mut dyn Write) -> Result {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .map_err(|error| format!("cannot serve the page on port {}: {error}", options.port))?;
    let built = build()?;
    serve::run(&options.serve, out, |host, token, out| {
        // Neither needs escaping: one is an address, and a token is checked to be plain.
        let server = serve::dialable(host.address()).to_string();
        let html = HTML.replace("{server}", &server).replace("{token}", token);
        let fingerprints = host.listener.web_fingerprints();
        let routes = Router::new()
            .route("/", file("text/html; charset=utf-8", html))
            .route("/arena.js", file("text/javascript", fs::read(built.join("arena.js"))?))
            .route(
                "/arena_bg.wasm",
                file("application/wasm", fs::read(built.join("arena_bg.wasm"))?),
            )
            .route("/fingerprints", get(async move || fingerprints.to_string()));
        writeln!(out, "Play in a browser at http://{}/\n", socket.local_addr()?)?;

        socket.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = runtime.block_on(async { tokio::net::TcpListener::from_std(socket) })?;
        thread::spawn(move || runtime.block_on(axum::serve(socket, routes).into_future()));
        Ok(())
    })
}

fn file(kind: &'static str, bytes: impl Into<Bytes>) -> MethodRouter {
    get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store")], bytes.into()))
}

/// Compiles the page with the `cargo` and `rustc` on the PATH, and returns the folder of its files.
fn build() -> Result<PathBuf> {
    let libraries =
        Command::new("rustc").args(["--print=target-libdir", "--target", TARGET]).output();
    let libraries = libraries.map_err(|error| format!("cannot run `rustc`: {error}"))?.stdout;
    if !Path::new(String::from_utf8(libraries)?.trim()).exists() {
        return Err(
            format!("Rust for browsers is missing: run `rustup target add {TARGET}`").into()
        );
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder =
        env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from).join("web");
    let compiled = Command::new("cargo")
        .args([
            "rustc",
            "-p",
            "arena-client",
            "--crate-type=cdylib",
            "--profile=page",
            "--target",
            TARGET,
        ])
        .arg("--manifest-path")
        .arg(root.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(&folder)
        .status()?;
    compiled.success().then_some(()).ok_or("the page did not compile")?;
    let (wasm, built) = (folder.join(TARGET).join("page/arena_client.wasm"), folder.join("arena"));
    let mut bindgen = Bindgen::new();
    bindgen
        .input_path(wasm)
        .out_name("arena")
        .remove_name_section(true)
        .omit_default_module_path(false);
    bindgen.web(true)?.generate(&built)?;
    Ok(built)
}
