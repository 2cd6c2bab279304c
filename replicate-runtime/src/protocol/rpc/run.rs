//! Runs a call that has arrived, or turns it into an event.

use super::codec::Arrival;
use crate::event::{Call, EventObject, EventQueue, Queued, Warning};
use crate::model::rpc::Callee;
use crate::schema::RegisteredRpc;

/// A call that no handler took, with the warning that explains it if one should have.
pub(crate) struct Unhandled(Call, Option<Warning>);

impl Unhandled {
    pub fn queue<E: Queued>(self, events: &mut EventQueue<E>, event: impl FnOnce(Call) -> E) {
        self.1.into_iter().for_each(|warning| events.warn(warning));
        events.push(event(self.0));
    }
}

impl Arrival {
    /// The error is the reason for which its caller is disconnected.
    pub fn validate(&self, rpc: &RegisteredRpc, callee: Option<&Callee<'_>>) -> Result<(), String> {
        (rpc.vtable.validate)(&self.arguments, callee).map_err(|reason| match reason.as_str() {
            "" => format!("`{}`", rpc.name),
            _ => format!("`{}`: {reason}", rpc.name),
        })
    }

    pub fn run(
        self,
        rpc: &RegisteredRpc,
        target: Option<(EventObject, Callee<'_>)>,
    ) -> Option<Unhandled> {
        let (mut arguments, mut object, mut warning) = (self.arguments, None, None);
        if let Some((target, mut callee)) = target {
            arguments = (rpc.vtable.handle)(arguments, &mut callee)?;
            object = Some(target);
            warning = (callee.missing_context)
                .map(|context| Warning::MissingContext { rpc: rpc.name, context });
        }
        let reliable_weight = rpc.spec.reliable.then_some(self.weight);
        Some(Unhandled(Call::new(rpc.name, object, arguments, reliable_weight), warning))
    }
}
