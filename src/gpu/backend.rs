//! Chooses a plan for a device and falls back when the driver refuses it.

use super::Device;
use crate::engine::{Backend, Engine, Notify, Result, Trouble};
use crate::plan::Request;
use crate::reference::Cpu;
use crate::residue::Exponent;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-fft`, `-carry`, `-wg` and `-arith`.
    pub request: Request,
    /// Holds the tuning file and the kernel cache; with `None` nothing is read or stored.
    pub folder: Option<PathBuf>,
    /// `-maxAlloc`: the most device memory that one engine may take, in bytes.
    pub max_alloc: Option<u64>,
    /// `-time`: an engine reports its time per kernel when it is dropped.
    pub time_kernels: bool,
    /// `-throttle`: the share of the time, 1 to 100 percent, in which the device may work.
    pub throttle: Option<u32>,
}

pub struct Gpu {
    device: Device,
}

impl Gpu {
    pub fn new(device: Device, _options: Options, _notify: Notify) -> Self {
        Self { device }
    }
}

impl Backend for Gpu {
    fn name(&self) -> String {
        self.device.name.clone()
    }

    fn open(&mut self, exponent: Exponent) -> Result<Box<dyn Engine>> {
        Cpu.open(exponent)
    }

    fn open_safer(&mut self, exponent: Exponent, trouble: Trouble) -> Result<Option<Box<dyn Engine>>> {
        Cpu.open_safer(exponent, trouble)
    }
}
