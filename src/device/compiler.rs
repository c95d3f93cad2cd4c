//! Builds a program from its source, or takes it from the cache.

use super::cache::Entry;
use super::{Context, Device, Family, Program};
use crate::engine::{EngineError, Result};
use parking_lot::Mutex;
use std::path::Path;

/// Lines of a failed build's log that are shown.
const LOG_LINES: usize = 12;

pub struct Compiler<'a> {
    pub context: &'a Context,
    pub device: &'a Device,
    /// The folder that holds the cache.
    pub folder: Option<&'a Path>,
}

impl Compiler<'_> {
    pub fn program(&self, text: &str, options: &str) -> Result<Program> {
        let Self { context, device, .. } = self;
        // Some compilers, Oclgrind's for one, crash when two threads use them.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = (!matches!(device.family, Family::Nvidia(_))).then(|| ONE_AT_A_TIME.lock());
        // PoCL has a cache of its own, and compiles everything twice when asked for a binary.
        let entry = self.folder.filter(|_| device.is_gpu).map(|folder| {
            Entry::new(folder, &[&device.name, &device.platform, &device.driver, options, text])
        });
        let cached =
            entry.as_ref().and_then(Entry::load).and_then(|binary| context.program_from_binary(&binary).ok());
        if let Some(program) = cached.filter(|program| program.build(options).is_ok()) {
            return Ok(program);
        }
        let program = context.program_from_source(text)?;
        if let Err(error) = program.build(options) {
            let log: String =
                program.log().lines().take(LOG_LINES).map(|line| format!("\n  {line}")).collect();
            let Device { name, driver, .. } = device;
            return Err(EngineError::Device(format!(
                "{error}\n  on {name}, driver {driver}, options {options}{log}"
            )));
        }
        if let Some((entry, binary)) = entry.and_then(|entry| Some((entry, program.binary()?))) {
            entry.store(&binary);
        }
        Ok(program)
    }
}
