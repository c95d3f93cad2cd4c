//! Finds out in a fraction of a second whether a device's FP64 is worth using.

use super::Device;
use super::kernels::Builder;
use super::queue::Queue;
use crate::engine::Result;
use std::time::{Duration, Instant};

const SOURCE: &str = include_str!("../../cl/rates.cl");
const LONG_ENOUGH: Duration = Duration::from_millis(4);

/// A squaring takes about five times as many instructions in integers as in FP64, and they run on
/// two kinds of unit at once. Where an FP64 multiply-add takes this many integer ones, they tie.
pub const BREAK_EVEN: f64 = 5.0;

/// The time of an FP64 multiply-add over that of a 32-bit integer one.
pub fn fp64_slowness(builder: &Builder) -> Result<f64> {
    let Device { compute_units, max_group, .. } = *builder.device;
    let program = builder.program(SOURCE, "-cl-std=CL1.2")?;
    let (sink, mut queue) = (builder.context.buffer(4)?, Queue::new(builder.context, false, None)?);
    let mut time_of = |name: &str| -> Result<f64> {
        let mut kernel = program.kernel(name, max_group.min(64))?;
        kernel.set_buffer(0, &sink)?;
        let mut run = |rounds: u32| -> Result<Duration> {
            let began = Instant::now();
            kernel.set(1, &[rounds])?;
            queue.launch(&kernel, compute_units.saturating_mul(32))?;
            queue.finish().map(|()| began.elapsed())
        };
        // The first launch may compile, and other programs may hold up any one launch.
        let mut rounds = 1;
        run(rounds)?;
        while rounds < 1 << 24 && (run(rounds)? < LONG_ENOUGH || run(rounds)? < LONG_ENOUGH) {
            rounds *= 4;
        }
        Ok(run(rounds)?.min(run(rounds)?).min(run(rounds)?).as_secs_f64() / f64::from(rounds))
    };
    Ok(time_of("fp64_rate")? / time_of("integer_rate")?)
}
