//! The clients' writes, and the ways in which an object changes hands.

use replicate_runtime::prelude::*;
use replicate_runtime::{CopyMode, Error, Transfer};

use super::audience::linked;
use super::calls::posted;
use crate::calls::Mileage;
use crate::objects::{Cart, Kind, Subject, Wheel};
use crate::run::Storm;

moves! {
    write_as_client: 25,
    write_nan_as_client: 2,
    report_mileage: 2,
    teleport_as_client: 1,
    claim: 6,
    give_cart: 2,
    hitch_cart: 1,
    release_or_hand_over: 2,
    set_transfer: 2,
    set_master: 1,
    hold_back_writes: 1,
    spawn_as_client: 1,
    despawn_as_client: 1,
}

impl Storm<'_> {
    /// A player, and a cart of which it has a copy and that it `writes` or not.
    fn held_cart(&mut self, writes: bool) -> Option<(ConnectionId, usize, Handle<Cart>)> {
        let (player, connection) = self.any_player();
        let (client, objects) = (self.sim.client(connection), &self.truth.objects);
        let fits = |&index: &usize| {
            objects[index].kind == Kind::Cart && client.has_authority(objects[index].id) == writes
        };
        let carts: Vec<_> = self.players[player].watcher.held().filter(fits).collect();
        let index = self.pen.random.choice(carts)?;
        self.trace(format_args!("  Cart {}", objects[index].id));
        Some((connection, index, objects[index].id.into()))
    }

    /// Has the clients send the writes that they have held back.
    pub fn resume_writers(&mut self) {
        for player in &self.players {
            let client = self.sim.client_mut(player.id);
            for id in player.watcher.held().map(|index| self.truth.objects[index].id) {
                if client.has_authority(id) && client.parent_of(id).is_none() {
                    client.resume(id).and(client.set_copy_mode(id, CopyMode::Auto)).unwrap();
                }
            }
        }
    }
}

fn write_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, index, cart) = (0..3).find_map(|_| storm.held_cart(true))?;
    let (client, pen) = (storm.sim.client_mut(connection), &mut storm.pen);
    let copy = client.get_mut(cart).unwrap();
    copy.odometer.0 += 1;
    copy.rewrite(pen.random.usize(..5), pen);
    if let Some(wheel) =
        client.component::<Wheel>(cart).filter(|&wheel| client.has_authority(wheel))
    {
        client.get_mut(wheel).unwrap().rewrite(0, pen);
    }
    let object = &mut storm.truth.objects[index];
    object.edits = object.edits.map(|edits| edits + 1);
    Some(())
}

/// The server keeps the last finite value, as `Kind::on_server` checks.
fn write_nan_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    let bad = storm.choose(&[f32::NAN, f32::INFINITY]);
    let client = storm.sim.client_mut(connection);
    client.get_mut(cart).unwrap().heading = bad;
    let refusal = client.spawn(Cart::heading(bad));
    check!("finite values", matches!(refusal, Err(Error::ValueNotFinite { .. })), "{refusal:?}");
    Some(())
}

fn report_mileage(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    let client = storm.sim.client_mut(connection);
    client.resume(cart).and(client.request_copy(cart)).unwrap();
    posted(client.send_message(Mileage(cart, client[cart].odometer.0)))
}

fn teleport_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    storm.sim.client_mut(connection).teleport(cart).unwrap();
    Some(())
}

fn claim(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(false)?;
    posted(storm.sim.client_mut(connection).request_authority(cart))
}

fn give_cart(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.object(|object| object.kind == Kind::Cart)?;
    let owner = if storm.pen.one_in(4) { None } else { Some(storm.player()?.1) };
    let outcome = storm.server().set_owner(id, owner);
    (outcome != Err(Error::FollowsMaster(id))).then(|| outcome.unwrap())
}

fn hitch_cart(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), (_, owner)) = (storm.object(|object| object.kind == Kind::Cart)?, storm.root()?);
    let outcome = storm.server().set_owning_object(id, owner);
    if outcome == Err(Error::FollowsMaster(id)) { None } else { linked(outcome) }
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

fn set_master(storm: &mut Storm<'_>) -> Option<()> {
    let (player, connection) = storm.player()?;
    storm.truth.outlooks[player].joined.then(|| storm.server().set_master(connection).unwrap())?;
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
    cart.rewrite(0, &mut storm.pen);
    cart.rewrite(3, &mut storm.pen);
    posted(storm.sim.client_mut(connection).spawn(cart).map(drop))
}

fn despawn_as_client(storm: &mut Storm<'_>) -> Option<()> {
    let (connection, _, cart) = storm.held_cart(true)?;
    unless_refused(storm.sim.client_mut(connection).despawn(cart))
}
