//! Writes each target's first inputs to `corpus/`.

use std::path::Path;
use std::{fs, io};

use replicate_fuzz::{client, handshake, server};

fn main() -> io::Result<()> {
    let targets = [
        ("server", server::seeds()),
        ("client", client::seeds()),
        ("handshake", handshake::seeds()),
    ];
    for (target, seeds) in targets {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        fs::create_dir_all(&folder)?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{number}")), seed.to_bytes())?;
        }
        println!("{target}: {} seeds", seeds.len());
    }
    Ok(())
}
