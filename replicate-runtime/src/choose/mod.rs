//! What each connection should have, what it has, and so what it is owed.

mod ledger;
mod view;
mod views;

pub(crate) use view::View;
pub(crate) use views::Views;
