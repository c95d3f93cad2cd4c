//! Which transform runs an exponent, and the numbers that it needs. Pure functions: nothing here
//! sees a device.

mod coprime;
mod cost;
mod fft_spec;
mod field;
mod fixed;
mod fp64;
mod ladder;
mod ntt;
mod numbers;
mod padding;
mod primes;
mod request;
mod search;
mod shape;
mod systems;
mod tables;
mod teams;
#[cfg(test)]
mod tests;
mod walks;
mod words;

pub use crate::residue::MAX_EXPONENT;
pub use fft_spec::{FftSpec, Fit, nearest_shape};
pub use fixed::{Fixed, cos_sin};
pub use ladder::{Size, ladder};
pub use numbers::{Growth, Numbers, Room, Wave, hexadecimal};
pub use request::{Arithmetic, Carry, Request};
pub use search::{Grouping, Hardware, close_sizes, plans, sizes};
#[cfg(test)]
pub use shape::radices;
pub use shape::{Code, LinePlan, Pass, Plan, Prefetch, Stage, Tiles};
pub use tables::VECTOR_BYTES;
pub use words::Digits;

/// Smaller exponents run on the CPU engine.
pub const MIN_EXPONENT: u64 = 5_000;
