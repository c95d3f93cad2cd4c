//! Checked squarings that are no job and write no file: `-bench` and `-stress`.

use super::supervisor::Supervisor;
use super::watch::Watch;
use super::{Mark, Observer, Progress, Report, RunError};
use crate::engine::{self, Backend, Engine, Step};
use crate::residue::{Exponent, Residue};
use crate::theory::finding::prp_base;
use crate::theory::gerbicz::{Chain, default_block};
use crate::theory::machine::{self, Halt, Machine};
use crate::theory::trial::dense_value;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// What `-stress` runs, with the time per squaring at the first above which a device is too slow for it.
const STRESS_EXPONENTS: [(u64, Duration); 3] = [
    (1_257_787, Duration::MAX),
    (20_996_011, Duration::from_micros(1000)),
    (136_279_841, Duration::from_micros(250)),
];
const STRESS_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const STRESS_BLOCK_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bench {
    /// For all the iterations, with their Gerbicz multiplications, without set-up and the closing check.
    pub elapsed: Duration,
    /// What the closing check took. A run pays at most this once per checkpoint.
    pub check: Duration,
    pub res64: u64,
    pub worst_roundoff: Option<f64>,
    pub passed: bool,
}

/// Checks a chain at its next block edge.
fn passes(chain: &mut Chain, machine: &mut Machine) -> machine::Result<(bool, Duration)> {
    chain.advance_to(machine, chain.iteration().next_multiple_of(chain.block()))?;
    chain.held_res64(machine)?;
    let began = Instant::now();
    match chain.check_now(machine, None) {
        Err(Halt::Fault(_)) => Ok((false, began.elapsed())),
        checked => checked.map(|_| (true, began.elapsed())),
    }
}

/// Runs a chain on each machine at once. No set-up or check of one falls into the time of another.
fn timed_chains(
    machines: &mut [Machine],
    iterations: u64,
    block: Option<u64>,
) -> machine::Result<Vec<Bench>> {
    let bases: Vec<Residue> = machines.iter().map(|machine| prp_base(machine.exponent())).collect();
    let mut runs = Vec::new();
    for (machine, base) in machines.iter_mut().zip(&bases) {
        let block = block.unwrap_or_else(|| default_block(base.exponent()).min(iterations.max(2)));
        let chain = Chain::start(machine, base, block, 0)?;
        machine.engine.take_roundoff()?;
        runs.push((chain, machine));
    }
    let began = Instant::now();
    let run = |(chain, machine): &mut (Chain, &mut Machine)| {
        chain.advance_to(machine, iterations)?;
        Ok((chain.held_res64(machine)?, began.elapsed()))
    };
    let ends: Vec<(u64, Duration)> = std::thread::scope(|scope| {
        let threads: Vec<_> = runs.iter_mut().map(|each| scope.spawn(move || run(each))).collect();
        let lost = |_| engine::EngineError::Device("a worker ended early".to_owned());
        threads.into_iter().map(|thread| thread.join().map_err(lost)?).collect::<machine::Result<_>>()
    })?;
    let conclude = |((mut chain, machine), (res64, elapsed)): ((Chain, &mut Machine), _)| {
        let (passed, check) = passes(&mut chain, machine)?;
        Ok(Bench { elapsed, check, res64, worst_roundoff: machine.engine.take_roundoff()?, passed })
    };
    runs.into_iter().zip(ends).map(conclude).collect()
}

