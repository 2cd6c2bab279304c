//! A client's side of a [`Step`](crate::Step).

use super::Predictor;
use super::guesses::{Kind, Made};
use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId};
use crate::client::channel::ClientChannel;
use crate::client::replica::Copies;
use crate::model::declare::Replicated;
use crate::model::rpc::{CallToClients, Destination};
use crate::model::stepping::Member;
use crate::model::value::Vocabulary;
use crate::protocol::wire::Marks;
use crate::schema::Schema;
use crate::store::{Values, Words};

/// One predicted tick, while the game runs it.
pub(crate) struct ClientStep<'a> {
    predictor: &'a mut Predictor,
    copies: &'a mut Copies,
    channel: &'a mut ClientChannel,
    /// How many values of its own the game has kept in this step.
    kept: usize,
}

impl<'a> ClientStep<'a> {
    pub(super) fn new(
        predictor: &'a mut Predictor,
        copies: &'a mut Copies,
        channel: &'a mut ClientChannel,
    ) -> Self {
        if !predictor.is_corrected {
            predictor.history.head_mut().kept.clear();
        }
        Self { predictor, copies, channel, kept: 0 }
    }

    pub fn schema(&self) -> &Schema {
        self.copies.schema()
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.copies.storage().vocabulary()
    }

    pub fn tick(&self) -> u64 {
        self.predictor.history.head_tick()
    }

    pub fn is_replay(&self) -> bool {
        self.tick() <= self.predictor.newest
    }

    pub fn is_corrected(&self) -> bool {
        self.predictor.is_corrected
    }

    pub fn keep<S: Clone + Send + Sync + 'static>(&mut self, value: &mut S) {
        let kept = &mut self.predictor.history.head_mut().kept;
        // Only the first step after a correction finds any values there.
        match kept.get(self.kept).map(|saved| saved.downcast_ref()) {
            Some(saved) => saved.into_iter().for_each(|saved| value.clone_from(saved)),
            None => kept.push(Box::new(value.clone())),
        }
        self.kept += 1;
    }

    pub fn input(&self, id: ObjectId) -> Option<(Words, bool)> {
        self.predictor.inputs.get(self.predictor.resolve(id), self.tick())
    }

    /// The copy of an object for which there is no prediction.
    fn copy<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        self.copies.get(id).filter(|_| !self.is_replaced::<T>(id))
    }

    fn is_replaced<T: Replicated>(&self, id: ObjectId) -> bool {
        T::DESCRIPTOR.predict.is_some() && self.predictor.replaces(id, self.copies)
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        self.predictor.get(id).or_else(|| self.copy(id))
    }

    #[inline]
    pub fn get_mut<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        let id = self.predictor.resolve(id);
        self.predictor.history.head_mut().state.column_mut()?.get_mut(id)
    }

    pub fn predicted<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.predictor.iter()
    }

    pub fn predicted_mut<T: Replicated>(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        let column = self.predictor.history.head_mut().state.column_mut::<T>();
        column
            .into_iter()
            .flat_map(|column| column.iter_mut())
            .map(|(id, value)| (id.into(), value))
    }

    /// The predicted objects, and then the copies of the others.
    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        let copies = self.copies.storage().values().into_iter().flat_map(Values::iter);
        self.predicted().chain(copies.filter(|(copy, _)| !self.is_replaced::<T>(copy.id())))
    }

    pub fn subobjects(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.copies.slots().children(self.predictor.resolve(parent))
    }

    fn with_descendants(&self, id: ObjectId) -> Vec<ObjectId> {
        let (mut family, mut next) = (vec![self.predictor.resolve(id)], 0);
        while let Some(&parent) = family.get(next) {
            family.extend(self.copies.slots().children(parent));
            next += 1;
        }
        family
    }

    pub fn spawn<T: Replicated>(&mut self, source: ObjectId, value: T) -> Result<Handle<T>, Error> {
        let (tick, object_type) = (self.tick(), self.schema().type_index::<T>()?);
        let predictor = &mut *self.predictor;
        let key = (predictor.resolve(source), Kind::Spawn { object_type });
        if !predictor.history.head().contains(key.0) {
            // The server confirms a spawn only to those who predict its source.
            return self.copies.slots().get(source).map(|_| Handle::default());
        }
        let id = match predictor.guesses.claim(key, tick) {
            Some(&Made::Spawn(id)) => id,
            _ => {
                predictor.spawns = predictor.spawns.wrapping_add(1);
                let id = ObjectId::provisional(predictor.spawns);
                predictor.guesses.add(key, tick, Made::Spawn(id));
                id
            }
        };
        let column =
            predictor.history.head_mut().state.column_mut().expect("the type is predicted");
        column.insert(Member { id, teleports: 0 }, value);
        Ok(id.into())
    }

    pub fn despawn(&mut self, id: ObjectId) {
        let ending = self.with_descendants(id);
        self.predictor.history.head_mut().state.retain(|_, id| !ending.contains(&id));
    }

    pub fn teleport(&mut self, id: ObjectId) {
        for id in self.with_descendants(id) {
            let history = &mut self.predictor.history;
            let is_smoothed =
                |(index, _): &(usize, _)| self.copies.storage().table(*index).layout.is_smoothed;
            if history.head().member(id).filter(is_smoothed).is_some() {
                // As on the server, a tick counts one teleport at most.
                let before = history.previous().member(id).map_or(0, |(_, it)| it.teleports);
                history.head_mut().state.set_teleports(id, Marks::next_teleport(before));
            }
        }
    }

    pub fn emit<E: CallToClients>(&mut self, source: ObjectId, effect: &E) -> Result<(), Error> {
        let (source, tick) = (self.predictor.resolve(source), self.tick());
        let message = self.channel.encode_effect(effect, source, &mut self.copies.game.events)?;
        let rpc = self.schema().rpc_index::<E>()?;
        let is_addressed =
            match self.copies.version(source).is_none() || self.copies.is_owned(source) {
                true => !E::__SPEC.skip_owner,
                false => E::__SPEC.to == Destination::Multicast,
            };
        // The effects of an object that is not predicted come from the server, as calls.
        let is_guess = is_addressed && self.predictor.history.head().contains(source);
        let key = (source, Kind::Effect { rpc });
        if is_guess && self.predictor.guesses.claim(key, tick).is_none() {
            if let Some(effect) =
                self.channel.decode_effect(&message.bytes, message.reliable, self.copies)
            {
                self.copies.run_effect(effect);
            }
            self.predictor.guesses.add(key, tick, Made::Effect(message));
        }
        Ok(())
    }

    /// The render tick that the player was shown when this tick's input was made.
    pub fn view(&self) -> f64 {
        self.predictor.inputs.view(self.tick()).unwrap_or(self.tick() as f64 - 1.0)
    }

    pub fn seen<T: Replicated + Default>(&self, id: ObjectId) -> Option<T> {
        let (id, history) = (self.predictor.resolve(id), &self.predictor.history);
        if let Some((now, _)) = history.head().get::<T>(id) {
            let column = history.previous().column::<T>()?;
            let (_, value) = column.get(id).filter(|(then, _)| then.teleports == now.teleports)?;
            return Some((column.save)(value));
        }
        let mut value = self.copy::<T>(id).map(|_| T::default())?;
        self.copies.scene().sample(id, &mut value, true, Some(self.view())).map(|()| value)
    }
}
