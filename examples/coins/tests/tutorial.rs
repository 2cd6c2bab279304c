//! The tutorial shows this crate as it is, and its programs do what it says.

mod game;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

/// The contents of each block in a language, with the text that leads up to it.
fn blocks(language: &str) -> Vec<(&'static str, &'static str)> {
    let parts: Vec<_> = TUTORIAL.split("```").collect();
    let block = |pair: &[&'static str]| {
        Some((pair[0], pair.get(1)?.strip_prefix(language)?.strip_prefix('\n')?))
    };
    parts.chunks(2).filter_map(block).collect()
}

#[test]
fn the_blocks_add_up_to_the_files() {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (lead, code) in blocks("rust") {
        let path = lead.rsplit('`').nth(1).expect("a block follows its file's name");
        files.entry(path).or_default().push(code);
    }
    let paths = [
        "src/bin/client.rs",
        "src/bin/server.rs",
        "src/lib.rs",
        "tests/game.rs",
        "tests/skating.rs",
    ];
    assert!(files.keys().eq(&paths), "{:?}", files.keys());
    for (path, blocks) in files {
        let file = std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR")));
        assert!(file.unwrap() == blocks.join("\n"), "docs/tutorial.md differs from {path}");
    }
}

/// It is killed when dropped.
struct Program {
    child: Child,
    lines: Receiver<String>,
}

impl Program {
    fn start(path: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(path);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, lines }
    }

    /// Its lines, until it exits or stays silent for too long.
    fn output(&self) -> impl Iterator<Item = String> {
        std::iter::from_fn(|| self.lines.recv_timeout(Duration::from_secs(60)).ok())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn two_players_play_to_the_end() {
    let server = Program::start(env!("CARGO_BIN_EXE_server"), &["127.0.0.1:0"]);
    let command = server.output().next().unwrap();
    let words: Vec<_> = command.split(' ').collect();
    let ["cargo", "run", "--bin", "client", address, fingerprint, letter] = words[..] else {
        panic!("the server printed {command}");
    };
    let join =
        |letter| Program::start(env!("CARGO_BIN_EXE_client"), &[address, fingerprint, letter]);
    let picture =
        |client: &Program| client.output().take(5).map(|row| row + "\n").collect::<String>();

    assert!(join("?").output().any(|line| line.ends_with("choose a letter from A to Z")));
    let mut winner = join(letter);
    assert_eq!(picture(&winner), blocks("text")[0].1);
    let loser = join("B");
    assert!(picture(&loser).contains('$'));

    winner.child.stdin.take().unwrap().write_all(b"ddd\nddddddsss\ndddddddww\n").unwrap();
    let words_of = |client: &Program| -> Vec<_> {
        client.output().filter(|line| line.contains(' ')).collect()
    };
    let ending = "the server closed the connection: A wins";
    assert_eq!(words_of(&winner).last_chunk().unwrap(), &["Coins in your purse: 3", ending]);
    assert_eq!(words_of(&loser), [ending]);
}
