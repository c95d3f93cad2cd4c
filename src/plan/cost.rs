//! An estimate of a plan's time, fitted on an H100. It only ranks plans; `-tune` measures them.
//!
//! The unit is one arithmetic instruction of one thread.

use super::{Arithmetic, Hardware, LinePlan, Pass, Plan, Size, Stage, Tiles};

/// Reading and writing a value once.
const MEMORY: f64 = 40.0;
/// Passing a value through local memory.
const EXCHANGE: f64 = 7.0;
const LAUNCH: f64 = 250_000.0;
const CACHE_BYTES: u64 = 28 << 20;

/// The work for each word in a form of the NTT, over that in two Mersenne fields. Without cheap low
/// products it follows from the instructions and spills for AMD's cards.
///
/// On an H100 it follows the issue slots: about 1150 for a word in both passes, 950 with FP32, 780 with two
/// primes, and 1080 with three or 1010 with three small ones. A product with a high half takes four, and any other
/// instruction one. Left to itself, that card's compiler gives three primes the registers of two groups.
fn of_form(size: Size, hardware: Hardware) -> f64 {
    let small = if size.small_primes { 0.95 } else { 1.0 };
    match (size.primes, hardware.cheap_low_products) {
        (0, _) if size.hybrid => 0.85,
        (0, _) => 1.0,
        (2, true) => 0.72,
        (2, false) => 0.95,
        (_, true) if hardware.caps_registers => 0.98 * small,
        (_, true) => 1.12 * small,
        (_, false) => 1.4 * small,
    }
}

/// The registers that a thread should have, where a compute unit gets so many `groups` in all.
pub fn registers(line: &LinePlan, pass: Pass, size: Size, groups: u32) -> u32 {
    let points = line.points(pass);
    match size.arithmetic {
        // The carries need room too. Wider groups do better with two at once and a few spills.
        Arithmetic::Fp64 if pass == Pass::Width && points == 16 && line.group() <= 128 => 168,
        Arithmetic::Fp64 if pass == Pass::Width && points == 8 && line.group() <= 128 => 96,
        // Only the first stage holds that many, and it needs little else.
        Arithmetic::Fp64 if points == 20 => 128,
        Arithmetic::Fp64 => (32 + 6 * points).next_multiple_of(8),
        // The height pass holds half of each value at a time.
        Arithmetic::Ntt if pass == Pass::Height && size.primes == 3 => {
            if (193..=256).contains(&line.group()) { 80 } else { 96 }
        }
        // With 128, groups of these sizes would leave a unit short of 16 warps. A few spills cost less.
        Arithmetic::Ntt
            if pass == Pass::Height
                && matches!((line.group(), groups), (129..=192, 6..) | (257..=320, _)) =>
        {
            96
        }
        Arithmetic::Ntt => 128,
    }
}

/// Instructions per value in a butterfly and its twiddles.
fn of_stage(stage: &Stage, arithmetic: Arithmetic) -> f64 {
    let radix = f64::from(stage.radix);
    // In FP64, shapes with a short coprime stage were measured to be no faster than those with twiddles.
    let no_gain = arithmetic == Arithmetic::Fp64 && stage.coprime && stage.radix < 15;
    let has_twiddles = stage.is_twiddled() || no_gain;
    let twiddled = if has_twiddles { (radix - 1.0) / radix } else { 0.0 };
    match arithmetic {
        Arithmetic::Fp64 => {
            let butterfly =
                [0., 0., 2., 4., 4., 6.4, 6., 8.6, 6.5, 8.9, 8.4, 12.7, 8., 14.8, 10.6, 10.4, 9., 0., 10.9];
            butterfly[stage.radix as usize] + twiddled * (4.0 + 4.0 / f64::from(stage.twins))
        }
        Arithmetic::Ntt => {
            let butterfly = [0., 0., 2., 7., 4., 12., 0., 17., 6., 21.];
            let corrections =
                if stage.has_common && stage.has_own { 1.0 / f64::from(stage.twins) } else { 0.0 };
            2.0 * (butterfly[stage.radix as usize] + 11.0 * twiddled * (1.0 + corrections))
        }
    }
}

/// What was measured to slow a line down and is not counted in instructions, as a factor.
fn handicap(line: &LinePlan, pass: Pass, size: Size, hardware: Hardware) -> f64 {
    let (first, last) = (line.radices[0], line.last_radix());
    let penalty = |applies: bool, factor: f64| if applies { factor } else { 1.0 };
    let (fp64, warps) = (size.arithmetic == Arithmetic::Fp64, line.group().div_ceil(32) * line.resident);
    let group_barriers =
        (1..line.radices.len()).filter(|&stage| !line.suits_teams(pass, stage, 32)).count() as i32;
    // Gaps that are not a multiple of eight values apart make threads collide on memory banks.
    penalty(!line.pad_every(pass).is_multiple_of(8), 1.1)
        * penalty(!line.whole, 1.04)
        * penalty(line.points(pass) == 18, 1.08)
        // An odd second radix rules out tiles of columns apart, unless it is coprime. FP64 is slower even then.
        * penalty(pass == Pass::Height && !line.radices[1].is_multiple_of(2) && (fp64 || line.coprime_stages() == 0), 1.05)
        * penalty(line.radices.contains(&2), 1.05)
        * if fp64 { 1.0001f64 } else { 1.01 }.powi(group_barriers)
        // Integer kernels are bound by arithmetic, so the fullest quarter of a unit sets the pace.
        * penalty(!fp64, (f64::from(warps.next_multiple_of(4)) / f64::from(warps)).powf(0.75))
        // The spills that `registers` accepts.
        * penalty(!fp64 && size.primes == 0 && 128 * 32 * warps > hardware.unit_registers, 1.07)
        // Three groups of whole rows lose far less to stalls than `of_line` expects.
        * penalty(!fp64 && line.whole && (line.group(), line.resident) == (128, 3), 0.87)
        // The primes of up to 29 bits wait more for memory, which narrow groups hide better.
        * penalty(size.primes > 0 && pass == Pass::Width && line.group() > 128, 1.06)
        * penalty(size.primes > 0 && pass == Pass::Width && last == 8, 1.05)
        * penalty(pass == Pass::Width && last == 16, 1.04)
        * penalty(pass == Pass::Width && first == 16 && line.group() > 128, 1.08)
        // Narrow groups mean many short walks, each with its border.
        * penalty(pass == Pass::Width && fp64 && line.group() < 128, (128.0 / f64::from(line.group())).powf(0.25))
        * penalty(pass == Pass::Height && fp64 && last < 8, 1.02)
        // A group that is alone on its unit hides none of its exchanges.
        * penalty(fp64 && line.resident == 1 && line.radices.len() == 4, 1.04)
        // These ends of a line leave 8-byte parts on the same banks, or take two short rounds.
        * penalty(pass == Pass::Width && line.radices.ends_with(&[4, 4]), 1.015)
        * penalty(!fp64 && line.coprime_stages() > 0 && line.radices.ends_with(&[4, 4]), 1.015)
        // Among equals, a large radix first: the later ones have more twiddles to load.
        * line.radices.windows(2).map(|pair| penalty(pair[0] < pair[1], 1.001)).product::<f64>()
}

