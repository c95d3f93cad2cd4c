//! Holds the engine for one exponent, and repeats an attempt until it succeeds or recovery gives up.

use super::inject::Injector;
use super::recovery::{MOST_FAILURES, Remedy};
use super::trials::Trials;
use super::watch::Watch;
use super::{Observer, RunError};
use crate::engine::{Backend, Engine, Trouble};
use crate::residue::Exponent;
use crate::theory::machine::{self, Fault, Halt, Machine, Symptom};
use crate::theory::trial;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Supervisor<'a> {
    pub watch: Watch<'a>,
    backend: &'a mut dyn Backend,
    stop: &'a AtomicBool,
    exponent: Exponent,
    engine: Option<Box<dyn Engine>>,
    injector: Option<Injector>,
}

fn describe(fault: &Fault) -> String {
    let what = match fault.symptom {
        Symptom::Gerbicz => "the Gerbicz check failed",
        Symptom::Jacobi => "the Jacobi check failed",
        Symptom::Roundoff => "round-off lost the value",
        Symptom::Impossible => "an impossible value appeared",
        Symptom::Mismatch => "two results for one value differ",
        Symptom::Proof => return "the proof failed its verification".to_owned(),
        Symptom::Trial => return "the plan failed its trial of checked squarings".to_owned(),
    };
    format!("{what} at iteration {}", fault.iteration)
}

impl<'a> Supervisor<'a> {
    /// `total` is the number of iterations that progress is measured against.
    pub fn new(
        exponent: Exponent,
        total: u64,
        backend: &'a mut dyn Backend,
        stop: &'a AtomicBool,
        observer: &'a mut dyn Observer,
    ) -> Result<Self, RunError> {
        let injector = Injector::from_environment(observer).map_err(RunError::Failed)?;
        let trials = Trials { length: trial::length(total), injector: injector.clone(), ..Trials::default() };
        Ok(Self {
            watch: Watch::new(observer, total, trials),
            backend,
            stop,
            exponent,
            engine: None,
            injector,
        })
    }

    /// Words in the current transform.
    pub fn fft_words(&self) -> Option<u64> {
        self.engine.as_ref()?.describe().fft_words
    }

    fn adopt(&mut self, engine: Box<dyn Engine>) -> Box<dyn Engine> {
        self.watch.observer.engine_opened(&engine.describe());
        self.watch.trials.passed = false;
        match &self.injector {
            Some(injector) => injector.wrap(engine),
            None => engine,
        }
    }

    /// Runs `attempt` on a plan that has passed its trial, and again after each fault. `None` if it was stopped.
    pub fn persist<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Machine, &mut Watch) -> machine::Result<T>,
    ) -> Result<Option<T>, RunError> {
        self.persist_untried(|machine, watch| watch.admit(machine, 0).and_then(|()| attempt(machine, watch)))
    }

    /// The same for an attempt that makes its own trials, or needs none.
    pub fn persist_untried<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Machine, &mut Watch) -> machine::Result<T>,
    ) -> Result<Option<T>, RunError> {
        while !self.stop.load(Ordering::Relaxed) {
            let mut engine = match self.engine.take() {
                Some(engine) => engine,
                None => self.backend.open(self.exponent).map(|engine| self.adopt(engine))?,
            };
            let mut machine = Machine::new(engine.as_mut(), self.stop);
            let ending = attempt(&mut machine, &mut self.watch);
            if let Some(injector) = &self.injector {
                injector.tell(self.watch.observer);
            }
            if !matches!(ending, Err(Halt::Engine(_))) {
                machine.release_all();
                self.engine = Some(engine);
            }
            match ending {
                Ok(value) => return Ok(Some(value)),
                Err(Halt::Stopped) => break,
                Err(Halt::Engine(error)) => return Err(error.into()),
                Err(Halt::Fault(fault)) => self.recover(fault)?,
                Err(Halt::NearLimit(roundoff)) => {
                    self.replan(Trouble::Roundoff, &format!("round-off has reached {roundoff:.3}"))?;
                }
            }
        }
        Ok(None)
    }

    fn recover(&mut self, fault: Fault) -> Result<(), RunError> {
        let what = describe(&fault);
        match self.watch.recovery.remedy(fault, self.backend.is_on_safest_plan()) {
            Remedy::Retry => {
                self.watch.note(format!("{what}; going back to the last good state"));
                self.forget_roundoff()
            }
            Remedy::Replan(trouble, how) => self.replan(trouble, &format!("{what}{how}")),
            Remedy::GiveUp => Err(RunError::Failed(format!(
                "{what}: {MOST_FAILURES} errors in a row on the safest plan. The hardware of {} is unreliable: \
                 lower its clocks, check its cooling and power, and try it with -stress. Good savefiles are kept",
                self.backend.name()
            ))),
        }
    }

    /// What the engine has seen so far belongs to the work that is being thrown away.
    fn forget_roundoff(&mut self) -> Result<(), RunError> {
        self.engine.as_mut().map(|engine| engine.take_roundoff()).transpose()?;
        Ok(())
    }

    fn replan(&mut self, trouble: Trouble, reason: &str) -> Result<(), RunError> {
        self.engine = None;
        if self.stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        if !self.watch.recovery.may_replan() {
            return Err(RunError::Failed(format!(
                "{reason}, and no safer plan is left to try on {}. Good savefiles are kept; \
                 please report this with the output of -selfcheck",
                self.backend.name()
            )));
        }
        // Two passing faults can look alike, as two zeroed buffers do. A new engine may yet succeed.
        let Some(engine) = self.backend.open_safer(self.exponent, trouble)? else {
            self.watch.note(format!("{reason}; there is no safer plan, so the engine starts anew"));
            return Ok(());
        };
        self.watch.note(format!("{reason}; moving to a safer plan"));
        self.watch.recovery.plan_changed(trouble);
        if let Some(injector) = &self.injector {
            injector.plan_changed();
        }
        self.engine = Some(self.adopt(engine));
        Ok(())
    }
}
