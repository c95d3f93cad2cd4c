//! When a plan is tried: before its first work and, for LL, which has no such check of its own, again
//! and again. GMP has no plan, and is not tried.

use super::inject::Injector;
use super::watch::Watch;
use crate::theory::machine::{Machine, Result};
use crate::theory::trial;

#[derive(Default)]
pub struct Trials {
    /// The most squarings of a full trial.
    pub length: u64,
    /// `-iters`, which shortens a trial along with the run.
    pub run_length: Option<u64>,
    /// Whether the current engine has passed one, and failed none since.
    pub passed: bool,
    pub injector: Option<Injector>,
}

pub fn has_plan(machine: &Machine) -> bool {
    machine.engine.describe().fft_words.is_some()
}

impl Watch<'_> {
    /// A trial of at most `most` squarings, at `iteration` of the job. False if none was made: one
    /// below the shortest would show no more than the known answer has.
    pub fn try_plan(&mut self, machine: &mut Machine, most: u64, iteration: u64) -> Result<bool> {
        if most < trial::SHORTEST || !has_plan(machine) {
            return Ok(false);
        }
        let trials = &mut self.trials;
        trials.injector.iter().for_each(|injector| injector.set_in_trial(true));
        let verdict = trial::run(machine, most.min(trials.length), iteration);
        trials.injector.iter().for_each(|injector| injector.set_in_trial(false));
        trials.passed = verdict.is_ok();
        self.note(format!("the plan passed a trial of {} checked squarings", verdict?));
        Ok(true)
    }

    /// Tries an engine that has not been tried.
    pub fn admit(&mut self, machine: &mut Machine, iteration: u64) -> Result<()> {
        if !self.trials.passed {
            self.try_plan(machine, self.trials.run_length.unwrap_or(u64::MAX), iteration)?;
        }
        Ok(())
    }
}
