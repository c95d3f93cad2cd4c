//! What a task works with: the engine, its checkpoints, and a thread that takes those to the disk
//! without holding up the device.
//!
//! That thread works in order and ends at a fault, so a checkpoint is written only after all that the
//! task gave it before, such as a proof residue.

use super::background::Background;
use super::checkpoints::{Checkpoints, Slot};
use super::{Mark, Monitor, Outline, Report, Res64, Settings};
use crate::theory::Checkpoint;
use crate::theory::fault::{Checked, Fault, Halt, Result};
use crate::theory::interruptible::Interruptible;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

enum Reply {
    Note(Option<String>),
    Logged(Report),
    Saved(Arc<Checkpoint>, Slot, Mark, io::Result<()>),
}

pub struct Run<'a, 'e, 'm> {
    pub engine: &'a mut Interruptible<'e>,
    pub monitor: &'a mut Monitor<'m>,
    pub checkpoints: &'a mut Checkpoints,
    pub(super) outline: &'a Outline,
    pub(super) settings: &'a Settings,
    /// The iteration and res64 at which `-iters` ran out.
    pub(super) paused_at: Option<(u64, u64)>,
    background: Background<Reply>,
    /// The log line of the checkpoint that is under way, and later ones that wait for its verdict.
    pending: Option<Report>,
    held_reports: Vec<Report>,
}

impl<'a, 'e, 'm> Run<'a, 'e, 'm> {
    pub(super) fn new(
        engine: &'a mut Interruptible<'e>,
        monitor: &'a mut Monitor<'m>,
        checkpoints: &'a mut Checkpoints,
        outline: &'a Outline,
        settings: &'a Settings,
    ) -> Self {
        let (background, held_reports) = (Background::new(), Vec::new());
        Self {
            engine,
            monitor,
            checkpoints,
            outline,
            settings,
            paused_at: None,
            background,
            pending: None,
            held_reports,
        }
    }

    /// Runs `chore` in the background. It may return a line for the log.
    pub fn defer(&mut self, chore: impl FnOnce() -> Checked<Option<String>> + Send + 'static) {
        self.background.submit(|| chore().map(Reply::Note));
    }

