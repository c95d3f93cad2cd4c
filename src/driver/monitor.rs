//! Keeps the speed, the round-off and the errors of a run, and tells the observer.

use super::inject::Injector;
use super::recovery::Recovery;
use super::{Mark, Observer, Progress, Report};
use crate::os::Stopwatch;
use crate::theory::fault::{Result, judge_roundoff};
use crate::theory::interruptible::Interruptible;
use std::time::Duration;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// A shorter time says little about the speed.
const SHORTEST_LAP: Duration = Duration::from_millis(200);

pub struct Monitor<'a> {
    pub observer: &'a mut dyn Observer,
    pub recovery: Recovery,
    /// Of P-1.
    stage: Option<u8>,
    pub(super) injector: Option<Injector>,
    /// When the current engine last passed a trial, if it has failed none since.
    pub(super) last_trial: Option<Stopwatch>,
    /// `-iters`, which shortens a trial along with the run.
    pub(super) run_length: Option<u64>,
    /// Of the current task.
    pub(super) total: u64,
    pub(super) tag: &'static str,
    lap_start: (Stopwatch, u64),
    /// Of the last whole lap.
    per_iteration: Option<Duration>,
    /// As last measured.
    roundoff: Option<f64>,
    last_progress: Stopwatch,
}

impl<'a> Monitor<'a> {
    pub(super) fn new(observer: &'a mut dyn Observer, total: u64, injector: Option<Injector>) -> Self {
        let now = Stopwatch::now();
        Self {
            observer,
            recovery: Recovery::default(),
            stage: None,
            injector,
            last_trial: None,
            run_length: None,
            total,
            tag: "  ",
            lap_start: (now, 0),
            per_iteration: None,
            roundoff: None,
            last_progress: now,
        }
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        self.observer.note(text.as_ref());
    }

    /// A stage of P-1 begins, with a speed of its own.
    pub fn enter_stage(&mut self, stage: u8) {
        (self.stage, self.per_iteration) = (Some(stage), None);
    }

    /// Squaring begins, or begins again, at `iteration`.
    pub fn start_lap(&mut self, iteration: u64) {
        self.lap_start = (Stopwatch::now(), iteration);
        self.observer.progress(&self.progress_at(iteration));
    }

    fn speed_of_lap(&self, iteration: u64) -> Option<Duration> {
        let (began, first) = self.lap_start;
        (iteration > first).then(|| began.elapsed().div_f64((iteration - first) as f64))
    }

    pub fn progress_at(&self, iteration: u64) -> Progress {
        Progress {
            iteration: iteration.min(self.total),
            total: self.total,
            per_iteration: self.per_iteration.or_else(|| self.speed_of_lap(iteration)).unwrap_or_default(),
            errors: self.recovery.errors.total(),
            stage: self.stage,
        }
    }

    /// The report lacks its res64.
    pub fn report_at(&self, iteration: u64) -> Report {
        let (progress, tag, roundoff) = (self.progress_at(iteration), self.tag, self.roundoff);
        Report { progress, res64: 0, mark: Mark::Unchecked, tag, roundoff }
    }

    /// Cheap enough to call after every stretch.
    pub fn tick(&mut self, iteration: u64) {
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Stopwatch::now();
            self.observer.progress(&self.progress_at(iteration));
        }
    }

    /// Waits for the device, judges its round-off and takes the time.
    pub fn measure(&mut self, engine: &mut Interruptible, iteration: u64) -> Result<Report> {
        let roundoff = engine.take_roundoff()?;
        judge_roundoff(roundoff, iteration)?;
        self.roundoff = roundoff;
        if self.lap_start.0.elapsed() >= SHORTEST_LAP && iteration > self.lap_start.1 {
            self.per_iteration = self.speed_of_lap(iteration);
            self.lap_start = (Stopwatch::now(), iteration);
        }
        Ok(self.report_at(iteration))
    }
}