/// The time in which a compute unit does its share of `count` lines, there and back.
pub fn of_line(line: &LinePlan, pass: Pass, size: Size, count: u32, hardware: Hardware) -> f64 {
    let arithmetic = size.arithmetic;
    let (lanes, saved) = (line.threads.min(32), if arithmetic == Arithmetic::Fp64 { 0.7 } else { 0.2 });
    let in_stage = |stage: &Stage| {
        // Threads without a butterfly take up room. An idle warp saves its time in FP64, but little
        // with integers, where the other quarters of its unit take as long as before.
        let with_idle = |unit: u32| {
            f64::from(stage.butterflies().next_multiple_of(unit)) / f64::from(stage.butterflies())
        };
        (of_stage(stage, arithmetic) + EXCHANGE)
            * (saved * with_idle(lanes) + (1.0 - saved) * with_idle(line.threads))
    };
    let per_value = 2.0 * line.stages(pass).iter().map(in_stage).sum::<f64>() + MEMORY;

    let groups = count.div_ceil(line.lines).div_ceil(hardware.compute_units);
    let at_once = f64::from(groups.min(line.resident));
    // A last wave that is not full leaves the integer units short of warps.
    let spare = f64::from(groups.next_multiple_of(groups.min(line.resident)) - groups);
    // Four rows of three primes were still faster three at a time than in two pairs.
    let is_short = arithmetic == Arithmetic::Ntt && (size.primes, line.resident, groups) != (3, 3, 4);
    let groups = f64::from(groups) + if is_short { 0.5 * spare } else { 0.0 };
    let values = f64::from(line.length(pass) * line.lines);
    // Latency hides behind groups that are out of step, and for the integers behind the values in flight.
    let stalls = match arithmetic {
        Arithmetic::Fp64 => 1.0 + 0.8 / at_once,
        Arithmetic::Ntt => (at_once * values / 4096.0).min(1.0).powf(-0.3) * (1.0 + 0.4 / at_once),
    };
    // With few threads at work, the length of one thread's path counts.
    let path = 32.0 * f64::from(line.points(pass));
    per_value * stalls * handicap(line, pass, size, hardware) * (groups * values + path)
}

/// Tiles of columns apart pay once the data outgrows the cache, if walks still divide it well.
/// A middle pass is fastest on whole cache lines, so without tiles.
pub fn suits_tiles(plan: &Plan, hardware: Hardware) -> bool {
    let at_once = hardware.compute_units * plan.width.resident;
    // The gain starts a little before: 3% at 2M words of integers, 6% at 3.25M of FP64.
    let large = plan.spectrum_bytes() > CACHE_BYTES * 5 / 6;
    match plan.tiles {
        Tiles::None => true,
        _ if plan.middle > 1 => false,
        Tiles::Neighbours => true,
        // Blocks make no difference to values that have a plane of 8 bytes.
        Tiles::Blocked if plan.size().value_bytes() == 24 || !hardware.large_cache => false,
        Tiles::Apart | Tiles::Blocked => large && plan.runs() * 3 <= at_once,
    }
}

pub fn of_plan(plan: &Plan, hardware: Hardware) -> f64 {
    let values = plan.size().words as f64 / 2.0 / f64::from(hardware.compute_units);
    let middle = if plan.middle > 1 {
        let stage = Stage { radix: plan.middle, ..plan.height.stages(Pass::Height)[0] };
        2.0 * ((4.5 * MEMORY + of_stage(&stage, plan.arithmetic)) * values + LAUNCH)
    } else {
        0.0
    };
    // Data that outgrows the cache is slower to move, and more so without tiles of columns apart.
    let traffic = match plan.tiles {
        _ if plan.spectrum_bytes() <= CACHE_BYTES => 0.5 * MEMORY * values,
        Tiles::Apart | Tiles::Blocked => 2.0 * MEMORY * values,
        _ => 3.0 * MEMORY * values,
    };
    let lines = of_line(&plan.width, Pass::Width, plan.size(), plan.columns(), hardware)
        + of_line(&plan.height, Pass::Height, plan.size(), plan.rows() * plan.middle, hardware);
    lines * of_form(plan.size(), hardware) + middle + traffic
}
