//! The engine on an OpenCL device: the kernels' source, their launches, fallback and tuning.

mod backend;
mod choice;
mod codelets;
#[cfg(test)]
mod contract;
mod doubts;
mod engine;
mod host_buffers;
mod inspect;
mod kernels;
mod probe;
mod rates;
mod safer;
mod source;
mod tuner;
mod tuning;

pub use backend::{Gpu, Options};
pub use choice::GROUPS;
pub use probe::{dense, worst_cases};
