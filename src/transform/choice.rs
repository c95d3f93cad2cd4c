//! The plans to try on a device, in order. Nothing here calls OpenCL.

use super::source::Target;
use crate::device::{Device, Family};
use crate::engine::{EngineError, Result};
use crate::plan::{self, Arithmetic, Carry, Grouping, Hardware, Pass, Plan, Request, Size};
use crate::residue::Exponent;
use std::fmt;

/// The group sizes that are tried, in order.
pub const GROUPS: [u32; 4] = [512, 256, 128, 64];
/// A slightly larger size may have a much better shape.
const SIZES_COMPARED: usize = 8;
/// In the order in which they stand in for one that fails.
const ARITHMETICS: [Arithmetic; 2] = [Arithmetic::Ntt, Arithmetic::Fp64];

/// A plan, and whether its code may go beyond OpenCL C 1.2. The fused carry has to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub plan: Plan,
    pub vendor: bool,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "groups of {}", self.plan.group())?;
        if self.plan.carry == Carry::Long { f.write_str(" with long carry") } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub device: &'a Device,
    pub request: &'a Request,
    /// The most device memory that a test may take.
    pub memory: u64,
}

impl Device {
    /// The compute capability, where the kernels' NVIDIA instructions exist.
    pub(super) fn nvidia(&self) -> Option<u32> {
        match self.family {
            Family::Nvidia(capability @ 50..) => Some(capability),
            _ => None,
        }
    }

    /// NVIDIA's driver does not report the size of L2. These have several times as much for each multiprocessor.
    fn has_large_cache(&self) -> bool {
        matches!(self.nvidia(), Some(80 | 89..))
    }

    fn is_amd(&self) -> bool {
        matches!(self.family, Family::Gcn | Family::Rdna)
    }

    /// Whether a group can be sure to see another's writes within a launch.
    pub(super) fn can_fuse(&self) -> bool {
        self.nvidia().is_some() || self.atomics.is_some()
    }

    /// The plan in the best code that the device has, and with the long carry if that is all it can do.
    pub(super) fn variant(&self, plan: Plan) -> Variant {
        let carry = if self.can_fuse() { plan.carry } else { Carry::Long };
        let vendor = self.nvidia().is_some() || self.is_amd() || carry == Carry::Short;
        Variant { plan: Plan { carry, ..plan }, vendor }
    }

    pub(super) fn target(&self, vendor: bool) -> Target {
        let nvidia = self.nvidia().filter(|_| vendor);
        let atomics = self.atomics.filter(|_| vendor && nvidia.is_none());
        let (is_gpu, compute_units, large_cache) = (self.is_gpu, self.compute_units, self.has_large_cache());
        Target { is_gpu, compute_units, large_cache, nvidia, amd: vendor && self.is_amd(), atomics }
    }

    pub(super) fn hardware(&self) -> Hardware {
        let reported = self.local_memory;
        let (group_local, unit_local) = match self.nvidia() {
            // The driver reports 48 KiB, but a static array works up to at least 220 (measured on an
            // H100). What the groups leave of a multiprocessor's 256 KiB is its L1 cache.
            Some(90) => (200 << 10, 200 << 10),
            Some(70 | 80..) => (reported, 96 << 10),
            _ if self.family == Family::Rdna => (reported, 128 << 10),
            _ => (reported, reported.max(64 << 10)),
        };
        // LLVM needs more registers for AMD's cards; `scripts/check-cards.sh` shows how many. An
        // RDNA card counts two of its compute units as one.
        let (unit_registers, least_registers) = match self.family {
            Family::Gcn => (65_536, [128, 128]),
            Family::Rdna => (131_072, [256, 160]),
            _ => (65_536, [0, 0]),
        };
        // A CPU would take the largest shapes, and no size needs more than this.
        Hardware {
            max_group: self.max_group,
            group_local: group_local.min(200 << 10),
            unit_local,
            unit_registers,
            least_registers,
            compute_units: self.compute_units.max(1),
            large_cache: self.has_large_cache(),
        }
    }
}

