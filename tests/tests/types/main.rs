//! The types that people write: the standard library's, other crates', nested and generic ones.

mod callbacks;
mod collections;
mod fast_maps;
mod foreign;
mod nested;
mod support;
