//! Viewers, keys and the other settings that decide relevancy.

use replicate_runtime::{KeyedLists, NodeId, Viewpoint};

use super::audience::linked;
use crate::objects::Kind;
use crate::run::Storm;
use crate::settings::Cloaks;
use crate::values::{Field, Place};

moves! {
    move_viewer: 10,
    change_viewers: 1,
    set_view_target: 1,
    force_relevant: 1,
    cloak: 3,
    set_key: 2,
    subscribe: 2,
    ask_for_key: 2,
    set_always_relevant: 1,
    set_owner_only: 1,
    use_owner_relevancy: 1,
    hide: 1,
    set_cull_distance: 1,
    attach: 1,
    add_dependent: 1,
    reroute: 1,
}

impl Storm<'_> {
    pub fn place_viewers(&mut self, player: usize, count: usize) {
        let outlook = &mut self.truth.outlooks[player];
        outlook.viewers.resize(count, [0.0; 3]);
        outlook.viewers.iter_mut().for_each(|viewer| viewer.rewrite(&mut self.pen));
        let viewpoint = |&place: &Place| Viewpoint::at(place).facing([1.0, 0.0, 0.0]);
        let viewpoints: Vec<_> = outlook.viewers.iter().map(viewpoint).collect();
        self.sim.server_mut().set_viewers(outlook.id, &viewpoints).unwrap();
    }
}

fn move_viewer(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.player()?;
    storm.place_viewers(player, storm.truth.outlooks[player].viewers.len().max(1));
    Some(())
}

fn change_viewers(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, _), count) = (storm.player()?, storm.choose(&[0, 1, 2, 3]));
    storm.place_viewers(player, count);
    Some(())
}

fn set_view_target(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), (index, id)) = (storm.player()?, storm.root()?);
    storm.server().set_view_target(connection, id).unwrap();
    storm.truth.outlooks[player].view_target = Some(index);
    Some(())
}

fn force_relevant(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), (index, id), on) = (storm.player()?, storm.root()?, storm.flag());
    storm.server().force_relevant(connection, id, on).unwrap();
    storm.truth.outlooks[player].ties[index].forced = on;
    Some(())
}

fn cloak(storm: &mut Storm<'_>) -> Option<()> {
    let has_rule = storm.truth.settings.has_rule;
    let (index, id) = storm.object(|object| has_rule && object.kind.is_ruled())?;
    let ((player, connection), on) = (storm.player()?, storm.rare_flag());
    let cloaks = &mut storm.server().context_mut::<Cloaks>().unwrap().0;
    _ = if on { cloaks.insert((id, connection)) } else { cloaks.remove(&(id, connection)) };
    storm.truth.outlooks[player].ties[index].cloaked = on;
    Some(())
}

fn set_key(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), key) = (storm.root()?, storm.choose(&[0, 0, 1, 2]));
    storm.server().set_interest_key(id, key).unwrap();
    storm.truth.objects[index].site.key = key;
    Some(())
}

fn subscribe(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), key, off) =
        (storm.player()?, storm.choose(&[1, 2]), storm.rare_flag());
    let server = storm.sim.server_mut();
    if off { server.unsubscribe(connection, key) } else { server.subscribe(connection, key) }
        .unwrap();
    storm.truth.outlooks[player].keys = server.subscriptions(connection).collect();
    Some(())
}

fn ask_for_key(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, connection), key, off) =
        (storm.any_player(), storm.choose(&[1, 2, 3]), storm.rare_flag());
    let client = storm.sim.client_mut(connection);
    super::calls::posted(if off { client.release_key(key) } else { client.request_key(key) })
}

fn set_always_relevant(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_always_relevant(id, on).unwrap();
    storm.truth.objects[index].site.always_relevant = on;
    Some(())
}

fn set_owner_only(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.rare_flag());
    storm.server().set_owner_only(id, on).unwrap();
    storm.truth.objects[index].site.owner_only = on;
    Some(())
}

fn use_owner_relevancy(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let on = storm.flag();
    linked(storm.server().set_use_owner_relevancy(id, on))?;
    storm.truth.objects[index].site.uses_owner = on;
    Some(())
}

fn hide(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.rare_flag());
    storm.server().set_colliding(id, false).unwrap();
    storm.server().set_hidden(id, on).unwrap();
    storm.truth.objects[index].site.hidden = on;
    Some(())
}

fn set_cull_distance(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), distance) = (storm.root()?, storm.choose(&[20.0, 70.0, 300.0]));
    storm.server().set_cull_distance(id, distance).unwrap();
    storm.truth.objects[index].site.cull_distance = Some(distance);
    Some(())
}

fn attach(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.root()?;
    let parent = if storm.pen.one_in(3) { None } else { storm.root() };
    match parent {
        Some((_, parent)) => linked(storm.server().attach(id, parent))?,
        None => storm.server().detach(id).unwrap(),
    }
    storm.truth.objects[index].site.attached_to = parent.map(|(parent, _)| parent);
    Some(())
}

fn add_dependent(storm: &mut Storm<'_>) -> Option<()> {
    let ((principal, principal_id), (index, id)) = (storm.root()?, storm.root()?);
    linked(storm.server().add_dependent(principal_id, id))?;
    storm.truth.objects[index].site.principals.push(principal);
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
    storm.truth.objects[index].site.list = list;
    Some(())
}
