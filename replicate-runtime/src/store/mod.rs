//! What the server and its clients both keep of each type: live values, and their history.

mod array;
mod client_limits;
mod compare;
mod direct_diff;
mod history;
mod image;
mod sweep_budget;
mod table;
mod values;

pub(crate) use array::{Change, Log, Mirror, PreRemoval, Scanner};
pub(crate) use client_limits::check_client_value;
pub(crate) use compare::Comparer;
pub(crate) use direct_diff::{DiffEntry, DirectDiff};
pub(crate) use history::{History, ShortRows};
pub(crate) use image::{Changes, Image, Live, Value};
pub(crate) use sweep_budget::SweepBudget;
pub(crate) use table::Table;
pub(crate) use values::{Factory, Store, Values};
