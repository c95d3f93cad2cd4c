//! What owl knows of each family of cards beside the limits that a driver reports. NVIDIA's figures are
//! those of its CUDA programming guide and of `cuda_occupancy.h`, to which `scripts/cards.py` holds the plans.

use super::choice::Variant;
use super::source::Target;
use crate::device::{Device, Family};
use crate::plan::{Carry, Hardware, Plan, Prefetch};

impl Device {
    /// The compute capability, where the kernels' NVIDIA instructions exist.
    pub(super) fn nvidia(&self) -> Option<u32> {
        match self.family {
            Family::Nvidia(capability @ 50..) => Some(capability),
            _ => None,
        }
    }

    /// The version of PTX, times ten, up to the newest that the kernels use. It came with CUDA 12.0, and
    /// 7.6 with CUDA 11.6.
    fn ptx(&self) -> u32 {
        match self.driver.split('.').next().and_then(|release| release.parse().ok()) {
            Some(525u32..) => 80,
            Some(510..) => 76,
            _ => 70,
        }
    }

    /// The most groups, threads and barriers of a compute unit. Only NVIDIA's barriers can be counted.
    fn unit_limits(&self) -> [u32; 3] {
        match self.nvidia() {
            None => [32, 2048, 0],
            Some(75) => [16, 1024, 32],
            Some(81..=88) => [16, 1536, 16],
            Some(..=80 | 90 | 100) => [32, 2048, 64],
            Some(_) => [24, 1536, 24],
        }
    }

    /// NVIDIA's driver does not report the size of L2. These have several times as much for each multiprocessor.
    fn has_large_cache(&self) -> bool {
        matches!(self.nvidia(), Some(80 | 89..))
    }

    /// AMD's cards, and NVIDIA's before Volta, take several cycles for any product of 32 bits. Other GPUs are
    /// assumed to favour the same number systems as NVIDIA's later ones, since their sums of 64 bits are slow.
    fn has_cheap_low_products(&self) -> bool {
        self.is_gpu && !matches!(self.family, Family::Gcn | Family::Rdna | Family::Nvidia(..70))
    }

    /// The threads in a wave of an AMD card, as its compilers choose by default.
    fn amd_wave(&self) -> Option<u32> {
        match self.family {
            Family::Gcn => Some(64),
            Family::Rdna => Some(32),
            _ => None,
        }
    }

    /// Whether a group can be sure to see another's writes within a launch.
    pub(super) fn can_fuse(&self) -> bool {
        self.nvidia().is_some() || self.atomics.is_some()
    }

    /// The plan in the best code that the device has, and with the long carry if that is all it can do.
    pub(super) fn variant(&self, plan: Plan) -> Variant {
        let carry = if self.can_fuse() { plan.carry } else { Carry::Long };
        let vendor = self.nvidia().is_some() || self.amd_wave().is_some() || carry == Carry::Short;
        Variant { plan: Plan { carry, ..plan }, vendor }
    }

    pub(super) fn target(&self, vendor: bool) -> Target {
        let nvidia = self.nvidia().filter(|_| vendor);
        let [_, _, barriers] = self.unit_limits();
        Target {
            is_gpu: self.is_gpu,
            compute_units: self.compute_units,
            prefetch: if self.has_large_cache() { Prefetch::Early } else { Prefetch::Late },
            nvidia,
            ptx: nvidia.map_or(0, |_| self.ptx()),
            unit_barriers: nvidia.map_or(0, |_| barriers),
            amd: self.amd_wave().filter(|_| vendor),
            atomics: self.atomics.filter(|_| vendor && nvidia.is_none()),
        }
    }

    pub(super) fn hardware(&self) -> Hardware {
        let reported = self.local_memory;
        let (group_local, unit_local, reserved_local) = match self.nvidia() {
            // The driver reports 48 KiB, but a static array works up to at least 220 (measured on an
            // H100). What the groups leave of a multiprocessor's 256 KiB is its L1 cache.
            Some(90) => (200 << 10, 200 << 10, 0),
            Some(70 | 80) => (reported, 96 << 10, 0),
            // Each group takes a KiB more than it asks for, in steps of 128 bytes.
            Some(81..) => (reported, 100 << 10, 1024 + 128),
            Some(_) => (reported, 64 << 10, 256),
            None if self.family == Family::Rdna => (reported, 128 << 10, 0),
            None => (reported, reported.max(64 << 10), 0),
        };
        // LLVM needs more registers for AMD's cards; `scripts/check-cards.sh` shows how many. An
        // RDNA card counts two of its compute units as one.
        let (unit_registers, least_registers) = match self.family {
            Family::Gcn => (65_536, [128, 128]),
            Family::Rdna => (131_072, [256, 160]),
            _ => (65_536, [0, 0]),
        };
        let [unit_groups, unit_threads, _] = self.unit_limits();
        // A CPU would take the largest shapes, and no size needs more than this.
        Hardware {
            max_group: self.max_group,
            group_local: group_local.min(200 << 10),
            unit_local,
            reserved_local,
            unit_groups,
            unit_threads,
            unit_registers,
            least_registers,
            compute_units: self.compute_units.max(1),
            large_cache: self.has_large_cache(),
            cheap_low_products: self.has_cheap_low_products(),
            slow_fp64: self.amd_wave().is_some(),
            caps_registers: self.nvidia().is_some() || self.amd_wave().is_some(),
        }
    }
}
