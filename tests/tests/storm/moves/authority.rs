//! The clients' writes, and the ways in which an object changes hands.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{CopyMode, Error, Transfer};

use super::calls::queued;
use crate::game::calls::OdometerReport;
use crate::game::objects::{Cart, GameObject, Kind, Wheel};
use crate::game::values::Field;
use crate::run::Storm;

moves! {
    write_as_client: 25,
    write_nan_as_client: 2,
    report_odometer: 2,
    teleport_as_client: 1,
    claim: 6,
    give_cart: 2,
    give_cart_to_object: 1,
    release_or_hand_over: 2,
    set_transfer: 2,
    set_master: 1,
    set_handover_times: 1,
    hold_back_writes: 1,
    spawn_as_client: 1,
    despawn_as_client: 1,
}

impl Storm<'_> {
    /// A player, and a cart of which it has a copy and that it `writes` or not.
    fn held_cart(&mut self, writes: bool) -> Option<(ConnectionId, usize, Handle<Cart>)> {
        let (player, connection) = self.any_player();
        let (client, objects) = (self.sim.client(connection), &self.model.objects);
        let fits = |&index: &usize| {
            objects[index].kind == Kind::Cart && client.has_authority(objects[index].id) == writes
        };
        let carts: Vec<_> = self.players[player].observer.held().filter(fits).collect();
        let index = self.random.rng.choice(carts)?;
        self.trace(format_args!("  Cart {}", objects[index].id));
        Some((connection, index, objects[index].id.into()))
    }

    /// Has the clients send the writes that they have held back.
    pub fn resume_writers(&mut self) {
        for player in &self.players {
            let client = self.sim.client_mut(player.id);
            for id in player.observer.held().map(|index| self.model.objects[index].id) {
                if client.has_authority(id) && client.parent_of(id).is_none() {
                    client.resume(id).and(client.set_copy_mode(id, CopyMode::Auto)).unwrap();
                }
            }
        }
    }
}

fn write_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, index, cart) = (0..3).find_map(|_| storm.held_cart(true))?;
    let (client, random) = (storm.sim.client_mut(connection), &mut storm.random);
    let copy = client.get_mut(cart).unwrap();
    let object = &mut storm.model.objects[index];
    object.check_no_write_is_lost(&copy.state());
    copy.odometer.0 += 1;
    copy.field(random.rng.usize(..5)).rewrite(random);
    object.edits = object.edits.map(|edits| edits + 1);
    object.load = object.load.map(|_| copy.load.digest());
    if let Some(wheel) =
        client.component::<Wheel>(cart).filter(|&wheel| client.has_authority(wheel))
    {
        client.get_mut(wheel).unwrap().spin.rewrite(random);
    }
    Some(())
}

/// The server keeps the last finite value, as `Kind::on_server` checks.
fn write_nan_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    let bad = storm.choose(&[f32::NAN, f32::INFINITY]);
    let client = storm.sim.client_mut(connection);
    client.get_mut(cart).unwrap().heading = bad;
    let refusal = client.spawn(Cart::heading(bad));
    assert!(matches!(refusal, Err(Error::ValueNotFinite { .. })), "finite values: {refusal:?}");
    Some(())
}

fn report_odometer(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    let client = storm.sim.client_mut(connection);
    client.resume(cart).and(client.request_copy(cart)).unwrap();
    queued(client.send_message(OdometerReport(cart, client[cart].odometer.0)))
}

fn teleport_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    storm.sim.client_mut(connection).teleport(cart).unwrap();
    Some(())
}

fn claim(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(false)?;
    queued(storm.sim.client_mut(connection).request_authority(cart))
}

fn give_cart(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.object(|object| object.kind == Kind::Cart)?;
    let owner = if storm.random.one_in(4) { None } else { Some(storm.player()?.1) };
    let outcome = storm.server().set_owner(id, owner);
    (outcome != Err(Error::FollowsMaster(id))).then(|| outcome.unwrap())
}

fn give_cart_to_object(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), (_, owner)) = (storm.object(|object| object.kind == Kind::Cart)?, storm.root()?);
    let outcome = storm.server().set_owning_object(id, owner);
    let is_refused = matches!(outcome, Err(Error::FollowsMaster(_) | Error::OwnershipCycle(_)));
    (!is_refused).then(|| outcome.unwrap())
}

fn unless_refused(outcome: Result<(), Error>) -> Option<()> {
    (!matches!(outcome, Err(Error::Refused(_)))).then(|| outcome.unwrap())
}

fn release_or_hand_over(storm: &mut Storm<'_>) -> Option<()> {
    let ((connection, _, cart), (_, to)) = (storm.held_cart(true)?, storm.any_player());
    let client = storm.sim.client_mut(connection);
    unless_refused(if to == connection {
        client.release_authority(cart)
    } else {
        client.hand_over(cart, to)
    })
}

fn set_transfer(storm: &mut Storm<'_>) -> Option<()> {
    use Transfer::{Master, Player, Request, Server, Take};
    let (_, id) = storm.object(|object| object.kind == Kind::Cart)?;
    let transfer = storm.choose(&[Request, Request, Take, Take, Player, Master, Server]);
    storm.server().set_transfer(id, transfer).unwrap();
    Some(())
}

fn set_handover_times(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.object(|object| object.kind == Kind::Cart)?;
    let cooldown = Duration::from_millis(storm.choose(&[0, 0, 200, 400]));
    let timeout = Duration::from_millis(storm.choose(&[30, 300, 900, 600_000, 600_000]));
    storm.server().set_take_cooldown(id, cooldown).unwrap();
    storm.server().set_handover_timeout(timeout).unwrap();
    Some(())
}

fn set_master(storm: &mut Storm<'_>) -> Option<()> {
    let (player, connection) = storm.player()?;
    storm.model.peers[player].joined.then(|| storm.server().set_master(connection).unwrap())?;
    storm.check_server_between_ticks();
    Some(())
}

fn hold_back_writes(storm: &mut Storm<'_>) -> Option<()> {
    let ((connection, _, cart), way) = (storm.held_cart(true)?, storm.choose(&[0, 1, 2, 3, 4]));
    let client = storm.sim.client_mut(connection);
    match way {
        0 => client.pause(cart),
        1 => client.set_copy_mode(cart, CopyMode::Manual),
        2 => client.set_update_hz(cart, Some(3.0)),
        3 => client.set_write_bandwidth(400),
        _ => client.resume(cart).and(client.request_copy(cart)),
    }
    .unwrap();
    Some(())
}

fn spawn_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, connection), mut cart) = (storm.any_player(), Cart::default());
    cart.place.rewrite(&mut storm.random);
    cart.load.rewrite(&mut storm.random);
    queued(storm.sim.client_mut(connection).spawn(cart).map(drop))
}

fn despawn_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    unless_refused(storm.sim.client_mut(connection).despawn(cart))
}
