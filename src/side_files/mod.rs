//! The files that users bring beside their captures: labels, prices, and a benchmark to keep out.

mod benchmark;
mod cells;
mod index;
mod labels;
mod prices;
mod shapes;
mod table;
mod workbook;

pub use benchmark::read_benchmark;
pub use cells::boolean;
pub use labels::{Labels, is_key};
pub use prices::read_prices;
