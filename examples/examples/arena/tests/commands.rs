//! The command lines, run on threads of this process, over loopback.

use std::io::{self, BufRead, BufReader};
use std::thread;

use clap::Parser;

use crate::options::Options;
use crate::{Result, run};

fn parse(arguments: &str) -> Result<Options, clap::Error> {
    Options::try_parse_from(["arena"].into_iter().chain(arguments.split_whitespace()))
}

fn output_of(arguments: &str) -> Result<String> {
    let mut out = Vec::new();
    run(parse(arguments)?, &mut out)?;
    Ok(String::from_utf8(out)?)
}

#[track_caller]
fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn the_demo_checks_its_views_and_throws_out_the_cheat() {
    let output = output_of("--seconds 1 --bots 3").unwrap();
    assert_has(
        output,
        &[
            "Ada comes into view",
            "Bo is back",
            "a marker outside the arena",
            "the map is the keep",
            " 4  whole views",
        ],
    );
}

#[test]
fn the_command_that_serve_prints_joins_it() {
    let (reader, mut writer) = io::pipe().unwrap();
    let server = thread::spawn(move || run(parse("serve --seconds 3 --bots 1")?, &mut writer));
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let join = lines.find_map(|line| Some(line.split_once(" -- ")?.1.to_owned())).unwrap();
    let ["join", address, fingerprint, token] = join.split(' ').collect::<Vec<_>>()[..] else {
        panic!("an unexpected command: {join}");
    };
    assert!(address.starts_with("127.0.0.1:"), "{address}");

    let commands = [
        format!("{join} --name Stays --seconds 20"),
        format!("{join} --name Leaves --seconds 1.5"),
        format!("{join} --name Watches --spectate --seconds 20"),
        format!("join {address} {fingerprint} --token guess --seconds 20"),
        format!("join {address} {} {token} --seconds 20", "0".repeat(64)),
        format!("serve --bind {address} --seconds 0.1"),
    ];
    let [stays, leaves, watches, wrong_token, wrong_server, second_server] = commands
        .map(|command| thread::spawn(move || output_of(&command)))
        .map(|thread| thread.join().unwrap());

    assert_has(stays.unwrap(), &["Playing as Stays", "the match is over", "  Ada\n", "  Stays\n"]);
    assert_has(leaves.unwrap(), &["Playing as Leaves", "  Leaves\n"]);
    assert_has(watches.unwrap(), &["Watching as Watches", "Ada comes into view"]);
    assert_has(wrong_token.unwrap_err(), &["wrong token"]);
    assert_has(wrong_server.unwrap_err(), &["the server's fingerprint is"]);
    assert_has(second_server.unwrap_err(), &["cannot", address]);
    let log = lines.collect::<Vec<_>>().join("\n");
    assert_has(log, &["Stays joins", "Leaves is gone", "turned away: wrong token"]);
    server.join().unwrap().unwrap();
}

#[test]
fn bad_flags_are_refused_by_name() {
    let join = format!("join 127.0.0.1:1 {}", "0".repeat(64));
    for (arguments, name) in [
        ("--seconds 0", "--seconds"),
        ("--bots 13", "--bots"),
        ("serve --seconds NaN", "--seconds"),
        ("serve --token a;b", "--token"),
        ("join 127.0.0.1:1 abc --token t", "FINGERPRINT"),
        (&join, "--token"),
        (&format!("{join} --token t --name ThirteenChars"), "--name"),
    ] {
        assert_has(parse(arguments).unwrap_err(), &[name]);
    }
}
