//! Telling clients that an object has jumped.

use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::server::Server;

impl Server {
    /// Says that this tick's changes to an object and its subobjects are a jump, so that clients
    /// snap to them and do not [smooth](crate::smooth) the way there. It also
    /// [forces an update](Self::force_update), and asks for a copy in the manual mode. In a
    /// [pause](Self::pause), the values that follow it are the jump.
    pub fn teleport(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let object = object.into();
        if self.has_just_ended(object) {
            return Ok(());
        }
        let (root, tick) = (self.only_root(object)?, self.world.tick() + 1);
        for id in self.world.with_descendants(root) {
            if self.world.is_smoothed(id) {
                self.world.edit_access(id)?.teleport(tick);
                self.world.note_jump(id);
            }
        }
        self.world.request_copy(root);
        self.force_update(root)
    }
}
