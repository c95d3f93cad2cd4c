//! The time of a squaring, for comparing plans.

use crate::engine::{Engine, Result, Step};
use crate::transform::engine::DeviceEngine;
use crate::transform::probe;
use std::time::{Duration, Instant};

const TIMING: Duration = Duration::from_millis(200);

/// Microseconds per squaring.
pub fn time(engine: &mut DeviceEngine) -> Result<f64> {
    let x = engine.load(&probe::dense(engine.exponent()))?;
    let mut count = 1;
    loop {
        let began = Instant::now();
        engine.square(x, Step::Plain, count)?;
        engine.finish()?;
        if began.elapsed() >= TIMING {
            engine.release(x);
            return Ok(began.elapsed().as_secs_f64() * 1e6 / count as f64);
        }
        count *= 2;
    }
}
