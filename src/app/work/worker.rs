//! One worker: takes a task, runs it on its device, hands in the result, and takes the next.

use super::finish::{self, Finished, is_interruption, verdict};
use super::schedule::skip_message;
use super::{Shared, Task};
use crate::app::console::Log;
use crate::app::devices::{self, Target};
use crate::app::progress::Display;
use crate::app::stop::{self, Unsaved};
use crate::driver::{RunError, Settings};
use crate::engine::{self, Backend, Engine, Trouble};
use crate::files::lane::Lane;
use crate::files::results::Reporter;
use crate::outcome::Outcome;
use crate::residue::Exponent;
use crate::work;
use std::ops::ControlFlow;
use std::sync::Arc;

/// Lets a stop end the process during a kernel build, which cannot be interrupted.
struct Abandonable<'a> {
    backend: Box<dyn Backend>,
    unsaved: &'a Unsaved,
}

impl Backend for Abandonable<'_> {
    fn name(&self) -> String {
        self.backend.name()
    }

    fn open(&mut self, exponent: Exponent) -> engine::Result<Box<dyn Engine>> {
        self.unsaved.except_during(|| self.backend.open(exponent))
    }

    fn is_on_safest_plan(&self) -> bool {
        self.backend.is_on_safest_plan()
    }

    fn open_safer(
        &mut self,
        exponent: Exponent,
        trouble: Trouble,
    ) -> engine::Result<Option<Box<dyn Engine>>> {
        self.unsaved.except_during(|| self.backend.open_safer(exponent, trouble))
    }
}

pub struct Worker<'a> {
    shared: &'a Shared<'a>,
    number: usize,
    target: &'a Target,
    backend: Abandonable<'a>,
    /// Its `iterations` are what is left of `-iters`.
    settings: Settings,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, number: usize, target: &'a Target, unsaved: &'a Unsaved) -> Self {
        // The layout can change under `-wait`, when the first queue appears.
        let notify = Arc::new(move |text: &str| Log::to(Lane::of_worker(number).log()).note(text));
        let backend = devices::backend(target, shared.flags, notify);
        let (backend, settings) = (Abandonable { backend, unsaved }, shared.settings.clone());
        Self { shared, number, target, backend, settings }
    }

    pub fn run_queue(&mut self) {
        while let Some(claim) = self.shared.next_task(self.number) {
            if self.run(&claim.task).is_break() {
                break;
            }
        }
    }

    /// Breaks if this worker should take no further task.
    pub fn run(&mut self, task: &Task) -> ControlFlow<()> {
        let (job, log) = (&task.identity.job, task.log());
        let exponent = job.exponent;
        match finish::dismiss_if_reported(task, self.shared.flags) {
            Ok(false) => {}
            Ok(true) => return ControlFlow::Continue(()),
            Err(error) if is_interruption(&error) => return ControlFlow::Break(()),
            Err(error) => {
                log.warn(&format!("{exponent} has its result, but its line stays: {error:#}"));
                self.shared.refuse(self.number, job);
                return ControlFlow::Continue(());
            }
        }
        let from_queue = self.shared.flags.prp.or(self.shared.flags.ll).is_none();
        let device =
            self.target.as_ref().map_or("the CPU".to_owned(), |device| format!("device {}", device.index));
        log.note(&format!("{exponent} starting {job} on {device}"));
        if task.owes_p1 {
            log.note(&format!("{exponent} P-1 is owed and was not done: owl runs the test without it"));
        }
        self.settings.processor = devices::processor(self.target, self.shared.flags, exponent, from_queue);
        let before = work::status(job, &self.settings);
        let mut display = Display::of_job(job, log.clone(), self.shared.flags.log.is_some());
        let ending = work::run(job, &mut self.backend, &self.settings, &stop::FLAG, &mut display);
        drop(display);
        match ending {
            Ok(outcome) => {
                self.finish(task, outcome);
                if let Some(left) = &mut self.settings.iterations {
                    *left = left.saturating_sub(before.total.saturating_sub(before.iteration));
                }
                if self.settings.iterations != Some(0) {
                    return ControlFlow::Continue(());
                }
                self.shared.halt(exponent);
            }
            Err(RunError::Stopped { iteration, res64 }) => {
                let res64 = res64.map(|res64| format!(", res64 {res64:016x}")).unwrap_or_default();
                log.note(&format!("{exponent} stopped at iteration {iteration}{res64}"));
                self.shared.halt(exponent);
            }
            Err(RunError::Refused(reason)) if from_queue => {
                log.warn(&skip_message(&task.lane.work(), task.line.0, &task.line.1, &reason));
                self.shared.refuse(self.number, job);
                return ControlFlow::Continue(());
            }
            Err(error) => {
                log.warn(&format!("{exponent} {job} failed on {device}: {error}"));
                self.shared.fail();
            }
        }
        ControlFlow::Break(())
    }

    fn finish(&self, task: &Task, outcome: Outcome) {
        let (job, log, flags) = (&task.identity.job, task.log(), self.shared.flags);
        log.note(&format!("{} {}", job.exponent, verdict(job, &outcome.finding)));
        let uid = self.target.as_ref().and_then(|device| device.uid.clone());
        let reporter = Reporter { user: flags.user.clone(), computer: flags.cpu.clone(), uid };
        let mut finished = Finished { task: task.clone(), outcome, reporter, written: false };
        let Err(error) = finished.hand_in(flags, self.shared.settings) else {
            return self.shared.handed_in();
        };
        if is_interruption(&error) {
            return log.note(&format!("{} the next start will hand in its result", job.exponent));
        }
        log.warn(&format!(
            "{} cannot be handed in: {error:#}. The work and its files are kept, and owl will try again",
            job.exponent
        ));
        if !finished.written {
            log.note(&finished.result_line());
        }
        self.shared.retry_later(finished);
    }
}