    /// Computes a value in the background.
    pub fn compute<V: Send + 'static>(&mut self, value: impl FnOnce() -> V + Send + 'static) -> Receiver<V> {
        let (sender, receiver) = mpsc::channel();
        self.defer(move || {
            // Whoever asked may have gone on to a later one.
            let _ = sender.send(value());
            Ok(None)
        });
        receiver
    }

    /// Ends the checkpoint that is under way: in the background, writes what `check` returns. `mark` says
    /// whether that is all the check that it needs.
    pub fn save(&mut self, mark: Mark, check: impl FnOnce() -> Checked<Checkpoint> + Send + 'static) {
        self.write(Slot::Generation, mark, || check().map(Arc::new));
    }

    /// Ends it without a check, which the task makes when it loads it.
    pub fn save_unverified(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.state.unverified = Some((checkpoint.iteration, checkpoint.res64));
        self.write(Slot::Unverified, Mark::Unchecked, || Ok(Arc::new(checkpoint)));
    }

    fn write(
        &mut self,
        slot: Slot,
        mark: Mark,
        check: impl FnOnce() -> Checked<Arc<Checkpoint>> + Send + 'static,
    ) {
        let write = self.checkpoints.writer(slot, self.monitor);
        self.background.submit(move || {
            let checkpoint = check()?;
            let written = write(&checkpoint);
            Ok(Reply::Saved(checkpoint, slot, mark, written))
        });
    }

    /// A checkpoint that was saved unchecked has passed its check.
    pub fn pass(&mut self, checkpoint: Arc<Checkpoint>) {
        self.monitor.recovery.advanced_to(checkpoint.iteration);
        self.checkpoints.pass(checkpoint);
    }

    /// One has failed it. All that came after the last that passed is given up.
    pub fn fail(&mut self, fault: Fault, reason: &str) -> Halt {
        let _ = self.wait();
        self.checkpoints.fail(fault.iteration, reason, self.monitor);
        fault.into()
    }

    /// Takes note that `task` was loaded from `checkpoint`.
    pub(super) fn adopt<T>(&mut self, checkpoint: Arc<Checkpoint>, task: T) -> T {
        let iterations = self.settings.iterations.unwrap_or(u64::MAX);
        self.checkpoints.limit.get_or_insert(checkpoint.iteration.saturating_add(iterations));
        if self.outline.catches_every_error && self.checkpoints.unchecked.is_some() {
            self.pass(checkpoint.clone());
            // The next unchecked one would take its file.
            if self.checkpoints.latest_slot == Slot::Unverified {
                self.write(Slot::Generation, Mark::Passed, || Ok(checkpoint));
            }
        }
        task
    }

    /// Waits for the device, judges its round-off and takes the time. The report lacks its res64.
    pub fn measure(&mut self, iteration: u64) -> Result<Report> {
        self.monitor.measure(self.engine, iteration)
    }

    pub(super) fn is_checkpoint_due(&self) -> bool {
        self.pending.is_none() && self.checkpoints.is_due()
    }

    /// One that is on disk unchecked is worth taking again, if that can check it.
    pub(super) fn is_worth_saving(&self, iteration: u64) -> bool {
        let can_check = self.outline.catches_every_error;
        let saved = if can_check { self.checkpoints.passed.as_ref() } else { self.checkpoints.latest() };
        iteration < self.outline.total && saved.is_some_and(|saved| iteration > saved.iteration)
    }

    /// Gives up a checkpoint that is still under way.
    pub(super) fn begin_checkpoint(&mut self, report: Report) {
        self.release_reports();
        self.pending = Some(report);
        self.checkpoints.start_interval(self.monitor);
    }

    pub(super) fn release_reports(&mut self) {
        self.pending = None;
        self.held_reports.drain(..).for_each(|report| self.monitor.observer.report(&report));
    }

    pub(super) fn log(&mut self, report: Report, res64: Res64) {
        match res64 {
            Res64::Known(res64) => self.logged(Report { res64, ..report }),
            Res64::Deferred(convert) => {
                self.background.submit(move || Ok(Reply::Logged(Report { res64: convert()?, ..report })));
            }
        }
    }

    fn logged(&mut self, report: Report) {
        // A dead buffer holds zero.
        if report.res64 == 0 {
            self.checkpoints.demand_check();
        }
        if self.pending.is_some_and(|pending| pending.progress.iteration < report.progress.iteration) {
            self.held_reports.push(report);
        } else {
            self.monitor.observer.report(&report);
        }
    }

    /// Acts on the replies of the background thread that come within `patience`.
    pub(super) fn collect(&mut self, patience: Duration) -> Result<()> {
        while let Some(reply) = self.background.reply(patience)? {
            match reply {
                Reply::Note(text) => text.into_iter().for_each(|text| self.monitor.note(text)),
                Reply::Logged(report) => self.logged(report),
                Reply::Saved(checkpoint, slot, mark, written) => {
                    let (iteration, res64) = (checkpoint.iteration, checkpoint.res64);
                    if let Some(report) = self.pending.filter(|report| report.progress.iteration == iteration)
                    {
                        self.monitor.observer.report(&Report { res64, mark, ..report });
                        self.release_reports();
                    }
                    self.checkpoints.written(written, self.monitor);
                    self.checkpoints.latest_slot = slot;
                    if mark == Mark::Passed {
                        self.checkpoints.last_check = Some(Instant::now());
                        self.pass(checkpoint);
                    } else {
                        self.checkpoints.unchecked = Some(checkpoint);
                    }
                }
            }
        }
        Ok(())
    }

    /// Lets the background thread do all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.collect(Duration::MAX)
    }
}
