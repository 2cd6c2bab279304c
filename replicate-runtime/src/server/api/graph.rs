//! Nodes, routes and dependent objects.

use crate::base::error::Error;
use crate::base::id::{NodeId, ObjectId};
use crate::model::declare::Replicated;
use crate::server::Server;
use crate::server::interest::{Node, Route, Router};

impl Server {
    /// Adds a node to the graph. It gets the objects that are routed into it from now on.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyNodes`] past [`NodeId::MAX_ADDED`].
    pub fn add_node(&mut self, node: impl Node) -> Result<NodeId, Error> {
        self.relevancy.nodes.add(Box::new(node))
    }

    /// A node that was added, if it is an `N`.
    pub fn node<N: Node>(&self, node: NodeId) -> Option<&N> {
        self.relevancy.nodes.get(node)
    }

    /// As [`node`](Self::node), but mutable. A change takes effect in the next tick.
    pub fn node_mut<N: Node>(&mut self, node: NodeId) -> Option<&mut N> {
        self.relevancy.nodes.get_mut(node)
    }

    /// Chooses the nodes of the objects of type `T` that are spawned from now on. If the router
    /// chooses no node, the spawn fails.
    pub fn set_router<T: Replicated>(&mut self, router: impl Router<T>) -> Result<(), Error> {
        self.schema().type_index::<T>()?;
        self.relevancy.nodes.set_router::<T>(Box::new(router));
        Ok(())
    }

    /// Moves one object into other nodes.
    ///
    /// # Errors
    ///
    /// [`Error::Unrouted`] for an empty route, and [`Error::NoSuchNode`] for a node that this
    /// server lacks.
    pub fn set_route(
        &mut self,
        object: impl Into<ObjectId>,
        route: impl Into<Route>,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        self.relevancy.set_route(&mut self.world, id, route.into())
    }

    /// The nodes that an object is routed into.
    pub fn route(&self, object: impl Into<ObjectId>) -> Option<Route> {
        Some(self.interest_of(object.into()).ok()?.route)
    }

    /// Makes `dependent` relevant wherever `principal` is, as well as where its own nodes gather
    /// it. An object can depend on several.
    ///
    /// # Errors
    ///
    /// [`Error::RelevancyCycle`] if its relevancy would depend on itself.
    pub fn add_dependent(
        &mut self,
        principal: impl Into<ObjectId>,
        dependent: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let (principal, dependent) = (principal.into(), dependent.into());
        ignore_if_just_ended!(self, principal, dependent);
        self.relevancy.add_dependent(&self.world, principal, self.only_root(dependent)?)
    }

    /// Undoes [`add_dependent`](Self::add_dependent). Despawning either object does so too.
    pub fn remove_dependent(
        &mut self,
        principal: impl Into<ObjectId>,
        dependent: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let (principal, dependent) = (principal.into(), dependent.into());
        ignore_if_just_ended!(self, principal, dependent);
        self.world.block_of(principal).and(self.only_root(dependent))?;
        self.relevancy.remove_dependent(principal, dependent);
        Ok(())
    }
}
