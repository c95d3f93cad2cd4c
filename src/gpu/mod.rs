//! The engine on an OpenCL device. All OpenCL calls are here.

mod backend;
mod cache;
mod choice;
mod codelets;
mod device;
mod kernels;
pub mod lab;
mod opencl;
mod pipeline;
mod probe;
mod queue;
mod rates;
mod source;
mod tuning;

pub use backend::{Gpu, Options};
pub use device::{Device, devices};
