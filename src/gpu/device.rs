//! Finds OpenCL devices and reads their limits.

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device as ClDevice};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use std::fmt;

#[derive(Clone, Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error(
        "no OpenCL library was found: install your GPU's driver and an OpenCL loader \
         (Debian and Ubuntu: ocl-icd-libopencl1)"
    )]
    NoLibrary,
    #[error(
        "the OpenCL loader found no platform (-1001): install your GPU's OpenCL driver, \
         or pocl-opencl-icd to run on the CPU"
    )]
    NoPlatform,
    #[error(
        "no OpenCL device was found on {0}: check that the GPU's driver is loaded and that \
         this user may open it (on Linux, the groups render and video)"
    )]
    NoDevice(String),
    #[error("the OpenCL loader failed with {0}: reinstall the GPU's driver")]
    Loader(String),
}

#[derive(Clone, Debug)]
pub struct Device {
    pub(super) handle: ClDevice,
    /// The N of `-device N`.
    pub index: usize,
    pub name: String,
    pub platform: String,
    pub driver: String,
    pub is_gpu: bool,
    pub has_fp64: bool,
    /// The smaller of the device's group size and its first work-item size.
    pub max_group: u32,
    pub local_memory: u64,
    pub global_memory: u64,
    pub max_buffer: u64,
    pub compute_units: u32,
    /// `domain:bus:device.function`, in lower-case hexadecimal.
    pub pci: Option<String>,
    /// The UUID as 32 lower-case hexadecimal digits.
    pub uid: Option<String>,
    /// NVIDIA's compute capability times ten, on its own driver only.
    pub nvidia: Option<u32>,
}

/// Every usable device, GPUs first. A platform or device that cannot be queried is passed over.
pub fn devices() -> Result<Vec<Device>, DiscoveryError> {
    // PoCL sets itself up at the first query, and does not survive two threads doing that.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let platforms = match get_platforms() {
        Ok(platforms) if !platforms.is_empty() => platforms,
        Ok(_) | Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => return Err(DiscoveryError::NoPlatform),
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(DiscoveryError::NoLibrary),
        Err(error) => return Err(DiscoveryError::Loader(format!("{error} ({})", error.0))),
    };
    let mut found = Vec::new();
    for platform in &platforms {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        found.extend(ids.into_iter().filter_map(|id| query(platform, ClDevice::new(id)).ok()));
    }
    if found.is_empty() {
        let names: Vec<String> = platforms.iter().map(|p| p.name().unwrap_or_default()).collect();
        return Err(DiscoveryError::NoDevice(names.join(", ")));
    }
    found.sort_by_key(|device| !device.is_gpu);
    for (index, device) in found.iter_mut().enumerate() {
        device.index = index;
    }
    Ok(found)
}

/// Lines on the OpenCL library and its platforms, also those without a device.
pub fn installation() -> Vec<String> {
    let name = std::env::var("OPENCL_DYLIB_PATH")
        .map_or("the system's".to_owned(), |path| format!("{path}, or else the system's"));
    let state = cl3::load_library()
        .as_ref()
        .map_or_else(|error| format!("not loaded: {error}"), |_| "loaded".to_owned());
    let describe = |platform: Platform| {
        let devices = platform
            .get_devices(CL_DEVICE_TYPE_ALL)
            .map_or_else(|error| error.to_string(), |ids| ids.len().to_string());
        let (name, version) = (platform.name().unwrap_or_default(), platform.version().unwrap_or_default());
        format!("platform {name} ({}), devices: {devices}", version.trim())
    };
    let platforms = get_platforms().unwrap_or_default().into_iter().map(describe);
    [format!("OpenCL library: {name}, {state}")].into_iter().chain(platforms).collect()
}

fn query(platform: &Platform, handle: ClDevice) -> Result<Device, ClError> {
    let extensions = handle.extensions()?;
    let has = |name: &str| extensions.split_whitespace().any(|extension| extension == name);
    let first_axis = handle.max_work_item_sizes()?.first().copied().unwrap_or(1);
    let capability = || -> Result<u32, ClError> {
        Ok(handle.compute_capability_major_nv()? * 10 + handle.compute_capability_minor_nv()?)
    };
    Ok(Device {
        handle,
        index: 0,
        name: handle.board_name_amd().ok().filter(|name| !name.is_empty()).unwrap_or(handle.name()?),
        platform: platform.name()?,
        driver: handle.driver_version()?,
        is_gpu: handle.dev_type()? & CL_DEVICE_TYPE_GPU != 0,
        has_fp64: has("cl_khr_fp64"),
        max_group: u32::try_from(handle.max_work_group_size()?.min(first_axis)).unwrap_or(u32::MAX),
        local_memory: handle.local_mem_size()?,
        global_memory: handle.global_mem_size()?,
        max_buffer: handle.max_mem_alloc_size()?,
        compute_units: handle.max_compute_units()?,
        pci: pci_address(handle),
        uid: handle.uuid_khr().ok().map(|uuid| uuid.iter().map(|byte| format!("{byte:02x}")).collect()),
        nvidia: has("cl_nv_compiler_options").then(capability).and_then(Result::ok),
    })
}

fn pci_address(handle: ClDevice) -> Option<String> {
    let (domain, bus, device, function) = if let Ok(info) = handle.pcibusinfokhr_intel() {
        (info.pci_domain, info.pci_bus, info.pci_device, info.pci_function)
    } else if let Ok(info) = handle.topology_amd() {
        (0, info.bus.into(), info.device.into(), info.function.into())
    } else {
        let slot = handle.pci_slot_id_nv().ok()?;
        (0, handle.pci_bus_id_nv().ok()?, slot >> 3, slot & 7)
    };
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ({}, driver {})", self.index, self.name, self.platform, self.driver)?;
        if let Some(pci) = &self.pci {
            write!(f, ", PCI {pci}")?;
        }
        if let Some(uid) = &self.uid {
            write!(f, ", uid {uid}")?;
        }
        if !self.has_fp64 {
            f.write_str(", no FP64")?;
        }
        Ok(())
    }
}
