//! Builds the kernels of a plan.

use super::choice::Variant;
use super::source::{Source, Unit, fft_name, sources};
use crate::device::{Compiler, Context, Device, Kernel, Program};
use crate::engine::{EngineError, Result};
use crate::plan::Carry;
use std::path::PathBuf;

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
    pub difference: Deferred,
}

pub struct DifferenceKernels {
    pub prepare: Kernel,
    pub multiply: Kernel,
}

/// The kernels of stage 2, and all that it takes to build them.
pub struct Deferred {
    source: Source,
    group: u32,
    device: Device,
    folder: Option<PathBuf>,
    built: Option<DifferenceKernels>,
}

impl Deferred {
    pub fn get(&mut self, context: &Context) -> Result<&mut DifferenceKernels> {
        let kernels = match self.built.take() {
            Some(kernels) => kernels,
            None => {
                let compiler = Compiler { context, device: &self.device, folder: self.folder.as_deref() };
                let program = compiler.program(&self.source.text, &self.source.options)?;
                let kernel = |name| program.kernel(name, self.group);
                DifferenceKernels {
                    prepare: kernel("prepare_number")?,
                    multiply: kernel("multiply_difference")?,
                }
            }
        };
        Ok(self.built.insert(kernels))
    }
}

impl Kernels {
    pub fn build(compiler: &Compiler, Variant { plan, vendor }: &Variant) -> Result<Self> {
        let mut sources = sources(plan, compiler.device.target(*vendor));
        let difference = Deferred {
            source: sources.pop().expect("the last unit is the deferred one"),
            group: Unit::Difference.group(plan),
            device: compiler.device.clone(),
            folder: compiler.folder.map(Into::into),
            built: None,
        };
        let programs: Vec<Program> = std::thread::scope(|scope| {
            let builds: Vec<_> = sources
                .iter()
                .map(|source| scope.spawn(|| compiler.program(&source.text, &source.options)))
                .collect();
            let lost = |_| EngineError::Device("the compiler's thread ended early".to_owned());
            builds.into_iter().map(|build| build.join().map_err(lost)?).collect::<Result<_>>()
        })?;
        let kernel = |unit: Unit, name: &str| programs[unit as usize].kernel(name, unit.group(plan));
        Ok(Self {
            fft: kernel(Unit::Fft, &fft_name(plan))?,
            ifft: kernel(Unit::Fft, &format!("i{}", fft_name(plan)))?,
            clear: kernel(Unit::Fft, "clear_records")?,
            install: kernel(Unit::Fft, "install_tables")?,
            carry: kernel(Unit::Carry, if plan.carry == Carry::Short { "carry_fused" } else { "carry" })?,
            square: kernel(Unit::Square, "square")?,
            multiply: kernel(Unit::Multiply, "multiply")?,
            middle: (plan.middle > 1).then(|| kernel(Unit::Middle, "middle")).transpose()?,
            difference,
        })
    }
}
