//! `-bench`: the time per squaring of a PRP test, with its checks.

use super::Setup;
use crate::device::Device;
use crate::driver::Settings;
use crate::engine::{Backend, Engine};
use crate::reference::Cpu;
use crate::residue::Exponent;
use crate::work;
use anyhow::{Result, ensure};
use std::time::Duration;

/// Without `-iters`, a short trial finds the number of squarings that take about this long.
const DURATION: Duration = Duration::from_secs(3);
const TRIAL_ITERATIONS: u64 = 40;

pub fn bench(
    setup: &Setup,
    device: Option<&Device>,
    exponents: &[Exponent],
    iters: Option<u64>,
    workers: usize,
) -> Result<()> {
    let backend =
        || -> Box<dyn Backend> { device.map_or(Box::new(Cpu), |device| Box::new(setup.gpu(device))) };
    let mut backends: Vec<Box<dyn Backend>> = (0..workers.max(1)).map(|_| backend()).collect();
    for &exponent in exponents {
        let mut engines =
            backends.iter_mut().map(|backend| backend.open(exponent)).collect::<Result<Vec<_>, _>>()?;
        let iterations = iters.map_or_else(|| fitting_iterations(setup, &mut engines[..1]), Ok)?;
        let Some(runs) = work::bench(&mut engines, iterations, None, setup.stop)? else { return Ok(()) };
        ensure!(runs.iter().all(|run| run.passed), "exponent {exponent}: the Gerbicz check failed");

        // Each test makes one full check for each savefile.
        let checks: Duration = runs.iter().map(|run| run.check).sum();
        let elapsed = runs.iter().map(|run| run.elapsed).max().unwrap_or_default();
        let seconds =
            elapsed.as_secs_f64() * (1.0 + checks.div_duration_f64(Settings::new("").save_interval));
        let microseconds = seconds * 1e6 / iterations as f64 / runs.len() as f64;
        let worst = runs.iter().filter_map(|run| run.worst_roundoff).reduce(f64::max);
        let roundoff = worst.map(|worst| format!(", round-off {worst:.3}")).unwrap_or_default();
        let shared = if runs.len() > 1 { format!(" over {} workers", runs.len()) } else { String::new() };
        (setup.print)(&format!(
            "{exponent}: {microseconds:.1} us per squaring{shared}, res64 {:016x} at {iterations}{roundoff} ({})",
            runs[0].res64,
            engines[0].describe().label
        ));
    }
    Ok(())
}

/// A round number.
fn fitting_iterations(setup: &Setup, engine: &mut [Box<dyn Engine>]) -> Result<u64> {
    let trial = work::bench(engine, TRIAL_ITERATIONS, Some(TRIAL_ITERATIONS / 4), setup.stop)?;
    let each = trial.map_or(DURATION, |trial| trial[0].elapsed / TRIAL_ITERATIONS as u32);
    let fitting = (DURATION.as_nanos() / each.as_nanos().max(1)) as u64;
    Ok([100_000, 30_000, 10_000, 2_000, 1_000, 100]
        .into_iter()
        .find(|&count| count <= 2 * fitting)
        .unwrap_or(TRIAL_ITERATIONS))
}
