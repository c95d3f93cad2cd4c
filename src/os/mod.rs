//! Everything that differs between operating systems. Each side offers the same functions.
//!
//! File locks and renames need no side of their own: `File::try_lock` is `flock` or `LockFileEx`, and
//! a rename replaces its target on both.

#![allow(unsafe_code)]

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

/// Whether other programs can write to a file that [`open_alone`] has opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    /// None has it open, and none can open it until it is closed; or the system cannot tell.
    None,
    #[cfg_attr(windows, allow(dead_code))]
    Present,
}

/// PrimeNet's number for this system, where it has one.
pub fn primenet_port() -> Option<u32> {
    match std::env::consts::OS {
        "windows" => Some(4),
        "linux" => Some(8),
        "macos" => Some(10),
        "freebsd" => Some(12),
        _ => None,
    }
}

/// The serial number that Linux's AMD driver gives the card at this PCI address.
pub fn gpu_unique_id(pci: &str) -> Option<String> {
    let path = cfg!(target_os = "linux").then(|| format!("/sys/bus/pci/devices/{pci}/unique_id"))?;
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}
