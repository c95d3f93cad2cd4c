//! Each kind of job, from its files to its outcome.

use super::chain_run::{ChainRun, Values};
use super::ll_run::LlRun;
use super::proof_points::Collector;
use super::saves::Saves;
use super::supervisor::Supervisor;
use super::{Ending, Leg, RunError, Settings, family, proving, total};
use crate::job::{Job, Kind, ResidueType};
use crate::outcome::{Finding, Outcome};
use crate::residue::Exponent;
use crate::store::cert;
use crate::theory::{finding, shift};
use rug::Integer;

/// Why a job ends without an outcome.
enum Early {
    Stopped { iteration: u64, res64: Option<u64> },
    Error(RunError),
}

impl From<RunError> for Early {
    fn from(error: RunError) -> Self {
        Self::Error(error)
    }
}

struct Work<'a, 'b> {
    job: &'a Job,
    settings: &'a Settings,
    supervisor: &'a mut Supervisor<'b>,
}

pub fn perform(job: &Job, settings: &Settings, supervisor: &mut Supervisor) -> Result<Ending, RunError> {
    let mut work = Work { job, settings, supervisor };
    let exponent = job.exponent;
    let outcome = match &job.kind {
        // Neither test applies to M2 = 3.
        Kind::Prp { residue_type, .. } if exponent.get() == 2 => {
            Ok(work.outcome(finding::prp_of_m2(exponent, *residue_type), 0))
        }
        Kind::Ll if exponent.get() == 2 => Ok(work.outcome(Finding::Ll { prime: true, res64: 0 }, 0)),
        Kind::Prp { residue_type, factors } => work.prp(exponent, *residue_type, factors),
        Kind::Ll => work.ll(exponent),
        Kind::Cert { squarings } => work.cert(exponent, *squarings),
    };
    match outcome {
        Ok(outcome) => Ok(Ending::Finished(outcome)),
        Err(Early::Stopped { iteration, res64 }) => Ok(Ending::Stopped { iteration, res64 }),
        Err(Early::Error(error)) => Err(error),
    }
}

impl Work<'_, '_> {
    fn saves(&mut self) -> Result<Saves, RunError> {
        Saves::open(
            family(self.job),
            self.job.exponent,
            total(self.job),
            self.settings,
            &mut self.supervisor.watch,
        )
    }

    fn outcome(&self, finding: Finding, first_shift: u64) -> Outcome {
        Outcome {
            finding,
            fft_words: self.supervisor.fft_words(),
            shift: shift::after(self.job.exponent, first_shift, total(self.job)),
            errors: self.supervisor.watch.recovery.errors,
            proof: None,
            finished_at: jiff::Timestamp::now().as_second(),
            replayed: false,
        }
    }

    /// A stop by the flag, with the iteration and res64 that are saved, if this run came to know them.
    fn stopped(&self, saved: Option<(u64, u64)>) -> Early {
        let iteration = saved
            .map_or_else(|| super::status(self.job, self.settings).iteration, |(iteration, _)| iteration);
        Early::Stopped { iteration, res64: saved.map(|(_, res64)| res64) }
    }

    /// The values of a leg that reached the end. A stop whose progress is not on disk is a failure.
    fn reached_end<T>(
        &mut self,
        leg: Result<Option<Leg<T>>, RunError>,
        saves: &mut Saves,
        saved: Option<(u64, u64)>,
    ) -> Result<T, Early> {
        saves.record_state(&mut self.supervisor.watch);
        let early = match leg? {
            Some(Leg::Done(values)) => return Ok(values),
            Some(Leg::Paused { iteration, res64 }) => Early::Stopped { iteration, res64: Some(res64) },
            None => self.stopped(saved),
        };
        Err(match saves.failure() {
            Some(failure) => {
                RunError::Failed(format!("stopped without saving the latest progress: {failure}")).into()
            }
            None => early,
        })
    }

    fn run_chain(&mut self, run: &mut ChainRun) -> Result<Values, Early> {
        let leg = self.supervisor.persist(|machine, watch| run.attempt(machine, watch));
        run.proof.iter().for_each(Collector::flush);
        let saved = run.saved();
        self.reached_end(leg, &mut run.pipeline.saves, saved)
    }

    fn prp(
        &mut self,
        exponent: Exponent,
        residue_type: ResidueType,
        factors: &[Integer],
    ) -> Result<Outcome, Early> {
        let (base, reported_at) =
            (finding::prp_base(exponent), finding::reported_iteration(exponent, residue_type));
        let collector = Collector::new(exponent, self.settings);
        let mut run = ChainRun::new(&base, reported_at, self.saves()?, Some(collector), self.settings);
        let values = self.run_chain(&mut run)?;
        let last = &values[&exponent.get()];
        let verdict =
            self.supervisor.persist(|machine, _| finding::is_probable_prime(machine, last, factors))?;
        let probable_prime = verdict.ok_or_else(|| self.stopped(run.saved()))?;
        let reported = finding::reported_residue(residue_type, &values[&reported_at]);
        let mut outcome = self.outcome(
            finding::prp(probable_prime, residue_type, &reported),
            run.pipeline.saves.state.first_shift,
        );
        let Some(collector) = run.proof.as_ref().filter(|collector| collector.power > 0) else {
            return Ok(outcome);
        };
        match proving::prove(collector, last, self.supervisor) {
            Ok(Some(proof)) if proof.power() > 0 => {
                outcome.proof =
                    proving::stage(&proof, factors, collector, self.settings, &mut self.supervisor.watch);
            }
            Ok(Some(_)) => {}
            Ok(None) => return Err(self.stopped(run.saved())),
            Err(RunError::Refused(reason)) => {
                self.supervisor.watch.note(format!("WARNING: the result has no proof: {reason}"))
            }
            // The savefile is a block from the end: on a sound device, the next run gives result and proof.
            Err(failure) => return Err(failure.into()),
        }
        Ok(outcome)
    }

    fn cert(&mut self, exponent: Exponent, squarings: u64) -> Result<Outcome, Early> {
        let path = cert::path(&self.settings.folder, exponent);
        let start = cert::read(&path, exponent).map_err(|error| {
            RunError::Refused(format!("the start file {} cannot be used: {error}", path.display()))
        })?;
        let mut run = ChainRun::new(&start, squarings, self.saves()?, None, self.settings);
        let values = self.run_chain(&mut run)?;
        Ok(self.outcome(finding::cert(&values[&squarings]), run.pipeline.saves.state.first_shift))
    }

    fn ll(&mut self, exponent: Exponent) -> Result<Outcome, Early> {
        let mut run = LlRun::new(exponent, self.saves()?, self.settings);
        let leg = self.supervisor.persist_untried(|machine, watch| run.attempt(machine, watch));
        let saved = run.saved();
        let last = self.reached_end(leg, &mut run.saves, saved)?.value;
        Ok(self
            .outcome(Finding::Ll { prime: last.is_zero(), res64: last.res64() }, run.saves.state.first_shift))
    }
}
