//! When a plan is tried: before its first work and, for a task whose own checks miss errors, again and
//! again. When such a trial fails, the task goes back to where the last one passed. GMP has no plan, and
//! is not tried.

use super::{Monitor, Run};
use crate::os::Stopwatch;
use crate::theory::fault::Result;
use crate::theory::interruptible::Interruptible;
use crate::theory::trial;
use std::time::Duration;

/// A trial follows the first checkpoint after this many intervals, or after `TRIAL_INTERVAL`.
const SAVES_PER_TRIAL: u32 = 5;
const TRIAL_INTERVAL: Duration = Duration::from_secs(600);
/// Such a trial has at most one squaring for this many since the last.
const WORK_PER_TRIAL: u64 = 400;

fn has_plan(engine: &Interruptible) -> bool {
    engine.describe().fft_words.is_some()
}

impl Monitor<'_> {
    /// A trial of at most `most` squarings, at `iteration` of the job. False if none was made: one
    /// below the shortest would show no more than the known answer has.
    pub fn try_plan(&mut self, engine: &mut Interruptible, most: u64, iteration: u64) -> Result<bool> {
        if most < trial::SHORTEST || !has_plan(engine) {
            return Ok(false);
        }
        self.injector.iter().for_each(|injector| injector.set_in_trial(true));
        let verdict = trial::run(engine, most.min(trial::length(self.total)), iteration);
        self.injector.iter().for_each(|injector| injector.set_in_trial(false));
        self.last_trial = verdict.is_ok().then(Stopwatch::now);
        self.note(format!("the plan passed a trial of {} checked squarings", verdict?));
        Ok(true)
    }

    /// Tries an engine that has not been tried.
    pub(super) fn admit(&mut self, engine: &mut Interruptible, iteration: u64) -> Result<()> {
        if self.last_trial.is_none() {
            self.try_plan(engine, self.run_length.unwrap_or(u64::MAX), iteration)?;
        }
        Ok(())
    }
}

impl Run<'_, '_, '_> {
    /// What was not computed under trials, as by GMP or by another program, has to be believed.
    pub(super) fn begin_trials(&mut self, iteration: u64) -> Result<()> {
        let needed = !self.outline.catches_every_error && has_plan(self.engine);
        let passed = &mut self.savefiles.state.trial_passed;
        *passed = needed.then(|| passed.unwrap_or(u64::MAX).min(iteration));
        self.monitor.admit(self.engine, iteration)
    }

    /// After the checkpoint at `iteration`.
    pub(super) fn repeat_trial_if_due(&mut self, iteration: u64) -> Result<()> {
        let interval = self.settings.save_interval.saturating_mul(SAVES_PER_TRIAL).min(TRIAL_INTERVAL);
        if self.monitor.last_trial.is_some_and(|last| last.elapsed() < interval) {
            return Ok(());
        }
        let work = iteration.saturating_sub(self.savefiles.state.trial_passed.unwrap_or(0));
        self.repeat_trial(iteration, work / WORK_PER_TRIAL)
    }

    pub(super) fn repeat_trial(&mut self, iteration: u64, most: u64) -> Result<()> {
        if self.savefiles.state.trial_passed.is_none()
            || !self.monitor.try_plan(self.engine, most, iteration)?
        {
            return Ok(());
        }
        self.monitor.recovery.failed_trials = 0;
        self.wait()?;
        if self.savefiles.failure.is_none() {
            self.savefiles.state.trial_passed = Some(iteration);
            self.savefiles.record_state(self.monitor);
        }
        self.monitor.start_lap(iteration);
        Ok(())
    }

    pub(super) fn trial_failed(&mut self, iteration: u64) {
        let undoes_work = self.savefiles.state.trial_passed.is_some_and(|passed| passed < iteration);
        let errors = &mut self.monitor.recovery.errors;
        errors.mismatch = errors.mismatch.saturating_add(undoes_work.into());
        // Now, since a restart on a safer plan would pass its trial and believe the savefiles.
        self.forsake_untried();
    }

    /// Gives up all that came after the last trial that passed. No write may be under way.
    pub(super) fn forsake_untried(&mut self) {
        let Some(passed) = self.savefiles.state.trial_passed else { return };
        let reason = "it comes from a plan that has erred since its last passed trial";
        self.savefiles.reject_after(passed, reason, self.monitor);
        (self.checkpoints.passed, self.checkpoints.unchecked) = (None, None);
    }
}
