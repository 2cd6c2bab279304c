//! Each connection's viewers and view target.

use smallvec::SmallVec;

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::interest::Viewpoint;

impl Server {
    /// Gives a connection one viewer, at this position. A connection without a viewer is near no
    /// object, so it gets an object that has a position only through a rule other than distance.
    ///
    /// # Errors
    ///
    /// [`Error::NotFinite`] for a NaN or an infinity.
    pub fn set_viewer(
        &mut self,
        connection: ConnectionId,
        position: [f32; 3],
    ) -> Result<(), Error> {
        self.set_viewers(connection, &[Viewpoint::at(position)])
    }

    /// Replaces a connection's viewers, as for a split screen. There can be none, and at most 64. One
    /// that is [`following`](Viewpoint::following) an object needs no further call as that moves.
    ///
    /// # Errors
    ///
    /// [`Error::NotFinite`] for a NaN or an infinity, and [`Error::NoPosition`] if an object to follow
    /// is nowhere.
    pub fn set_viewers(
        &mut self,
        connection: ConnectionId,
        viewers: &[Viewpoint],
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection)?;
        let most = Viewpoint::MAX_PER_CONNECTION as f64;
        Error::check_range("the number of viewers", viewers.len() as f64, 0.0, most)?;
        let mut viewers = SmallVec::<[Viewpoint; 2]>::from_slice(viewers);
        for viewer in &mut viewers {
            if let Some(id) = viewer.followed() {
                ignore_if_just_ended!(self, id);
                let position = self.relevancy.objects.whereabouts(&self.world, self.root(id)?);
                *viewer = viewer.moved(position.ok_or(Error::NoPosition(id))?);
            }
            if !viewer.is_finite() {
                return Err(Error::NotFinite);
            }
        }
        self.relevancy.set_viewpoints(connection.index(), &viewers);
        Ok(())
    }

    /// A connection's viewers.
    pub fn viewers(&self, connection: ConnectionId) -> Option<&[Viewpoint]> {
        self.connections.get(connection).ok()?;
        Some(self.relevancy.viewpoints(connection.index()))
    }

    /// Sets the object that a connection's camera follows. The target is relevant at any distance,
    /// and has the highest weight under a budget. The viewers do not move with it, unless they are
    /// [`following`](Viewpoint::following) it.
    pub fn set_view_target(
        &mut self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id, connection);
        self.only_root(id).and(self.connections.get(connection))?;
        self.relevancy.set_view_target(connection.index(), Some(id));
        Ok(())
    }

    /// Leaves a connection without a view target, as despawning the target does.
    pub fn clear_view_target(&mut self, connection: ConnectionId) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection)?;
        self.relevancy.set_view_target(connection.index(), None);
        Ok(())
    }
}
