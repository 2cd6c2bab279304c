//! Relevancy, dormancy and bandwidth, through the public API and over faulty links.

mod bad_input;
mod budgets;
mod dormancy;
mod explain;
mod graph;
mod keys;
mod large;
mod leaving;
mod levels;
mod maps;
mod priority;
mod rates;
mod restless;
mod rules;
mod spectators;
mod squads;
mod strategies;
mod support;
mod sync;
mod teams;
mod tear_off;
mod viewers;
