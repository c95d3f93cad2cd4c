//! An estimate of a plan's time, fitted on an H100. It only ranks plans; `-tune` measures them.
//!
//! The unit is one arithmetic instruction of one thread.

use super::{Arithmetic, Hardware, Line, Pass, Plan, Stage, Tiles};

/// 32-bit registers in a compute unit.
pub const UNIT_REGISTERS: u32 = 65_536;

/// Reading and writing a value once.
const MEMORY: f64 = 40.0;
/// Passing a value through local memory.
const EXCHANGE: f64 = 7.0;

/// The registers that a thread needs to run without spilling.
pub fn registers(line: &Line, pass: Pass, arithmetic: Arithmetic) -> u32 {
    let points = line.points(pass);
    match arithmetic {
        Arithmetic::Fp64 => (32 + 6 * points).next_multiple_of(8),
        Arithmetic::Ntt => (56 + 9 * points).next_multiple_of(8),
    }
}

/// Instructions per value in a butterfly and its twiddles.
fn of_stage(stage: &Stage, arithmetic: Arithmetic) -> f64 {
    let radix = f64::from(stage.radix);
    let twiddled = if stage.has_common || stage.has_own { (radix - 1.0) / radix } else { 0.0 };
    match arithmetic {
        Arithmetic::Fp64 => {
            let butterfly =
                [0., 0., 2., 4., 4., 6.4, 6., 8.6, 6.5, 8.9, 8.4, 12.7, 8., 14.8, 10.6, 10.4, 9., 0., 10.9];
            butterfly[stage.radix as usize] + twiddled * (4.0 + 4.0 / f64::from(stage.twins))
        }
        Arithmetic::Ntt => {
            let butterfly = [0., 0., 2., 7., 4., 0., 9., 19., 7., 17., 0., 0., 11., 0., 21., 0., 13.];
            let nudges = if stage.has_common && stage.has_own { 1.0 / f64::from(stage.twins) } else { 0.0 };
            2.0 * (butterfly[stage.radix as usize] + 11.0 * twiddled * (1.0 + nudges))
        }
    }
}

/// The time in which a compute unit does its share of `count` lines, there and back.
pub fn of_line(line: &Line, pass: Pass, arithmetic: Arithmetic, count: u32, hardware: Hardware) -> f64 {
    let stages = line.stages(pass);
    let lanes = line.threads.min(32);
    let in_stage = |stage: &Stage| {
        let idle = f64::from(stage.flies().next_multiple_of(lanes)) / f64::from(stage.flies());
        (of_stage(stage, arithmetic) + EXCHANGE) * idle
    };
    // Gaps that are not a multiple of eight values apart make threads collide on memory banks.
    let collisions =
        if line.pad_every(pass).is_multiple_of(8) { 0.0 } else { 0.4 * EXCHANGE * (stages.len() - 1) as f64 };
    let per_value = 2.0 * (stages.iter().map(in_stage).sum::<f64>() + collisions) + MEMORY;

    let groups = count.div_ceil(line.lines).div_ceil(hardware.compute_units.max(1));
    let at_once = f64::from(groups.min(line.resident));
    let values = f64::from(line.length(pass) * line.lines);
    // Latency hides behind the values in flight, and behind groups that are out of step.
    let in_flight = (at_once * values * f64::from(arithmetic.value_bytes()) / 131_072.0).min(1.0);
    let stalls = in_flight.powf(-0.3) * (1.0 + 0.25 / at_once);
    // With few threads at work, the length of one thread's path counts.
    let path = 128.0 * f64::from(line.points(pass));
    per_value * stalls * (f64::from(groups) * values + 0.25 * path)
}

/// Tiles of columns apart pay once the data outgrows the cache, if walks still divide it well.
pub fn suits_tiles(plan: &Plan, hardware: Hardware) -> bool {
    let at_once = hardware.compute_units * plan.width.resident;
    plan.tiles != Tiles::Apart || plan.spectrum_bytes() > 28 << 20 && plan.runs() * 3 <= at_once
}

pub fn of_plan(plan: &Plan, hardware: Hardware) -> f64 {
    let values = plan.size().words as f64 / 2.0 / f64::from(hardware.compute_units.max(1));
    let middle = if plan.middle > 1 { 2.0 * (2.2 * MEMORY * values + 250_000.0) } else { 0.0 };
    of_line(&plan.width, Pass::Width, plan.arithmetic, plan.columns(), hardware)
        + of_line(&plan.height, Pass::Height, plan.arithmetic, plan.rows() * plan.middle, hardware)
        + middle
}
