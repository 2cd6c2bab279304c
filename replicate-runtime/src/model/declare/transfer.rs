//! How an object that clients write changes hands.

/// How an object changes hands. In every mode but `Server`, the connection that owns the object
/// writes it, and the server does while none does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transfer {
    /// A client can claim it while it has no owner, and keeps it until it releases it.
    Request,
    /// A client can take it from another, once that one has had it for the
    /// [cooldown](crate::Server::set_take_cooldown).
    Take,
    /// It stays with the player that the server gave it to, and is despawned when that one leaves.
    Player,
    /// It belongs to the [master client](crate::Server::master), whichever that is.
    Master,
    /// Only the server writes it, and its owner is an audience.
    Server,
}

impl Transfer {
    pub(crate) const ALL: [Self; 5] =
        [Self::Request, Self::Take, Self::Player, Self::Master, Self::Server];

    /// Whether clients decide who has the object.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Request | Self::Take)
    }
}
