//! The callbacks that run on the writer before items leave a fast array.

use crate::model::array::{Items, Patch};
use crate::model::callback::key_of_id;
use crate::model::handler::{GameValues, Stage, Trigger};
use crate::model::layout::ArrayLayout;
use crate::model::value::Vocabulary;
use crate::store::values::Store;

/// Runs the pre-remove callbacks on the authority. The game has already removed the items, so they
/// are put back from the shadow while the callbacks run.
pub(crate) struct PreRemoval<'a> {
    pub store: &'a mut dyn Store,
    pub place: usize,
    pub layout: &'a ArrayLayout,
    pub vocabulary: &'a Vocabulary,
}

impl PreRemoval<'_> {
    pub fn run(self, patch: &Patch, shadow: &Items, trigger: Trigger, game: &mut GameValues) {
        let Self { store, place, layout, vocabulary } = self;
        if layout.is_map() {
            // Its entries are put back by key, along with the handlers.
            return;
        }
        let live = store.array(place, layout.property);
        // The ids of an array that was replaced may be in use in the new one.
        let replacement = patch.reset.then(|| live.set_aside());
        let gone = patch.removed.iter().filter(|&&id| live.order().slot(id).is_none());
        let mut places: Vec<_> = gone.filter_map(|&id| Some((shadow.index_of(id)?, id))).collect();
        places.sort_unstable();
        let mut restore = Patch::default();
        for &(index, id) in &places {
            restore.placed.push((index, id));
            restore.add(id, shadow.get(id).expect("the item has an index"));
        }
        live.apply(&restore, &layout.spec, vocabulary);

        let keys: &Vec<_> = &patch.removed.iter().copied().map(key_of_id).collect();
        let stage = Stage::PreRemove { property: layout.property, keys, vocabulary };
        store.notify(place, stage, trigger, game);

        let live = store.array(place, layout.property);
        if let Some(replacement) = replacement {
            return live.put_back(replacement);
        }
        restore.clear();
        restore.removed.extend(places.iter().map(|&(_, id)| id));
        live.apply(&restore, &layout.spec, vocabulary);
    }
}
