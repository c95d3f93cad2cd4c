//! One worker: takes an assignment, runs it on its device, hands in the result, and takes the next.

use super::finish::{self, HandIn, is_interruption, verdict};
use super::schedule::skip_message;
use super::{Assignment, POLL, Shared, give_back, main_log};
use crate::app::cli::Flags;
use crate::app::console::Log;
use crate::app::devices::{self, DeviceOrCpu};
use crate::app::discovery::Prime;
use crate::app::events::{self, Event};
use crate::app::progress::{Display, time_left};
use crate::app::stop::{self, Unsaved};
use crate::driver::{RunError, Settings};
use crate::engine::{self, Backend, Engine, Trouble};
use crate::files::client::Client;
use crate::files::file_set::FileSet;
use crate::files::here;
use crate::files::results::Reporter;
use crate::files::status_file::Activity;
use crate::os;
use crate::outcome::Outcome;
use crate::residue::Exponent;
use crate::work;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

const FIRST_REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_secs(3600);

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
    target: &'a DeviceOrCpu,
    backend: Abandonable<'a>,
    /// That of the backend.
    throttle: Option<u32>,
    /// How long it will rest after its next failure.
    rest: Duration,
    /// Its `iterations` are what is left of `-iters`.
    settings: Settings,
}

/// What a worker does after an assignment.
#[derive(PartialEq, Eq)]
pub enum Next {
    Assignment,
    End,
    /// Its device has failed.
    Rest,
}

