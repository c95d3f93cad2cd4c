//! owl tests Mersenne numbers 2^E - 1 for primality on an OpenCL device.
//!
//! The product is the `owl` program; `docs/architecture.md` maps the modules.

mod app;
mod engine;
mod files;
mod gpu;
mod job;
mod os;
mod outcome;
mod plan;
mod reference;
mod residue;
mod runner;
mod store;
mod theory;

/// Runs the `owl` program on the arguments of this process.
pub fn main() -> std::process::ExitCode {
    if let Ok(path) = std::env::var("OWL_LAB") {
        gpu::lab::main(&path);
        return std::process::ExitCode::SUCCESS;
    }
    app::main()
}
