//! Finds the ticks that a copy's values are from.

use super::Seen;
use crate::objects::State;
use crate::relevancy::Relevance;
use crate::truth::{Object, Sight, from};

/// A promise, and how it is broken.
pub type Breach = String;

pub fn uphold(outcome: Result<(), Breach>, what: std::fmt::Arguments<'_>) {
    if let Err(breach) = outcome {
        panic!("{breach}, in {what}");
    }
}

/// Checks that `state` is what a copy may have at the last of `sights`. A permitted property has
/// that sight's value. A withheld one is as it was `before`, or has a value that has been permitted
/// since.
pub fn explain(
    object: &Object,
    sights: &[Sight],
    state: &State,
    before: Option<&Seen>,
) -> Result<(), Breach> {
    let Some(last) = sights.last().filter(|last| last.relevance >= Relevance::Unsure) else {
        return Err(format!("relevancy: it is {:?}", sights.last().map(|last| last.relevance)));
    };
    let since = before.map_or(sights, |before| from(sights, before.tick));
    for (index, property) in object.kind.properties().iter().enumerate() {
        let (name, value) = (property.name(), state[index]);
        let shows = |sight: &Sight| object.versions[sight.version][index] == value;
        // A writer's copy has its own values, and those of grants and corrections.
        let is_own = |sight: &Sight| sight.facts.writer && property.is_client_written();
        if last.facts.permit(property, false) && !is_own(last) {
            if !shows(last) {
                let expected = object.versions[last.version][index];
                return Err(format!("one tick: `{name}` is {value:#x}, not {expected:#x}"));
            }
        } else if before.is_none_or(|before| before.state[index] != value) {
            // A sealed subobject's first sight lasts until the client has acknowledged it.
            let is_first = |sight: &Sight| {
                before.is_none()
                    || sight.facts.sealed && sight.facts.satisfy(property.condition(), false)
            };
            let accounts = |sight: &Sight| match sight.facts.permit(property, is_first(sight)) {
                true => shows(sight),
                false => before.is_none() && object.kind.defaults()[index] == value,
            };
            let mut relevant = since.iter().filter(|sight| sight.relevance >= Relevance::Unsure);
            if !relevant.any(|sight| is_own(sight) || accounts(sight)) {
                return Err(format!("withheld values: `{name}` has become {value:#x}"));
            }
        }
    }
    Ok(())
}

/// The same for a copy that has ended at an unknown tick: one of the sights that `fits` must do.
pub fn explain_any(
    object: &Object,
    sights: &[Sight],
    state: &State,
    before: Option<&Seen>,
    fits: impl Fn(usize) -> bool,
) -> Result<(), Breach> {
    let first = before.map_or(0, |before| sights.len() - from(sights, before.tick).len());
    let mut outcome = Err("relevancy: it has had no reason to end".to_owned());
    for last in (first..sights.len()).filter(|&last| fits(last)) {
        if sights[last].relevance >= Relevance::Unsure {
            outcome = explain(object, &sights[..=last], state, before);
        }
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
