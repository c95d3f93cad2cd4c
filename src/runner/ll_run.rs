//! Drives a Lucas-Lehmer test from its savefile to its last term.
//!
//! A checkpoint is written once its round-off, its two readings and its value are in order. The Jacobi check
//! takes far longer, so it follows on a thread of its own, for as many checkpoints as it has time for.
//! When it fails, the test goes back to the last term that passed.
//!
//! That check misses half of all errors, so the plan is also tried between stretches of the test. When a
//! trial fails, the test goes back to where the last one passed.

use super::background::Background;
use super::saves::{Saves, Slot};
use super::trials::has_plan;
use super::watch::Watch;
use super::{Leg, Mark, Report, Settings};
use crate::engine::{Register, Step};
use crate::residue::Exponent;
use crate::store::ReadError;
use crate::theory::ll::{self, Term};
use crate::theory::machine::{Checked, Fault, Halt, Machine, Result, Symptom, judge_roundoff};
use crate::theory::{shift, trial};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The Jacobi thread rests this many times as long as it worked, which keeps it near 5% of a core.
const JACOBI_REST: u32 = 20;
/// Up to here a Jacobi check takes about a second, and a run that stops waits for it.
const QUICK_JACOBI: u64 = 4_000_000;
/// The last checkpoint lies this far before the end. A prime is confirmed from it.
const LAST_LEG: u64 = 1000;
/// A trial follows the first checkpoint after this many intervals, or after `TRIAL_INTERVAL`.
const SAVES_PER_TRIAL: u32 = 5;
const TRIAL_INTERVAL: Duration = Duration::from_secs(600);
/// Such a trial has at most one squaring for this many since the last.
const WORK_PER_TRIAL: u64 = 400;
const POLL: Duration = Duration::from_millis(50);

enum Reply {
    Logged(Checked<Report>),
    Saved(Checked<(Term, io::Result<()>)>),
}

struct JacobiVerdict {
    term: Arc<Term>,
    verdict: Checked<()>,
    took: Duration,
}

/// A term in a register, times 2^`shift`.
#[derive(Clone, Copy)]
struct Held {
    register: Register,
    iteration: u64,
    shift: u64,
}

impl Held {
    fn load(machine: &mut Machine, term: &Term, shift: u64) -> Result<Self> {
        Ok(Self { register: machine.load(&term.value.shifted(shift))?, iteration: term.iteration, shift })
    }

    /// Does one stretch toward `goal`.
    fn advance(&mut self, machine: &mut Machine, goal: u64) -> Result<()> {
        let done =
            machine.stretch(self.register, Step::MinusTwo { shift: self.shift }, goal - self.iteration)?;
        self.iteration += done;
        self.shift = shift::after(machine.exponent(), self.shift, done);
        Ok(())
    }

    fn read(&self, machine: &mut Machine) -> Result<Term> {
        Ok(Term {
            iteration: self.iteration,
            value: machine.snapshot(self.register, self.shift)?.into_residue(),
        })
    }

    /// Goes on to the end, and returns the last term once the CPU has repeated the step that led to it.
    fn finish(&mut self, machine: &mut Machine) -> Result<Term> {
        let last = ll::last_iteration(machine.exponent());
        while self.iteration < last - 1 {
            self.advance(machine, last - 1)?;
        }
        let before = self.read(machine)?;
        self.advance(machine, last)?;
        let term = self.read(machine)?;
        judge_roundoff(machine.engine.take_roundoff()?, last)?;
        term.check_possible().and_then(|()| term.check_last_step(&before))?;
        Ok(term)
    }
}

pub struct LlRun<'a> {
    pub saves: Saves,
    settings: &'a Settings,
    exponent: Exponent,
    total: u64,
    /// Where `-iters` ends the run; known once the first iteration is.
    limit: Option<u64>,
    latest: Option<Arc<Term>>,
    /// The last term that passed the Jacobi check.
    trusted: Option<Arc<Term>>,
    /// The savefile that the run began with, and its iteration.
    loaded: Option<(PathBuf, u64)>,
    disk: Background<Reply>,
    jacobi: Background<JacobiVerdict>,
    next_jacobi: Instant,
    last_trial: Instant,
}

