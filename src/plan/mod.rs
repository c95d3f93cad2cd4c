//! Which transform runs an exponent. Pure functions: nothing here sees a device.

mod request;

pub use request::{Arithmetic, Carry, FftSpec, Request};

/// Smaller exponents run on the CPU engine.
pub const MIN_EXPONENT: u64 = 5_000;
/// The largest exponent that runs on a device.
pub const MAX_EXPONENT: u64 = 1_200_000_000;
