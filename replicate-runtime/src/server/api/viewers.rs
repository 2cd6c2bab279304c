//! From where each connection looks, and at what.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::interest::Viewpoint;

impl Server {
    /// Gives a connection one viewer, at this place. Until it has one, it gets no object that has
    /// a position, unless an earlier rule says so.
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

    /// Replaces a connection's viewers, as for a split screen. There can be none, and at most 64.
    ///
    /// # Errors
    ///
    /// [`Error::NotFinite`] for a NaN or an infinity.
    pub fn set_viewers(
        &mut self,
        connection: ConnectionId,
        viewers: &[Viewpoint],
    ) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        let most = Viewpoint::MAX_PER_CONNECTION as f64;
        Error::check_range("the number of viewers", viewers.len() as f64, 0.0, most)?;
        if !viewers.iter().all(Viewpoint::is_finite) {
            return Err(Error::NotFinite);
        }
        self.relevancy.set_viewpoints(connection.index(), viewers);
        Ok(())
    }

    /// A connection's viewers.
    pub fn viewers(&self, connection: ConnectionId) -> Option<&[Viewpoint]> {
        self.connections.get(connection).ok()?;
        Some(&self.relevancy.outlooks[connection.index()].viewpoints)
    }

    /// Sets the object that a connection's camera follows. It is relevant wherever it is, and
    /// counts most under a budget. It does not move the viewers.
    pub fn set_view_target(
        &mut self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let id = object.into();
        if self.has_just_ended(id) || self.has_just_closed(connection) {
            return Ok(());
        }
        self.site(id)?;
        self.clear_view_target(connection)?;
        self.relevancy.pin(connection.index(), id).view_target = Some(id);
        Ok(())
    }

    /// Leaves a connection without a view target, as despawning the target does.
    pub fn clear_view_target(&mut self, connection: ConnectionId) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        self.connections.get(connection)?;
        if let Some(old) = self.relevancy.outlooks[connection.index()].view_target.take() {
            self.relevancy.reconsider(connection.index(), old);
        }
        Ok(())
    }
}
