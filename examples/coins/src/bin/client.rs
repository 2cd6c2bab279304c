use std::io::Read;
use std::time::{Duration, Instant};

use coins::*;
use replicate_runtime::Role;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, ConnectionConfig, Fingerprint};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, fingerprint, letter] = &arguments[..] else {
        return Err("usage: client ADDRESS FINGERPRINT LETTER".into());
    };
    let config = ConnectionConfig::new(fingerprint.parse::<Fingerprint>()?).token(letter);
    let mut connection = Connection::open(address, config)?;

    // Reading the keyboard blocks, and the loop must not.
    let (typed, keys) = std::sync::mpsc::sync_channel(100);
    std::thread::spawn(move || {
        std::io::stdin().lock().bytes().map_while(Result::ok).try_for_each(|key| typed.send(key))
    });

    let (mut client, start, mut shown) = (Client::new(schema()), Instant::now(), String::new());
    loop {
        if let Err(ending) = connection.update(start.elapsed(), &mut client) {
            println!("{ending}");
            return Ok(());
        }
        let is_mine = |&player: &Handle<Player>| client.role(player) == Some(Role::Owner);
        let mine = client.iter::<Player>().map(|(player, _)| player).find(is_mine);
        if let Some(mine) = mine {
            for step in keys.try_iter().filter_map(step_for) {
                client.call(mine, Walk(step))?;
            }
            let picture = draw(&client);
            if picture != shown {
                println!("{picture}");
                shown = picture;
            }
        }
        std::thread::sleep(Duration::from_secs(1) / 60);
    }
}

fn step_for(key: u8) -> Option<[i8; 2]> {
    match key {
        b'w' => Some([0, -1]),
        b'a' => Some([-1, 0]),
        b's' => Some([0, 1]),
        b'd' => Some([1, 0]),
        _ => None,
    }
}

fn draw(client: &Client) -> String {
    let cell = |at| {
        let players = client.iter::<Player>().map(|(_, player)| (player.at, player.letter));
        let coins = client.iter::<Coin>().map(|(_, coin)| (coin.at, '$'));
        players.chain(coins).find(|thing| thing.0 == at).map_or('.', |thing| thing.1)
    };
    (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| cell([x, y])).chain(['\n'])).collect()
}
