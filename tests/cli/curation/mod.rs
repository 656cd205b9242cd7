//! Choosing sessions by how they went, and judging that choice.

mod against;
mod behaviour;
mod cost;
mod counts;
mod labels;
mod lookup;
mod measures;
mod overlap;
mod thinning;
