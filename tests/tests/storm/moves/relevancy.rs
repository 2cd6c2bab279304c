//! Viewers, keys and the other settings that decide relevancy.

use replicate_runtime::{Error, KeyedLists, NodeId, Viewpoint};

use crate::game::objects::{Chest, Gear, Kind, Pawn};
use crate::game::values::{Field, Place};
use crate::model::relevancy::Owner;
use crate::run::Storm;
use crate::settings::{Denials, set_rule};

moves! {
    move_viewer: 10,
    change_viewers: 1,
    follow_object: 2,
    set_view_target: 1,
    force_relevant: 1,
    deny: 3,
    switch_rule: 1,
    set_position: 2,
    set_key: 2,
    subscribe: 2,
    ask_for_key: 2,
    set_always_relevant: 1,
    set_owner_only: 1,
    use_owner_relevancy: 1,
    hide: 1,
    set_cull_distance: 1,
    attach: 1,
    add_dependent: 2,
    remove_dependent: 1,
    reroute: 1,
}

impl Storm<'_> {
    pub fn place_viewers(&mut self, player: usize, count: usize) {
        let peer = &mut self.model.peers[player];
        peer.followed = None;
        peer.viewers.resize(count, [0.0; 3]);
        peer.viewers.iter_mut().for_each(|viewer| viewer.rewrite(&mut self.random));
        self.send_viewers(player);
    }

    /// Moves the viewers steadily back and forth.
    pub fn drift_viewers(&mut self) {
        let speed =
            self.model.settings.viewer_speed * [1.0, -1.0][self.model.tick as usize / 25 % 2];
        for player in 0..self.players.len() {
            if speed != 0.0 && !self.model.peers[player].closed {
                self.model.peers[player].viewers.iter_mut().for_each(|at| at[player % 2] += speed);
                self.send_viewers(player);
            }
        }
    }

    fn send_viewers(&mut self, player: usize) {
        self.model.peers[player].followed = self.model.follow(player);
        let peer = &self.model.peers[player];
        let viewpoint = |&place: &Place| Viewpoint::at(place).facing([1.0, 0.0, 0.0]);
        let mut viewpoints: Vec<_> = peer.viewers.iter().map(viewpoint).collect();
        if let Some(index) = peer.followed {
            viewpoints[0] = Viewpoint::following(self.model.objects[index].id);
        }
        self.sim.server_mut().set_viewers(peer.id, &viewpoints).unwrap();
    }

    pub(super) fn set_rule(&mut self, on: bool) {
        set_rule::<Pawn>(self.server(), on);
        set_rule::<Chest>(self.server(), on);
        set_rule::<Gear>(self.server(), on);
        self.model.has_rule = on;
    }

    /// The error for a link that has `index` take its relevancy from `leader`, if any.
    fn cycle(&self, index: usize, leader: usize) -> Option<Error> {
        self.model
            .depends_on(leader, index)
            .then_some(Error::RelevancyCycle(self.model.objects[index].id))
    }
}

fn move_viewer(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.player()?;
    storm.place_viewers(player, storm.model.peers[player].viewers.len().max(1));
    Some(())
}

fn change_viewers(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, _), count) = (storm.player()?, storm.choose(&[0, 1, 2, 3]));
    storm.place_viewers(player, count);
    Some(())
}

fn follow_object(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, _), (index, _)) = (storm.player()?, storm.object(|_| true)?);
    let peer = &mut storm.model.peers[player];
    peer.followed = Some(peer.viewers.first().map(|_| index)?);
    storm.send_viewers(player);
    Some(())
}

fn set_view_target(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), (index, id)) = (storm.player()?, storm.root()?);
    let (clears, server) = (storm.rare_flag(), storm.sim.server_mut());
    if clears {
        server.clear_view_target(connection)
    } else {
        server.set_view_target(connection, id)
    }
    .unwrap();
    storm.model.peers[player].view_target = (!clears).then_some(index);
    Some(())
}

fn force_relevant(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), (index, id), on) = (storm.player()?, storm.root()?, storm.flag());
    storm.server().force_relevant(connection, id, on).unwrap();
    storm.model.peers[player].pairs[index].forced = on;
    Some(())
}

fn deny(storm: &mut Storm<'_>) -> Option<()> {
    let has_rule = storm.model.has_rule;
    let (index, id) = storm.object(|object| has_rule && object.kind.has_rule())?;
    let ((player, connection), on) = (storm.player()?, storm.rare_flag());
    let denials = &mut storm.server().context_mut::<Denials>().unwrap().0;
    _ = if on { denials.insert((id, connection)) } else { denials.remove(&(id, connection)) };
    storm.model.peers[player].pairs[index].denied = on;
    Some(())
}

