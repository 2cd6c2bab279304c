//! Racers, which clients steer, and who predicts what. `checks/prediction.rs` plays the steps.

use crate::game::objects::Kind;
use crate::run::Storm;

moves! {
    spawn_racer: 2,
    set_predicted: 3,
}

impl Storm<'_> {
    pub(super) fn spawn_racer(&mut self, player: usize) -> Option<()> {
        let racer = self.spawn_root(Kind::Racer)?;
        self.set_owner(racer, Some(self.players[player].id));
        Some(())
    }
}

fn spawn_racer(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.player().filter(|_| storm.model.settings.predicts)?;
    storm.spawn_racer(player)
}

fn set_predicted(storm: &mut Storm<'_>) -> Option<()> {
    let (player, connection) = storm.player().filter(|_| storm.model.settings.predicts)?;
    let ((index, id), is_predicted) = (storm.root()?, !storm.rare_flag());
    storm.server().set_predicted(id, connection, is_predicted).unwrap();
    storm.players[player].observer.predictions.choices.insert(index, is_predicted);
    Some(())
}
