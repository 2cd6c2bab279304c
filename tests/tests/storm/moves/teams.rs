//! Groups, teams and spectators.

use replicate_runtime::{KeyedLists, Viewer};

use crate::game::objects::{Particle, Pawn};
use crate::run::Storm;

moves! {
    join_or_leave_group: 2,
    change_team: 4,
    give_object_a_team: 3,
    set_team_only: 2,
    spectate: 3,
    favour_teammates: 1,
}

const GROUPS: [u64; 2] = [1, 2];

impl Storm<'_> {
    /// Checks a player's groups, and has it join the keyed lists of the same numbers.
    fn note_groups(&mut self, player: usize) {
        let (server, peer) = (self.sim.server_mut(), &self.model.peers[player]);
        let is_right = server.groups_of(peer.id).eq(peer.groups.iter().copied())
            && server.team_of(peer.id) == peer.team;
        assert!(is_right, "teams: {} is not on {:?}, in {:?}", peer.id, peer.team, peer.groups);
        let lists = server.node_mut::<KeyedLists>(self.lists).unwrap();
        for group in GROUPS {
            match peer.groups.contains(&group) {
                true => lists.join(group, peer.id),
                false => _ = lists.leave(group, peer.id),
            }
        }
        self.model.renew_final_views();
    }

    pub(super) fn change_team(&mut self, player: usize) {
        let team = self.choose(&[None, Some(1), Some(1), Some(2)]);
        let peer = &mut self.model.peers[player];
        self.sim.server_mut().set_team(peer.id, team).unwrap();
        let old = std::mem::replace(&mut peer.team, team);
        peer.groups.retain(|&group| Some(group) != old);
        peer.groups.extend(team);
        self.note_groups(player);
    }
}

fn join_or_leave_group(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), group) = (storm.player()?, storm.choose(&GROUPS));
    let (server, peer) = (storm.sim.server_mut(), &mut storm.model.peers[player]);
    if peer.groups.insert(group) {
        server.join_group(connection, group).unwrap();
    } else {
        peer.groups.remove(&group);
        peer.team.take_if(|team| *team == group);
        server.leave_group(connection, group).unwrap();
    }
    storm.note_groups(player);
    Some(())
}

fn change_team(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.player()?;
    storm.change_team(player);
    Some(())
}

fn give_object_a_team(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), team) = (storm.root()?, storm.choose(&[None, Some(1), Some(2)]));
    storm.server().set_team(id, team).unwrap();
    storm.model.objects[index].interest.team = team;
    Some(())
}

fn set_team_only(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_team_only(id, on).unwrap();
    storm.model.objects[index].interest.team_only = on;
    Some(())
}

fn spectate(storm: &mut Storm<'_>) -> Option<()> {
    let (player, spectator) = storm.player()?;
    let watched = if storm.random.one_in(5) { None } else { Some(storm.player()?.1) };
    storm.server().spectate(spectator, watched).unwrap();
    storm.model.peers[player].watched = watched.filter(|&watched| watched != spectator);
    storm.model.renew_final_views();
    Some(())
}

/// The model knows nothing of priorities: none may change what arrives in the end.
fn favour_teammates(storm: &mut Storm<'_>) -> Option<()> {
    let factor = storm.choose(&[0.0, 0.1, 20.0]);
    let rule = move |id, to: &Viewer<'_>| if to.is_teammate(id) { factor } else { 1.0 };
    let server = storm.server();
    server.set_priority_rule::<Pawn>(move |pawn, _, to| rule(pawn.id(), to)).unwrap();
    server.set_priority_rule::<Particle>(move |particle, _, to| rule(particle.id(), to)).unwrap();
    Some(())
}
