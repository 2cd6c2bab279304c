//! Groups, teams and spectators.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::world::Owner;

/// What can be on a [team](Server::set_team). A `ConnectionId`, an `ObjectId` and a `Handle` all
/// convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TeamMember(Owner);

impl From<ConnectionId> for TeamMember {
    fn from(connection: ConnectionId) -> Self {
        Self(Owner::Connection(connection))
    }
}

impl<T: Into<ObjectId>> From<T> for TeamMember {
    fn from(object: T) -> Self {
        Self(Owner::Object(object.into()))
    }
}

impl Server {
    /// Puts a connection or an object on a team, or with `None` takes back the team that it was given.
    ///
    /// A team is a [group](Self::join_group): a connection joins it, and leaves its last team's. An
    /// object that has not been given a team is on its owner's, so a player's objects and their
    /// subobjects change teams with the player.
    ///
    /// An object's `TeamOnly` properties go to its team's group and to its owner. So does the whole of
    /// an object or subobject that is `team_only`.
    pub fn set_team(
        &mut self,
        member: impl Into<TeamMember>,
        team: Option<u64>,
    ) -> Result<(), Error> {
        let TeamMember(member) = member.into();
        match member {
            Owner::Connection(id) => {
                ignore_if_just_ended!(self, id);
                self.connections.get(id)?;
                if let Some(old) = self.world.team_of(member).filter(|&old| Some(old) != team) {
                    self.relevancy.set_group(&self.world, id, old, false);
                }
                if let Some(team) = team {
                    self.relevancy.set_group(&self.world, id, team, true);
                }
            }
            Owner::Object(id) => _ = root_unless_just_ended!(self, id),
            Owner::None => {}
        }
        self.world.set_team(member, team);
        Ok(())
    }

    /// The team of a connection or an object. An object may have it from its owner.
    pub fn team_of(&self, member: impl Into<TeamMember>) -> Option<u64> {
        self.world.team_of(member.into().0)
    }

    /// Overrides `team_only` for one object. While it is on, only
    /// [`force_relevant`](Self::force_relevant) shows the object outside its team.
    pub fn set_team_only(&mut self, object: impl Into<ObjectId>, on: bool) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        self.relevancy.set_team_only(id, on);
        Ok(())
    }

    /// Adds a connection to a group. It can be in any number of groups, and leaves them all when it
    /// closes.
    ///
    /// If the group is a [team](Self::set_team), the connection gets all that the team does, but its
    /// own objects stay on the team that they were on. That suits an ally or a coach.
    pub fn join_group(&mut self, connection: ConnectionId, group: u64) -> Result<(), Error> {
        self.set_group(connection, group, true)
    }

    /// Undoes [`join_group`](Self::join_group). If the group is the connection's team, it is left
    /// without one.
    pub fn leave_group(&mut self, connection: ConnectionId, group: u64) -> Result<(), Error> {
        match self.team_of(connection) == Some(group) {
            true => self.set_team(connection, None),
            false => self.set_group(connection, group, false),
        }
    }

    fn set_group(&mut self, id: ConnectionId, group: u64, is_member: bool) -> Result<(), Error> {
        ignore_if_just_ended!(self, id);
        self.connections.get(id)?;
        self.relevancy.set_group(&self.world, id, group, is_member);
        Ok(())
    }

    /// The connections in a group, in order.
    pub fn group_members(&self, group: u64) -> impl Iterator<Item = ConnectionId> {
        self.relevancy.group_members(group)
    }

    /// The groups that a connection is in, in order.
    pub fn groups_of(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.relevancy.groups_of(connection)
    }

    /// Has a connection get all that another sees, as well as what it sees itself: the same objects
    /// and multicasts, with the owner-only and team-only properties.
    ///
    /// It gets none of the player's rights, and none of the calls and messages that are addressed to
    /// the player or its groups. It stops with `None` or its own id, or when the player's connection
    /// closes.
    pub fn spectate(
        &mut self,
        spectator: ConnectionId,
        player: Option<ConnectionId>,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, spectator);
        self.connections.get(spectator)?;
        let player = player.filter(|&player| player != spectator && !self.has_just_ended(player));
        player.map(|player| self.connections.get(player)).transpose()?;
        self.relevancy.spectate(spectator.index(), player);
        Ok(())
    }

    /// The player that a connection [spectates](Self::spectate).
    pub fn spectated_by(&self, spectator: ConnectionId) -> Option<ConnectionId> {
        self.connections.get(spectator).ok()?;
        self.relevancy.watched_by(spectator.index())
    }
}
