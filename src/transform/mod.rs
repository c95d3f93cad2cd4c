//! The engine on an OpenCL device: the kernels' source, their launches, fallback and tuning.

mod arithmetic;
mod backend;
mod builder;
mod choice;
mod codelets;
#[cfg(test)]
mod contract;
mod engine;
mod explain;
mod fallbacks;
mod hardware;
mod host_buffers;
mod kernels;
mod next_variant;
mod options;
mod probe;
mod rates;
mod reductions;
mod source;
mod tuning;

pub use backend::Gpu;
pub use choice::GROUPS;
pub use options::Options;
pub use probe::{dense, worst_cases};
pub use tuning::{Bout, Tuner, TuningStore, Verdict};