fn backend(flags: &Flags, number: usize, target: &DeviceOrCpu, throttle: Option<u32>) -> Box<dyn Backend> {
    // The layout can change under `-wait`, when the first queue appears.
    let notify = Arc::new(move |text: &str| Log::to(FileSet::of_worker(number).log()).note(text));
    devices::backend(target, &Flags { throttle, ..flags.clone() }, notify)
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.shared.board.leave(self.number, Activity::Ended);
    }
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, number: usize, target: &'a DeviceOrCpu, unsaved: &'a Unsaved) -> Self {
        let throttle = shared.flags.throttle;
        let backend = Abandonable { backend: backend(shared.flags, number, target, throttle), unsaved };
        Self {
            shared,
            number,
            target,
            backend,
            throttle,
            rest: FIRST_REST,
            settings: shared.settings.clone(),
        }
    }

    pub fn run_queue(&mut self) {
        while let Some(reservation) = self.shared.next_assignment(self.number) {
            let next = self.run(&reservation.assignment);
            self.shared
                .board
                .leave(self.number, if next == Next::Rest { Activity::Failed } else { Activity::Idle });
            drop(reservation);
            if next == Next::End || (next == Next::Rest && !self.rest()) {
                break;
            }
        }
    }

    /// Waits to try a failed device again. False if owl is to end: once no worker is sound, only a new
    /// process gives the driver a fresh start.
    fn rest(&mut self) -> bool {
        let board = &self.shared.board;
        let is_worth_it = || {
            self.shared.flags.wait && board.has_sound_worker() && !board.is_finishing() && !stop::requested()
        };
        if is_worth_it() {
            // The old one holds on to the context in which the device failed.
            self.backend.backend = backend(self.shared.flags, self.number, self.target, self.throttle);
            board.retry_after(self.number, self.rest);
            main_log().warn(&format!("{} will be tried again in {}", self.device(), time_left(self.rest)));
        }
        self.rest = (self.rest * 2).min(LONGEST_REST);
        while is_worth_it() {
            if board.is_due(self.number) {
                board.leave(self.number, Activity::Idle);
                return true;
            }
            std::thread::sleep(POLL);
        }
        false
    }

    fn device(&self) -> String {
        self.target.as_ref().map_or("the CPU".to_owned(), |device| format!("device {}", device.index))
    }

    pub fn run(&mut self, assignment: &Assignment) -> Next {
        let (job, log, flags) = (&assignment.identity.job, assignment.log(), self.shared.flags);
        let exponent = job.exponent;
        if let Some(Err(error)) = flags.pool.as_ref().map(|pool| give_back::adopt(job, pool)) {
            log.warn(&format!("{exponent} its progress cannot be taken from the pool: {error}"));
        }
        match finish::dismiss_if_reported(assignment, flags) {
            Ok(false) => {}
            Ok(true) => return Next::Assignment,
            Err(error) if is_interruption(&error) => return Next::End,
            Err(error) => {
                log.warn(&format!("{exponent} has its result, but its line stays: {error:#}"));
                self.shared.refuse(self.number, job);
                return Next::Assignment;
            }
        }
        let (from_queue, device) = (!self.shared.is_single(), self.device());
        log.note(&format!("{exponent} starting {job} on {device}"));
        if assignment.owes_p1 {
            log.note(&format!("{exponent} P-1 is owed and was not done: owl runs the test without it"));
        }
        self.settings.processor = devices::processor(self.target, flags, exponent, from_queue);
        self.settings.proof_space =
            Client::of(flags.pool.as_deref().unwrap_or(here())).and_then(|client| client.proof_space());
        match self.run_through_pauses(assignment) {
            Ok(outcome) => {
                self.finish(assignment, outcome);
                self.rest = FIRST_REST;
                if self.settings.iterations != Some(0) {
                    return Next::Assignment;
                }
            }
            Err(RunError::Stopped { iteration, .. }) if self.shared.board.is_cancelled(self.number) => {
                log.note(&format!(
                    "{exponent} its line is gone from {}. It is saved at iteration {iteration}, and goes on \
                     from there if the line comes back",
                    assignment.file_set.work().display()
                ));
                if self.settings.iterations != Some(0) {
                    return Next::Assignment;
                }
            }
            Err(RunError::Stopped { iteration, res64 }) => {
                let res64 = res64.map(|res64| format!(", res64 {res64:016x}")).unwrap_or_default();
                log.note(&format!("{exponent} stopped at iteration {iteration}{res64}"));
            }
            Err(RunError::Refused(reason)) if from_queue => {
                log.warn(&skip_message(
                    &assignment.file_set.work(),
                    assignment.line.0,
                    &assignment.line.1,
                    &reason,
                ));
                self.shared.refuse(self.number, job);
                return Next::Assignment;
            }
            Err(error) => {
                self.report_failure(assignment, &format!("{job} failed on {device}: {error}"));
                self.shared.fail();
                return Next::Rest;
            }
        }
        self.shared.halt(exponent);
        Next::End
    }

    /// Runs the job, and again from its savefile after each pause and each change of the throttle.
    fn run_through_pauses(&mut self, assignment: &Assignment) -> Result<Outcome, RunError> {
        let (job, board, number) = (&assignment.identity.job, self.shared.board.clone(), self.number);
        loop {
            let before = work::status(job, &self.settings);
            let (interrupt, throttle) = loop {
                match board.begin(number, assignment, before.iteration, before.total) {
                    Some(begun) => break begun,
                    None if stop::requested() || board.is_cancelled(number) => {
                        return Err(RunError::Stopped { iteration: before.iteration, res64: None });
                    }
                    None => std::thread::sleep(POLL),
                }
            };
            if std::mem::replace(&mut self.throttle, throttle) != throttle {
                self.backend.backend = backend(self.shared.flags, number, self.target, throttle);
            }
            let mut display = Display::of_job(job, assignment.log(), self.shared.flags.log.is_some());
            let listening = board.clone();
            display.listener =
                Some(Box::new(move |progress, roundoff| listening.progress(number, progress, roundoff)));
            let _awake = os::keep_awake();
            let ending = work::run(job, &mut self.backend, &self.settings, &interrupt, &mut display);
            let reached = match ending {
                Ok(_) => before.total,
                Err(RunError::Stopped { iteration, .. }) => iteration,
                Err(_) => return ending,
            };
            if let Some(left) = &mut self.settings.iterations {
                *left = left.saturating_sub(reached.saturating_sub(before.iteration));
            }
            let is_over =
                stop::requested() || board.is_cancelled(number) || self.settings.iterations == Some(0);
            if is_over || !interrupt.load(SeqCst) || ending.is_ok() {
                return ending;
            }
            board.saved_at(number, reached);
            assignment.log().note(&format!("{} saved at iteration {reached}", job.exponent));
        }
    }

    fn report_failure(&self, assignment: &Assignment, message: &str) {
        let exponent = assignment.identity.job.exponent;
        let event =
            Event::Failure { exponent: Some(exponent.get()), device: Some(devices::describe(self.target)) };
        self.shared.board.fail(event, message);
        assignment.log().warn(&format!("{exponent} {message}"));
    }

    fn announce(&self, finished: &HandIn) {
        let (job, finding) = (&finished.assignment.identity.job, &finished.outcome.finding);
        let (exponent, result) = (job.exponent.get(), finished.result_object());
        let prime = Prime::of(exponent, result.get("known-factors").is_some());
        finished.assignment.log().note(&prime.banner(exponent));
        let (cofactor, known) = (prime == Prime::Cofactor, prime == Prime::Known);
        events::raise(Event::Prime { exponent, cofactor, known, result }, &verdict(job, finding));
    }

    fn finish(&self, assignment: &Assignment, outcome: Outcome) {
        let (job, log, flags) = (&assignment.identity.job, assignment.log(), self.shared.flags);
        log.note(&format!("{} {}", job.exponent, verdict(job, &outcome.finding)));
        let uid = self.target.as_ref().and_then(|device| device.uid.clone());
        let reporter = Reporter { user: flags.user.clone(), computer: flags.cpu.clone(), uid };
        let mut finished = HandIn { assignment: assignment.clone(), outcome, reporter, written: false };
        if finished.outcome.finding.is_prime() {
            self.announce(&finished);
        }
        let Err(error) = finished.hand_in(flags, self.shared.settings) else {
            return self.shared.handed_in();
        };
        if is_interruption(&error) {
            return log.note(&format!("{} the next start will hand in its result", job.exponent));
        }
        self.report_failure(
            assignment,
            &format!(
                "cannot be handed in: {error:#}. The work and its files are kept, and owl will try again"
            ),
        );
        if !finished.written {
            log.note(&finished.result_line());
        }
        self.shared.retry_later(finished);
    }
}