/// Squares 3 `iterations` times on each engine, as a PRP test does. `None` if it was stopped.
pub fn bench(
    engines: &mut [Box<dyn Engine>],
    iterations: u64,
    block: Option<u64>,
    stop: &AtomicBool,
) -> engine::Result<Option<Vec<Bench>>> {
    let mut machines: Vec<_> = engines.iter_mut().map(|engine| Machine::new(engine.as_mut(), stop)).collect();
    let benches = match timed_chains(&mut machines, iterations, block) {
        Err(Halt::Engine(error)) => return Err(error),
        ending => ending.ok(),
    };
    machines.iter_mut().for_each(Machine::release_all);
    Ok(benches)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stress {
    pub exponent: Exponent,
    pub squarings: u64,
    pub passed_checks: u32,
    /// The device is stable if this is 0 and a check has passed.
    pub failed_checks: u32,
    pub worst_roundoff: Option<f64>,
    pub elapsed: Duration,
}

pub fn time_per_squaring(machine: &mut Machine) -> machine::Result<Duration> {
    let x = machine.load(&dense_value(machine.exponent()))?;
    machine.square(x, Step::Plain, 1)?;
    machine.engine.res64(x)?;
    let (began, mut done) = (Instant::now(), 0);
    while began.elapsed() < STRESS_BLOCK_TIME / 2 {
        done += machine.stretch(x, Step::Plain, u64::MAX)?;
    }
    machine.engine.res64(x)?;
    machine.release(x);
    Ok(began.elapsed().div_f64(done as f64))
}

/// The exponents that suit the device, the most demanding last.
fn suitable_exponents(backend: &mut dyn Backend, stop: &AtomicBool) -> Result<Vec<Exponent>, RunError> {
    let candidates =
        STRESS_EXPONENTS.iter().filter_map(|&(bits, slowest)| Some((Exponent::new(bits)?, slowest)));
    let mut suitable = Vec::new();
    let mut speed = Duration::ZERO;
    for (exponent, slowest) in candidates {
        if suitable.is_empty() {
            speed = match time_per_squaring(&mut Machine::new(backend.open(exponent)?.as_mut(), stop)) {
                Err(Halt::Engine(error)) => return Err(error.into()),
                timed => timed.unwrap_or(Duration::MAX),
            };
        }
        suitable.extend((speed <= slowest).then_some(exponent));
    }
    Ok(suitable)
}

/// A failed check is counted, not recovered from: the chain just begins again.
fn burn_in(
    stress: &mut Stress,
    duration: Duration,
    machine: &mut Machine,
    watch: &mut Watch,
) -> machine::Result<()> {
    let per_iteration = time_per_squaring(machine)?;
    let block = (STRESS_BLOCK_TIME.div_duration_f64(per_iteration) as u64).clamp(2, 1000);
    let total = duration.div_duration_f64(per_iteration) as u64;
    // Above 1 and below M - 1, so that the chain cannot be constant.
    let origin = Some(dense_value(stress.exponent))
        .filter(|_| stress.exponent.get() > 64)
        .unwrap_or_else(|| prp_base(stress.exponent));
    let mut chain = Chain::start(machine, &origin, block, 0)?;
    let began = Instant::now();
    loop {
        let (first, until) = (chain.iteration(), (began.elapsed() + STRESS_CHECK_INTERVAL).min(duration));
        let progress = |chain: &Chain| {
            let iteration = stress.squarings + chain.iteration() - first;
            Progress { iteration, total: total.max(iteration), per_iteration, errors: stress.failed_checks }
        };
        while chain.iteration() == first || began.elapsed() < until {
            chain.advance_to(machine, chain.iteration() + block)?;
            watch.observer.progress(&progress(&chain));
        }
        let (passed, _) = passes(&mut chain, machine)?;
        let (res64, roundoff) = (chain.held_res64(machine)?, machine.engine.take_roundoff()?);
        let report = Report {
            progress: progress(&chain),
            res64,
            mark: if passed { Mark::Passed } else { Mark::Failed },
            roundoff,
        };
        watch.observer.report(&report);
        stress.squarings = report.progress.iteration;
        stress.worst_roundoff = roundoff.into_iter().chain(stress.worst_roundoff).reduce(f64::max);
        stress.elapsed = began.elapsed();
        if passed {
            stress.passed_checks += 1;
        } else {
            stress.failed_checks += 1;
            machine.release_all();
            chain = Chain::start(machine, &origin, block, 0)?;
        }
        if stress.elapsed >= duration {
            return Ok(());
        }
    }
}

/// `-stress`: checked squarings for `duration`, or until the stop. Without `exponent` it takes the
/// largest of its own that the device has the speed and the memory for.
pub fn stress(
    duration: Duration,
    exponent: Option<Exponent>,
    backend: &mut dyn Backend,
    stop: &AtomicBool,
    observer: &mut dyn Observer,
) -> Result<Stress, RunError> {
    let exponents =
        exponent.map_or_else(|| suitable_exponents(backend, stop), |exponent| Ok(vec![exponent]))?;
    let mut refusal = String::new();
    for exponent in exponents.into_iter().rev() {
        let mut stress = Stress {
            exponent,
            squarings: 0,
            passed_checks: 0,
            failed_checks: 0,
            worst_roundoff: None,
            elapsed: Duration::ZERO,
        };
        match Supervisor::new(exponent, 0, backend, stop, observer)?
            .persist_untried(|machine, watch| burn_in(&mut stress, duration, machine, watch))
        {
            Err(RunError::Refused(reason)) => refusal = reason,
            ending => return ending.map(|_| stress),
        }
    }
    Err(RunError::Refused(refusal))
}