impl Chooser<'_> {
    /// The arithmetics that the device and `-arith` allow.
    pub fn arithmetics(&self) -> Vec<Arithmetic> {
        let allowed = |&arithmetic: &Arithmetic| {
            (arithmetic != Arithmetic::Fp64 || self.device.has_fp64)
                && self.request.arithmetic.is_none_or(|forced| forced == arithmetic)
        };
        ARITHMETICS.into_iter().filter(allowed).collect()
    }

    /// The sizes that may run an exponent.
    pub fn sizes(&self, exponent: Exponent, arithmetic: Arithmetic) -> Result<Vec<Size>> {
        plan::sizes(exponent, arithmetic, self.request.fft.as_ref()).map_err(EngineError::Unsupported)
    }

    pub fn fits(&self, plan: &Plan) -> bool {
        let hardware = self.device.hardware();
        plan.group() <= hardware.max_group
            && [Pass::Width, Pass::Height]
                .iter()
                .all(|&pass| plan.line(pass).local_bytes(pass, plan.arithmetic) <= hardware.group_local)
            && plan.device_bytes() <= self.memory
            && plan.largest_buffer() <= self.device.max_buffer
    }

    /// The plans of one grouping among the first of `sizes`, the likely fastest first. Where `-fft` names
    /// a shape, they have that one, or else the nearest that any grouping has.
    pub fn plans(&self, sizes: &[Size], grouping: Grouping, carry: Carry) -> Vec<Plan> {
        let mut plans = self.plans_of_any_shape(sizes, grouping, carry);
        let asked = self.request.fft.as_ref().zip(sizes.first()).and_then(|(spec, &size)| spec.shape(size));
        if let Some(asked) = asked {
            let of_grouping = |grouping| self.plans_of_any_shape(sizes, grouping, carry);
            let others = self.groupings().into_iter().flat_map(of_grouping);
            let shape = plan::nearest_shape(asked, others.chain(plans.clone()).map(|plan| plan.shape()));
            plans.retain(|plan| Some(plan.shape()) == shape);
        }
        plans
    }

    fn plans_of_any_shape(&self, sizes: &[Size], grouping: Grouping, carry: Carry) -> Vec<Plan> {
        let close = sizes.iter().take(SIZES_COMPARED).filter(|size| size.words * 3 <= sizes[0].words * 4);
        let mut plans = plan::plans(close.copied(), self.device.hardware(), grouping, carry);
        plans.retain(|plan| self.fits(plan));
        plans
    }

    /// The groupings to try. Narrow groups come first where they were measured to be faster.
    pub fn groupings(&self) -> Vec<Grouping> {
        if let Some(group) = self.request.group {
            return vec![Grouping::Filled(group)];
        }
        let narrow = self.device.nvidia().map(|_| Grouping::Narrow);
        let allowed = GROUPS.into_iter().filter(|&group| group <= self.device.max_group.max(GROUPS[3]));
        narrow.into_iter().chain(allowed.map(Grouping::Filled)).collect()
    }

    /// The best plan of each grouping; then, for a driver that takes none of them, the plainest kernels,
    /// without FP32 if there is a choice.
    pub fn variants<'a>(&'a self, sizes: &'a [Size]) -> impl Iterator<Item = Variant> + 'a {
        let carry = self.request.carry.unwrap_or(Carry::Short);
        [false, true].into_iter().flat_map(move |plainest| {
            let best = move |grouping| {
                let mut plans = self.plans(sizes, grouping, carry).into_iter();
                plans.clone().find(|plan| plainest && !plan.hybrid).or_else(|| plans.next())
            };
            let plans = self.groupings().into_iter().filter_map(best);
            plans.map(move |plan| self.device.variant(plan).safest_if(plainest))
        })
    }

    /// The planner's choice.
    pub fn first(&self, exponent: Exponent, arithmetic: Arithmetic) -> Result<Variant> {
        let sizes = self.sizes(exponent, arithmetic)?;
        let first = self.variants(&sizes).next();
        first.ok_or_else(|| EngineError::Unsupported(self.obstacle(&sizes)))
    }

    /// Why `variants` is empty.
    pub fn obstacle(&self, sizes: &[Size]) -> String {
        let (device, mebibytes) = (self.device, |bytes: u64| bytes.div_ceil(1 << 20));
        let mut roomy = device.clone();
        roomy.max_buffer = u64::MAX;
        if let Some(Variant { plan, .. }) =
            (Chooser { device: &roomy, memory: u64::MAX, ..*self }).variants(sizes).next()
        {
            return format!(
                "size {} needs {} MiB of device memory, in buffers of {} MiB; the limits are {} MiB and {} MiB",
                plan.size(),
                mebibytes(plan.device_bytes()),
                mebibytes(plan.largest_buffer()),
                mebibytes(self.memory),
                mebibytes(device.max_buffer)
            );
        }
        let group = self.request.group.unwrap_or(device.max_group);
        format!(
            "no plan fits groups of {group} threads and {} KiB of local memory",
            device.local_memory >> 10
        )
    }
}
