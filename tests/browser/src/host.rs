//! A server and a native client, which answer one line for each command on standard input.
//!
//! `browser-host bind WASM FOLDER` instead writes the JavaScript that loads a page's wasm.

use std::error::Error;
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use replicate_browser_tests::probe::Probe;
use replicate_browser_tests::{Sample, Say, describe, schema};
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{ConnectionConfig, Identity, Listener, ListenerConfig};

const TOKEN: &str = "secret";
const LONGEST_RUN: Duration = Duration::from_secs(300);

fn main() -> Result<(), Box<dyn Error>> {
    let (arguments, config) = (Vec::from_iter(env::args().skip(1)), ListenerConfig::default());
    serve(match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["bind", wasm, folder] => {
            let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
            bindgen.input_path(wasm).out_name("probe").omit_default_module_path(false);
            return Ok(bindgen.web(true)?.generate(folder)?);
        }
        ["origin", origin] => config.allow_origin(origin),
        ["rotation", seconds] => config.web_rotation(Duration::from_secs(seconds.parse()?)),
        ["identity", chain, key] => config.web_identity(&Identity::from_pem_files(chain, key)?),
        ["limit", count] => config.max_connections(count.parse()?),
        _ => config,
    })
}

fn serve(config: ListenerConfig) -> Result<(), Box<dyn Error>> {
    let identity = Identity::self_signed()?;
    let mut listener = Listener::with_config("127.0.0.1:0", &identity, config)?;
    let grace = ServerConfig::default().grace_period(Duration::from_secs(30));
    let mut server = Server::with_config(schema(), grace)?;
    (0..5).try_for_each(|_| server.spawn(Sample::default()).map(drop))?;
    let address = listener.local_addr().to_string();
    let mut native =
        Probe::open(&address, ConnectionConfig::new(identity.fingerprint()).token(TOKEN));

    let (sender, commands) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });
    let (start, mut log, mut is_moving, mut newest) = (Instant::now(), Vec::new(), true, None);
    while start.elapsed() < LONGEST_RUN {
        thread::sleep(server.until_tick(start.elapsed()));
        while let Some(request) = listener.poll_join() {
            match request.token() == TOKEN.as_bytes() {
                true => newest = Some(listener.accept(&mut server, request)?),
                false => request.reject("wrong token"),
            }
        }
        listener.receive(start.elapsed(), &mut server);
        log.extend(server.drain_events().filter_map(|event| match event {
            ServerEvent::Call { call, .. } => call.get::<Say>().map(|it| it.0.clone()),
            ServerEvent::Away { .. } | ServerEvent::Disconnected { .. } => {
                Some(format!("{event:?}"))
            }
            _ => None,
        }));
        for sample in Vec::from_iter(server.iter::<Sample>().map(|it| it.0).filter(|_| is_moving)) {
            server[sample].advance(sample);
        }
        listener.tick(start.elapsed(), &mut server);
        native.frame(start.elapsed().as_secs_f64());

        let answer = match commands.try_recv().as_deref() {
            Ok("address") => address.clone(),
            Ok("fingerprints") => listener.web_fingerprints().to_string().replace('\n', " "),
            Ok("server") => describe(server.iter(), true),
            Ok("native") => native.describe(false),
            Ok("native status") => native.status(),
            Ok("log") => log.join(", "),
            Ok("received") => newest
                .and_then(|it| listener.stats(it))
                .map_or(0, |it| it.bytes_received)
                .to_string(),
            Ok("stop") => std::mem::take(&mut is_moving).to_string(),
            Ok("kick") => format!("{:?}", newest.map(|it| server.disconnect(it, "kicked"))),
            Ok(unknown) => return Err(format!("there is no command {unknown:?}").into()),
            Err(TryRecvError::Empty) => continue,
            Err(TryRecvError::Disconnected) => break,
        };
        println!("{answer}");
    }
    listener.shutdown(&mut server, "the test is over");
    Ok(())
}