impl<'a> LlRun<'a> {
    pub fn new(exponent: Exponent, saves: Saves, settings: &'a Settings) -> Self {
        Self {
            saves,
            settings,
            exponent,
            total: ll::last_iteration(exponent),
            limit: None,
            latest: None,
            trusted: None,
            loaded: None,
            disk: Background::new(),
            jacobi: Background::new(),
            next_jacobi: Instant::now(),
            last_trial: Instant::now(),
        }
    }

    /// The iteration and res64 that the next run will start from.
    pub fn saved(&self) -> Option<(u64, u64)> {
        self.latest.as_ref().map(|term| (term.iteration, term.value.res64()))
    }

    /// Returns the last term. Whatever the ending, no write is left under way.
    pub fn attempt(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Term>> {
        if std::mem::take(&mut watch.recovery.plan_condemned) {
            self.forsake_untried(watch);
        }
        self.saves.record_state(watch);
        let start = self.restore(watch);
        // What was not computed under trials, as by GMP or by another program, has to be believed.
        let passed = &mut self.saves.state.trial_passed;
        *passed = has_plan(machine).then(|| passed.unwrap_or(u64::MAX).min(start.iteration));
        let ending = watch.admit(machine, start.iteration).and_then(|()| self.drive(&start, machine, watch));
        let settled = self.collect(watch, Duration::MAX);
        if let Err(Halt::Fault(Fault { symptom: Symptom::Trial, iteration, .. })) = ending {
            let errors = &mut watch.recovery.errors;
            errors.mismatch =
                errors.mismatch.saturating_add((self.saves.state.trial_passed < Some(iteration)).into());
            // Now, since a restart on a safer plan would pass its trial and believe the savefiles.
            self.forsake_untried(watch);
        }
        ending.and_then(|leg| settled.map(|()| leg))
    }

    /// Gives up all that came after the last trial that passed. No write may be under way.
    fn forsake_untried(&mut self, watch: &mut Watch) {
        let Some(passed) = self.saves.state.trial_passed else { return };
        self.saves.reject_after(
            passed,
            "it comes from a plan that has erred since its last passed trial",
            watch,
        );
        self.saves.state.jacobi_passed.retain(|&iteration| iteration <= passed);
        self.jacobi = Background::new();
        (self.latest, self.trusted, self.loaded) = (None, None, None);
    }

    /// Tries the plan after the checkpoint at `iteration`, if that is due or the run is `pausing`.
    fn vouch(
        &mut self,
        iteration: u64,
        pausing: bool,
        machine: &mut Machine,
        watch: &mut Watch,
    ) -> Result<()> {
        let Some(passed) = self.saves.state.trial_passed else { return Ok(()) };
        let work = iteration.saturating_sub(passed);
        let due = self.last_trial.elapsed() >= (self.saves.interval() * SAVES_PER_TRIAL).min(TRIAL_INTERVAL);
        let most = self.settings.iterations.filter(|_| pausing).unwrap_or(work / WORK_PER_TRIAL);
        if !(pausing || due) || !watch.try_plan(machine, most, iteration)? {
            return Ok(());
        }
        self.last_trial = Instant::now();
        watch.recovery.failed_trials = 0;
        self.collect(watch, Duration::MAX)?;
        if self.saves.failure().is_none() {
            self.saves.state.trial_passed = Some(iteration);
            self.saves.record_state(watch);
        }
        watch.start_lap(iteration);
        Ok(())
    }

    fn restore(&mut self, watch: &mut Watch) -> Arc<Term> {
        if let Some(latest) = &self.latest {
            return latest.clone();
        }
        let term = if let Some((path, savefile)) = self.saves.newest(watch) {
            self.saves.resumed(&path, &savefile.header, watch);
            let term = Arc::new(Term { iteration: savefile.header.iteration, value: savefile.value });
            self.loaded = Some((path, term.iteration));
            self.start_jacobi(term.clone(), |term| {
                term.check_possible().and_then(|()| term.check_jacobi_of_stored())
            });
            term
        } else {
            self.trusted.insert(Arc::new(Term::first(self.exponent))).clone()
        };
        self.limit.get_or_insert(term.iteration.saturating_add(self.settings.iterations.unwrap_or(u64::MAX)));
        self.latest.insert(term).clone()
    }

    fn shift_at(&self, iteration: u64) -> u64 {
        shift::after(self.exponent, self.saves.state.first_shift, iteration)
    }

    fn drive(&mut self, start: &Term, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Term>> {
        let mut data = Held::load(machine, start, self.shift_at(start.iteration))?;
        let mut safe = Held::load(machine, start, data.shift)?;
        watch.start_lap(start.iteration);
        match self.square(&mut data, &mut safe, machine, watch) {
            Err(Halt::Stopped) => {
                watch.measure(machine, data.iteration)?;
                self.checkpoint(data, machine, watch)?;
                self.wind_down(machine, watch).and(Err(Halt::Stopped))
            }
            Err(halt @ Halt::NearLimit(_)) => self.checkpoint(safe, machine, watch).and(Err(halt)),
            ending => ending,
        }
    }

    /// `safe` follows `data` to each iteration at which the round-off is found in order.
    fn square(
        &mut self,
        data: &mut Held,
        safe: &mut Held,
        machine: &mut Machine,
        watch: &mut Watch,
    ) -> Result<Leg<Term>> {
        let log_interval = self.settings.log_interval;
        let limit = self.limit.filter(|&limit| limit < self.total);
        let last_leg = self.total.saturating_sub(LAST_LEG);
        while data.iteration < self.total - 1 {
            let next_log = (data.iteration / log_interval + 1).saturating_mul(log_interval);
            let fixed_saves = [limit, Some(last_leg), watch.recovery.recheck_at()];
            let stops = fixed_saves.into_iter().flatten().filter(|&stop| stop > data.iteration);
            data.advance(machine, stops.fold(next_log.min(self.total - 1), u64::min))?;
            self.collect(watch, Duration::ZERO)?;
            self.hear_jacobi(watch, Duration::ZERO)?;
            watch.tick(data.iteration);
            let due = self.saves.is_due() && self.disk.is_idle() && data.iteration < last_leg;
            let save = due || fixed_saves.contains(&Some(data.iteration));
            if save || data.iteration == next_log {
                let report = watch.measure(machine, data.iteration)?;
                machine.engine.copy(safe.register, data.register)?;
                *safe = Held { register: safe.register, ..*data };
                self.log(*data, machine, report)?;
            }
            if save {
                self.checkpoint(*data, machine, watch)?;
                self.vouch(data.iteration, Some(data.iteration) == limit, machine, watch)?;
            }
            if Some(data.iteration) == limit {
                self.wind_down(machine, watch)?;
                let (iteration, res64) = self.saved().unwrap_or_default();
                return Ok(Leg::Paused { iteration, res64 });
            }
        }
        self.conclude(data, machine, watch).map(Leg::Done)
    }

    fn log(&mut self, data: Held, machine: &mut Machine, report: Report) -> Result<()> {
        let value = machine.snapshot(data.register, data.shift)?;
        self.disk.submit(move || {
            let term = Term { iteration: data.iteration, value: value.into_residue() };
            Reply::Logged(term.check_possible().map(|()| Report { res64: term.value.res64(), ..report }))
        });
        Ok(())
    }

    fn checkpoint(&mut self, held: Held, machine: &mut Machine, watch: &Watch) -> Result<()> {
        let iteration = held.iteration;
        if iteration == self.total || self.latest.as_ref().is_some_and(|latest| latest.iteration >= iteration)
        {
            return Ok(());
        }
        let reading = machine.read_twice(held.register, held.shift, iteration)?;
        let write = self.saves.prepare(Slot::Generation, iteration, 0, 0, watch.recovery.errors);
        self.saves.start_interval(&watch.recovery.errors);
        self.disk.submit(move || {
            Reply::Saved(reading.into_residue().and_then(|value| {
                let term = Term { iteration, value };
                term.check_possible()?;
                let written = write(&term.value);
                Ok((term, written))
            }))
        });
        Ok(())
    }

    /// Acts on the replies that come within `patience`. After a fault, all later ones are void.
    fn collect(&mut self, watch: &mut Watch, patience: Duration) -> Result<()> {
        while let Some(reply) = self.disk.reply(patience) {
            match reply {
                Reply::Logged(Ok(report)) => watch.observer.report(&report),
                Reply::Saved(Ok((term, written))) => {
                    self.saves.written(written, watch);
                    let term = self.latest.insert(Arc::new(term)).clone();
                    // The last term gets its own check, which must not wait behind another.
                    let has_time = self.jacobi.is_idle()
                        && Instant::now() >= self.next_jacobi
                        && term.iteration + LAST_LEG < self.total;
                    if has_time || watch.recovery.recheck_at() == Some(term.iteration) {
                        self.start_jacobi(term, Term::check_jacobi);
                    }
                }
                Reply::Logged(Err(fault)) | Reply::Saved(Err(fault)) => {
                    self.disk.discard();
                    return Err(fault.into());
                }
            }
        }
        Ok(())
    }

    fn start_jacobi(&mut self, term: Arc<Term>, check: fn(&Term) -> Checked<()>) {
        self.jacobi.submit(move || {
            let began = Instant::now();
            JacobiVerdict { verdict: check(&term), took: began.elapsed(), term }
        });
    }

    fn hear_jacobi(&mut self, watch: &mut Watch, patience: Duration) -> Result<()> {
        let Some(JacobiVerdict { term, verdict, took }) = self.jacobi.reply(patience) else { return Ok(()) };
        self.next_jacobi = Instant::now() + took * JACOBI_REST;
        if let Err(fault) = verdict {
            let progress = watch.progress_at(term.iteration);
            watch.observer.report(&Report {
                progress,
                res64: term.value.res64(),
                mark: Mark::Failed,
                roundoff: None,
            });
            self.distrust(watch);
            return Err(fault.into());
        }
        watch.note(format!("the Jacobi check passed at iteration {}", term.iteration));
        watch.recovery.advanced_to(term.iteration);
        if term.iteration < self.total {
            let passed = &mut self.saves.state.jacobi_passed;
            let before = passed.iter().copied().filter(|&before| before < term.iteration).max();
            *passed = before.into_iter().chain([term.iteration]).collect();
            self.trusted = Some(term);
        }
        Ok(())
    }

    /// Gives up all that came after the last term that passed. If none has, the savefile was wrong.
    fn distrust(&mut self, watch: &mut Watch) {
        self.disk.discard();
        self.jacobi = Background::new();
        self.latest = self.trusted.clone();
        let mut last_good = self.trusted.as_ref().map(|term| term.iteration);
        if let (None, Some((path, iteration))) = (last_good, self.loaded.take()) {
            self.saves.reject(&path, &ReadError::Damaged("its value fails the Jacobi check".into()), watch);
            (last_good, self.limit) = (Some(iteration), None);
            // This says nothing about today's hardware, and the savefiles will run out.
            watch.recovery.advanced_to(u64::MAX);
        }
        if let Err(error) = self.saves.shelf.set_aside_after(last_good.unwrap_or(0)) {
            self.saves.written(Err(error), watch);
        }
    }

    fn await_jacobi(&mut self, machine: &Machine, watch: &mut Watch) -> Result<()> {
        while !self.jacobi.is_idle() {
            self.hear_jacobi(watch, POLL)?;
            machine.heed_stop()?;
        }
        Ok(())
    }

    /// A check that is cut short by the stop is made by the next run, when it loads the savefile.
    fn wind_down(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        if self.exponent.get() > QUICK_JACOBI {
            return Ok(());
        }
        machine.defer_stop(Duration::from_secs(2));
        self.await_jacobi(machine, watch)
    }

    fn conclude(&mut self, data: &mut Held, machine: &mut Machine, watch: &mut Watch) -> Result<Term> {
        self.collect(watch, Duration::MAX)?;
        let report = watch.measure(machine, data.iteration)?;
        let last = data.finish(machine)?;
        self.start_jacobi(Arc::new(last.clone()), Term::check_jacobi);
        watch.try_plan(machine, trial::length(self.total), self.total)?;
        self.await_jacobi(machine, watch)?;
        if let Some(from) = self.latest.as_ref().filter(|_| last.value.is_zero()) {
            let shift =
                (self.shift_at(from.iteration) + fastrand::u64(1..self.exponent.get())) % self.exponent.get();
            watch.note(format!(
                "the last term is zero; confirming it from iteration {} with another shift",
                from.iteration
            ));
            let again = Held::load(machine, from, shift)?.finish(machine)?;
            if again != last {
                return Err(Fault::new(Symptom::Mismatch, self.total, &[&again.value]).into());
            }
        }
        let progress = watch.progress_at(self.total);
        watch.observer.report(&Report { progress, res64: last.value.res64(), mark: Mark::Passed, ..report });
        Ok(last)
    }
}