fn switch_rule(storm: &mut Storm<'_>) -> Option<()> {
    let on = storm.flag();
    storm.set_rule(on);
    Some(())
}

fn set_position(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.parent.is_none() && !object.kind.has_place())?;
    let place =
        (!storm.rare_flag()).then(|| storm.random.new_value::<Place>().map(|axis| axis * 2.0));
    match place {
        Some(place) => storm.server().set_position(id, place).unwrap(),
        None => storm.server().clear_position(id).unwrap(),
    }
    storm.model.objects[index].interest.position = place;
    Some(())
}

fn set_key(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), key) = (storm.root()?, storm.choose(&[0, 0, 1, 2]));
    storm.server().set_interest_key(id, key).unwrap();
    storm.model.objects[index].interest.key = key;
    Some(())
}

fn subscribe(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), key, off) =
        (storm.player()?, storm.choose(&[1, 2]), storm.rare_flag());
    let server = storm.sim.server_mut();
    if off { server.unsubscribe(connection, key) } else { server.subscribe(connection, key) }
        .unwrap();
    storm.model.peers[player].keys = server.subscriptions(connection).collect();
    Some(())
}

fn ask_for_key(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, connection), key, off) =
        (storm.any_player(), storm.choose(&[1, 2, 3]), storm.rare_flag());
    let client = storm.sim.client_mut(connection);
    super::calls::queued(if off { client.release_key(key) } else { client.request_key(key) })
}

fn set_always_relevant(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_always_relevant(id, on).unwrap();
    storm.model.objects[index].interest.always_relevant = on;
    Some(())
}

fn set_owner_only(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.rare_flag());
    storm.server().set_owner_only(id, on).unwrap();
    storm.model.objects[index].interest.owner_only = on;
    Some(())
}

fn use_owner_relevancy(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let on = storm.flag();
    let cycle = match storm.model.objects[index].interest.owner {
        Owner::Object(owner) if on => storm.cycle(index, owner),
        _ => None,
    };
    let outcome = storm.server().set_use_owner_relevancy(id, on);
    storm.linked(outcome, cycle)?;
    storm.model.objects[index].interest.uses_owner = on;
    Some(())
}

fn hide(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), hidden, colliding) = (storm.root()?, storm.flag(), storm.rare_flag());
    storm.server().set_colliding(id, colliding).unwrap();
    storm.server().set_hidden(id, hidden).unwrap();
    let interest = &mut storm.model.objects[index].interest;
    (interest.hidden, interest.intangible) = (hidden, !colliding);
    Some(())
}

fn set_cull_distance(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), distance) =
        (storm.root()?, storm.choose(&[0.0, 20.0, 20.0, 70.0, 300.0, f32::INFINITY]));
    storm.server().set_cull_distance(id, distance).unwrap();
    storm.model.objects[index].interest.cull_distance = Some(distance);
    Some(())
}

fn attach(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.root()?;
    let parent = if storm.random.one_in(3) { None } else { storm.root() };
    match parent {
        Some((parent, parent_id)) => {
            let outcome = storm.server().attach(id, parent_id);
            storm.linked(outcome, storm.cycle(index, parent))?;
        }
        None => storm.server().detach(id).unwrap(),
    }
    storm.model.objects[index].interest.attached_to = parent.map(|(parent, _)| parent);
    Some(())
}

fn add_dependent(storm: &mut Storm<'_>) -> Option<()> {
    let ((principal, principal_id), (index, id)) = (storm.root()?, storm.root()?);
    let outcome = storm.server().add_dependent(principal_id, id);
    storm.linked(outcome, storm.cycle(index, principal))?;
    storm.model.objects[index].interest.principals.push(principal);
    Some(())
}

fn remove_dependent(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| !object.interest.principals.is_empty())?;
    let principals = &mut storm.model.objects[index].interest.principals;
    let principal = principals[0];
    principals.retain(|&each| each != principal);
    storm.sim.server_mut().remove_dependent(storm.model.objects[principal].id, id).unwrap();
    Some(())
}

fn reroute(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), list) = (storm.root()?, storm.choose(&[None, Some(1), Some(2)]));
    let server = storm.sim.server_mut();
    server.set_route(id, NodeId::SPATIAL).unwrap();
    if let Some(list) = list {
        server.set_route(id, storm.lists).unwrap();
        server.node_mut::<KeyedLists>(storm.lists).unwrap().insert(list, id).unwrap();
    }
    storm.model.objects[index].interest.list = list;
    Some(())
}
