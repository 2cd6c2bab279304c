//! Why the server turned down a client's request.

/// Why the server refuses a client's claim, release, spawn, despawn or request for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The object is gone, or is not relevant to the client.
    #[error("the object is gone or not relevant")]
    NoObject,
    /// Its transfer mode is neither `Request` nor `Take`.
    #[error("clients cannot move an object in this transfer mode")]
    NotTransferable,
    /// It has another owner, or is on its way to one.
    #[error("the object has another owner")]
    Held,
    /// Its writer has not had it for the cooldown.
    #[error("the object changed hands too recently")]
    Cooldown,
    /// The server's game does not allow it.
    #[error("the server does not allow it")]
    NotAllowed,
    /// The client has as many objects of the type as it may spawn, or as many keys as it may
    /// ask for.
    #[error("the client is at its quota of spawns of the type, or of keys")]
    Quota,
}

impl Refusal {
    pub(crate) const ALL: [Self; 6] = [
        Self::NoObject,
        Self::NotTransferable,
        Self::Held,
        Self::Cooldown,
        Self::NotAllowed,
        Self::Quota,
    ];
}
