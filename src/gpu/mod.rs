//! The engine on an OpenCL device. All OpenCL calls are here.

mod backend;
mod cache;
mod choice;
mod codelets;
#[cfg(test)]
mod contract;
mod device;
mod doubts;
mod inspect;
mod kernels;
mod opencl;
mod pipeline;
mod probe;
mod queue;
mod rates;
mod safer;
mod source;
mod spares;
mod tuner;
mod tuning;

pub use backend::{Gpu, Options};
pub use choice::GROUPS;
pub use device::{Device, devices, installation};
pub use probe::{dense, worst_cases};
