//! The engine on an OpenCL device. All OpenCL calls are here.

mod backend;
mod device;

pub use backend::{Gpu, Options};
pub use device::{Device, DiscoveryError, devices};
