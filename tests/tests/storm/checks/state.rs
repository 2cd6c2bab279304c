//! Matches a copy's values with the model's views.

use super::Snapshot;
use crate::game::objects::State;
use crate::model::relevancy::Relevance;
use crate::model::{Object, View, from};

/// A promise, and how it is broken.
pub type Failure = String;

pub fn require(outcome: Result<(), Failure>, what: std::fmt::Arguments<'_>) {
    if let Err(breach) = outcome {
        panic!("{breach}, in {what}");
    }
}

/// Checks that `state` is what a copy may have at the last of `views`. A permitted property has
/// that view's value. A withheld one is as it was `before`, or has a value that has been permitted
/// since.
pub fn match_view(
    object: &Object,
    views: &[View],
    state: &State,
    before: Option<&Snapshot>,
) -> Result<(), Failure> {
    let Some(last) = views.last().filter(|last| last.relevance >= Relevance::Either) else {
        return Err(format!("relevancy: it is {:?}", views.last().map(|last| last.relevance)));
    };
    let since = before.map_or(views, |before| from(views, before.tick));
    for (index, property) in object.kind.properties().iter().enumerate() {
        let (name, value) = (property.name(), state[index]);
        let shows = |view: &View| object.versions[view.version][index] == value;
        // A writer's copy has its own values, and those of grants and corrections.
        let is_own = |view: &View| view.facts.writer && property.is_client_written();
        if last.facts.permit(property, false) && !is_own(last) {
            if !shows(last) {
                let expected = object.versions[last.version][index];
                return Err(format!("one tick: `{name}` is {value:#x}, not {expected:#x}"));
            }
        } else if before.is_none_or(|before| before.state[index] != value) {
            // An initial-only subobject's first sight lasts until the client has acknowledged it.
            let is_first = |view: &View| {
                before.is_none()
                    || view.facts.initial_only && view.facts.satisfy(property.condition(), false)
            };
            let accounts = |view: &View| match view.facts.permit(property, is_first(view)) {
                true => shows(view),
                false => before.is_none() && object.kind.defaults()[index] == value,
            };
            let mut relevant = since.iter().filter(|view| view.relevance >= Relevance::Either);
            if !relevant.any(|view| is_own(view) || accounts(view)) {
                return Err(format!("withheld values: `{name}` has become {value:#x}"));
            }
        }
    }
    Ok(())
}

/// The same for a copy that has ended at an unknown tick: one of the views that `fits` must do.
pub fn match_any_view(
    object: &Object,
    views: &[View],
    state: &State,
    before: Option<&Snapshot>,
    fits: impl Fn(usize) -> bool,
) -> Result<(), Failure> {
    let first = before.map_or(0, |before| views.len() - from(views, before.tick).len());
    let mut outcome = Err("relevancy: it has had no reason to end".to_owned());
    for last in (first..views.len()).filter(|&last| fits(last)) {
        if views[last].relevance >= Relevance::Either {
            outcome = match_view(object, &views[..=last], state, before);
        }
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
