//! Builds the kernels of a plan.

use super::Device;
use super::cache::Entry;
use super::choice::Variant;
use super::opencl::{Context, Kernel, Program};
use super::source::{Unit, fft_name, sources};
use crate::engine::{EngineError, Result};
use crate::plan::Carry;
use std::path::Path;
use std::sync::Mutex;

/// Lines of a failed build's log that are shown.
const LOG_LINES: usize = 12;

pub struct Kernels {
    pub fft: Kernel,
    pub ifft: Kernel,
    pub clear: Kernel,
    pub install: Kernel,
    /// Fused or not, as the plan says.
    pub carry: Kernel,
    pub square: Kernel,
    pub multiply: Kernel,
    pub middle: Option<Kernel>,
}

pub struct Builder<'a> {
    pub context: &'a Context,
    pub device: &'a Device,
    /// The folder that holds the cache.
    pub folder: Option<&'a Path>,
}

impl Builder<'_> {
    pub fn kernels(&self, Variant { plan, vendor }: &Variant) -> Result<Kernels> {
        let sources = sources(plan, self.device.target(*vendor));
        let programs: Vec<Program> = std::thread::scope(|scope| {
            let builds: Vec<_> = sources
                .iter()
                .map(|source| scope.spawn(|| self.program(&source.text, &source.options)))
                .collect();
            let lost = |_| EngineError::Device("the compiler's thread ended early".to_owned());
            builds.into_iter().map(|build| build.join().map_err(lost)?).collect::<Result<_>>()
        })?;
        let kernel = |unit: Unit, name: &str| programs[unit as usize].kernel(name, unit.group(plan));
        Ok(Kernels {
            fft: kernel(Unit::Fft, &fft_name(plan))?,
            ifft: kernel(Unit::Fft, &format!("i{}", fft_name(plan)))?,
            clear: kernel(Unit::Fft, "clear_records")?,
            install: kernel(Unit::Fft, "install_tables")?,
            carry: kernel(Unit::Carry, if plan.carry == Carry::Short { "carry_fused" } else { "carry" })?,
            square: kernel(Unit::Square, "square")?,
            multiply: kernel(Unit::Multiply, "multiply")?,
            middle: (plan.middle > 1).then(|| kernel(Unit::Middle, "middle")).transpose()?,
        })
    }

    pub fn program(&self, text: &str, options: &str) -> Result<Program> {
        let Self { context, device, .. } = self;
        // Some compilers, Oclgrind's for one, crash when two threads use them.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = device.nvidia.is_none().then(|| ONE_AT_A_TIME.lock());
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
