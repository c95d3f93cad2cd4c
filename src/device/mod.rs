//! Plain OpenCL: finding devices, compiling programs, buffers and launches. Nothing here knows the
//! transform.

mod cache;
mod cards;
mod compiler;
mod discovery;
mod opencl;
mod queue;

pub use compiler::Compiler;
pub use discovery::{Device, DiscoveryError, Family, devices, installation};
pub use opencl::{Buffer, Context, Kernel, Program};
pub use queue::{KernelTime, LaunchQueue};
