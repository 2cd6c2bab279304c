//! Servers and clients in processes of their own.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};

use replicate_runtime::quic::Fingerprint;
use replicate_tests::network::{Player, invited, wait_for};
use tempfile::TempDir;

/// It is killed when dropped.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
}

pub fn peer(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quic-peer"));
    command.args(arguments);
    command
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), sync_channel(1));
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, lines }
    }

    pub fn line(&self, mut others: impl FnMut()) -> String {
        wait_for("the process to play", || {
            others();
            let line = self.lines.try_recv();
            assert_ne!(line, Err(TryRecvError::Disconnected), "the process has failed");
            line.ok()
        })
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Has it leave cleanly.
    pub fn stop(&mut self, mut others: impl FnMut()) {
        self.child.stdin.take();
        let status = wait_for("the process to exit", || {
            others();
            self.child.try_wait().unwrap()
        });
        assert!(status.success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct RemoteHost {
    pub process: Process,
    pub address: SocketAddr,
    pub fingerprint: Fingerprint,
    folder: TempDir,
}

impl RemoteHost {
    pub fn start(limit: usize) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), "127.0.0.1:0", limit)
    }

    /// Starts another on the same port, with the same identity file.
    pub fn restart(mut self) -> Self {
        self.process.kill();
        Self::start_in(self.folder, &self.address.to_string(), 8)
    }

    fn start_in(folder: TempDir, address: &str, limit: usize) -> Self {
        let (identity, limit) = (folder.path().join("server.pem"), limit.to_string());
        let process =
            Process::start(peer(&["server", address, identity.to_str().unwrap(), &limit]));
        let line = process.line(|| {});
        let (address, fingerprint) = line.split_once(' ').unwrap();
        let (address, fingerprint) = (address.parse().unwrap(), fingerprint.parse().unwrap());
        Self { process, address, fingerprint, folder }
    }

    pub fn player(&self) -> Player {
        Player::new(self.address, invited(self.fingerprint))
    }
}
