{
use std::collections::HashMap;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

#[derive(Replicated, Default)]
#[rep(singleton)]
struct Match {
    kills: HashMap<String, u32>,
    time_left: std::time::Duration,
}

#[derive(Replicated, Clone, Default)]
struct Soldier {
    #[rep(position)]
    position: [f32; 2],
    #[rep(cond = "TeamOnly")]
    health: u8,
    #[rep(cond = "OwnerOnly")]
    ammo: u8,
}

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Chat(String);

#[derive(Rpc)]
#[rpc(on = Soldier, to = "Server", response = bool, handler = "reload")]
struct Reload;

impl Soldier {
    fn reload(&mut self, _call: Reload) -> bool {
        std::mem::replace(&mut self.ammo, 30) < 30
    }
}

let schema = Schema::builder().register::<Match>().register::<Soldier>();
let schema = schema.register_rpc::<Chat>().register_rpc::<Reload>().build()?;
let config = ServerConfig::default().grace_period(std::time::Duration::from_secs(60));
let mut sim = Simulation::with_server(Server::with_config(schema, config)?, 1);
let link = Link::default().latency_ms(50).loss(0.1);
let [alice, bob, eve] = [(); 3].map(|()| sim.connect(link));

let state = sim.server_mut().spawn(Match::default())?;
let hero = sim.server_mut().spawn(Soldier { health: 80, ..Soldier::default() })?;
sim.server_mut().set_owner(hero, Some(alice))?;

*sim.server_mut()[state].kills.entry("Alice".into()).or_default() += 1;
sim.settle()?;
assert_eq!(sim.client(bob).singleton::<Match>().unwrap().1.kills["Alice"], 1);

for viewer in [alice, bob, eve] {
    sim.server_mut().set_viewers(viewer, &[replicate_runtime::Viewpoint::following(hero)])?;
}
sim.server_mut()[hero].position = [5000.0, 0.0];
sim.settle()?;
assert!(sim.client(eve).contains(hero));

for (player, team) in [(alice, 1), (bob, 1), (eve, 2)] {
    sim.server_mut().set_team(player, Some(team))?;
}
sim.server_mut().send_message(Recipients::Group(1), Chat("go left".into()))?;
sim.settle()?;
assert_eq!([bob, eve].map(|id| sim.client(id)[hero].health), [80, 0]);
let mut hears = |id| sim.client_mut(id).drain_events().any(|it| matches!(it, ClientEvent::Call { .. }));
assert!(hears(bob) && !hears(eve));

sim.client_mut(alice).request(hero, Reload)?;
sim.settle()?;
let answer = sim.client_mut(alice).drain_events().find_map(|event| match event {
    ClientEvent::Response { response, .. } => Some(response.get::<Reload>()?.1.copied()),
    _ => None,
});
assert_eq!(answer, Some(Ok(true)));

sim.server_mut().spectate(bob, Some(alice))?;
sim.settle()?;
assert_eq!(sim.client(bob)[hero].ammo, 30);

assert_eq!(sim.reconnect(alice, link), alice);
sim.settle()?;
assert_eq!(sim.client(alice)[hero].ammo, 30);

let level = replicate_runtime::Level::new();
sim.server_mut().change_map("docks", &level)?;
let is_ready = |server: &Server, id| server.sync_progress(id).is_some_and(|it| it.is_complete());
while !sim.server().connections().all(|id| is_ready(sim.server(), id)) {
    sim.play(|_| Ok(()), |_, client, _| {
        while let Some(event) = client.poll_event() {
            if let ClientEvent::LoadLevel { level: id, .. } = event {
                client.load_level(id, &level)?;
            }
        }
        Ok::<(), replicate_runtime::Error>(())
    })?;
}
sim.server_mut().send_message(Recipients::All, Chat("go!".into()))?;

sim.server_mut().tear_off(hero)?;
sim.settle()?;
let body = sim.client_mut(eve).drain_events().find_map(|event| match event {
    ClientEvent::Despawned { value, .. } => value.take::<Soldier>().ok(),
    _ => None,
});
assert_eq!(body.unwrap().position, [5000.0, 0.0]);
}
