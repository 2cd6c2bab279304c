use std::time::{Duration, Instant};

use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, Identity, Listener};
use replicate_tests::network::{invited, wait_for};

use crate::relay::{Faults, Relay};

#[derive(Input, Default)]
struct Pad(#[rep(pulse)] bool);

#[derive(Replicated, Clone, Default)]
#[rep(input = Pad, predict)]
struct Jumper(u32);

fn simulate(step: &mut Step) -> Result<(), Error> {
    for jumper in step.simulated::<Jumper>() {
        step[jumper].0 += u32::from(step.input(jumper).0);
    }
    Ok(())
}

#[test]
fn presses_are_predicted_and_count_once_over_a_lossy_link() {
    const PRESSES: u32 = 20;
    let schema = Schema::builder().tick_rate(30).register::<Jumper>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let identity = Identity::self_signed().unwrap();
    let mut listener = Listener::bind("127.0.0.1:0", &identity).unwrap();
    let faults = Faults { loss: 0.05, delay_ms: 20, ..Faults::default() };
    let relay = Relay::start(listener.local_addr(), faults);
    let config = invited(identity.fingerprint()).timeout(Duration::from_secs(30));
    let mut connection = Connection::open(relay.address, config).unwrap();
    let request = wait_for("the request", || listener.poll_join());
    let id = listener.accept(&mut server, request).unwrap();
    let jumper = server.spawn(Jumper(0)).unwrap();
    server.set_owner(jumper, Some(id)).unwrap();

    let (start, mut frames, mut presses, mut has_led) = (Instant::now(), 0, 0, false);
    wait_for("the last press", || {
        let now = start.elapsed();
        listener.receive(now, &mut server);
        while server.until_tick(now).is_zero() {
            server.step(simulate).unwrap();
            listener.tick(now, &mut server);
        }
        connection.update(now, &mut client).unwrap();
        frames += 1;
        if client.predicted(jumper).is_some() {
            let is_pressed = presses < PRESSES && frames % 2 == 0;
            presses += u32::from(is_pressed);
            client.set_input(jumper, Pad(is_pressed)).unwrap();
        }
        client.predict(now, simulate).unwrap();
        let predicted = client.predicted(jumper)?.0;
        has_led |= predicted > server[jumper].0;
        assert!(server[jumper].0 <= presses);
        (client.get(jumper)?.0 == PRESSES && predicted == PRESSES).then_some(())
    });
    assert!(has_led);
}
