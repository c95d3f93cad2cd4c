//! The modes that measure and inspect the engine. They write no result and touch no queue.
//!
//! An error ends the program with exit code 1. A device of `None` is the CPU engine.

use crate::engine::Notify;
use crate::gpu::{Device, Options};
use crate::residue::Exponent;
use anyhow::{Result, bail};
use std::path::Path;
use std::sync::atomic::AtomicBool;

/// What every mode is given.
pub struct Context<'a> {
    pub options: Options,
    /// Prints one line on standard output.
    pub print: Notify,
    /// Set by Ctrl-C. The process ends about two seconds later, whether or not the mode returns.
    pub stop: &'a AtomicBool,
}

/// `-bench`
pub fn bench(
    _context: &Context,
    _device: Option<&Device>,
    _exponents: &[Exponent],
    _iters: Option<u64>,
    _workers: usize,
) -> Result<()> {
    bail!("not built yet")
}

/// `-tune`. The exponents are distinct, in the order of the queue, and at least one.
pub fn tune(_context: &Context, _device: &Device, _exponents: &[Exponent]) -> Result<()> {
    bail!("not built yet")
}

/// `-selfcheck`, of the devices that the user named, or with `None` of all.
pub fn selfcheck(_context: &Context, _only: Option<&[Device]>) -> Result<()> {
    bail!("not built yet")
}

/// `-roe`; with no exponents, of the whole ladder.
pub fn roe(_context: &Context, _device: &Device, _exponents: &[Exponent], _iters: Option<u64>) -> Result<()> {
    bail!("not built yet")
}

/// `-dump`
pub fn dump(_context: &Context, _device: &Device, _exponent: Exponent, _folder: &Path) -> Result<()> {
    bail!("not built yet")
}

/// `-sizes`
pub fn sizes(_context: &Context) -> Result<()> {
    bail!("not built yet")
}
