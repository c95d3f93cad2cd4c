//! Drives a Gerbicz-checked chain, for PRP and Cert, from its savefile to a check beyond its last iteration.

use super::pipeline::Pipeline;
use super::proof_points::Collector;
use super::saves::{Saves, Slot};
use super::watch::Watch;
use super::{Leg, Mark, Progress, Report, Settings};
use crate::residue::Residue;
use crate::store::{ReadError, durable};
use crate::theory::gerbicz::{self, Chain, Checkpoint};
use crate::theory::machine::{Halt, Machine, Result};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// How long a stop may be put off for a last check.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct ChainRun<'a> {
    pub pipeline: Pipeline,
    pub proof: Option<Collector>,
    settings: &'a Settings,
    origin: &'a Residue,
    total: u64,
    /// Beside the last one, an iteration whose value is wanted.
    also_wanted: u64,
    /// Where `-iters` ends the run; known once the first iteration is.
    limit: Option<u64>,
}

/// The wanted values, by iteration.
pub type Values = BTreeMap<u64, Residue>;

impl<'a> ChainRun<'a> {
    pub fn new(
        origin: &'a Residue,
        also_wanted: u64,
        saves: Saves,
        proof: Option<Collector>,
        settings: &'a Settings,
    ) -> Self {
        Self {
            total: saves.total,
            pipeline: Pipeline::new(saves),
            proof,
            settings,
            origin,
            also_wanted,
            limit: None,
        }
    }

    /// The iteration and res64 that the next run will start from.
    pub fn saved(&self) -> Option<(u64, u64)> {
        self.pipeline
            .unverified
            .as_ref()
            .or(self.pipeline.verified.as_ref())
            .map(|saved| (saved.iteration, saved.res64))
    }

    /// Whatever its ending, nothing is left under way, and all that can be saved is.
    pub fn attempt(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Values>> {
        self.pipeline.saves.record_state(watch);
        let mut chain = self.restore(machine, watch)?;
        let ending = match self.drive(&mut chain, machine, watch) {
            Err(halt @ (Halt::Stopped | Halt::NearLimit(_))) => {
                self.salvage(&mut chain, machine, watch, &halt).and(Err(halt))
            }
            ending => ending,
        };
        let settled = self.pipeline.settle(watch);
        ending.and_then(|leg| settled.map(|()| leg))
    }

    /// Goes on from the most advanced checkpoint that proves right, in memory or on disk.
    fn restore(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<Chain<'a>> {
        let (origin, shift) = (self.origin, self.pipeline.saves.state.first_shift);
        if let Some(hopeful) = self.pipeline.unverified.clone() {
            let resumed = Chain::resume(machine, origin, &hopeful, shift)?;
            self.pipeline.unverified = None;
            if let Some(chain) = resumed {
                watch.recovery.advanced_to(hopeful.iteration);
                self.adopt(hopeful, true, watch);
                return Ok(chain);
            }
            let _ = durable::remove(&self.pipeline.saves.shelf.unverified_path());
        }
        if let Some(verified) = &self.pipeline.verified
            && let Some(chain) = Chain::resume(machine, origin, verified, shift)?
        {
            return Ok(chain);
        }
        while let Some((path, savefile)) = self.pipeline.saves.newest(watch) {
            let header = savefile.header;
            let checkpoint = Checkpoint {
                iteration: header.iteration,
                block: header.block,
                check: savefile.value,
                res64: header.res64,
            };
            if let Some(chain) = Chain::resume(machine, origin, &checkpoint, shift)? {
                self.pipeline.saves.resumed(&path, &header, watch);
                self.adopt(Arc::new(checkpoint), path == self.pipeline.saves.shelf.unverified_path(), watch);
                return Ok(chain);
            }
            self.pipeline.saves.reject(
                &path,
                &ReadError::Damaged("its data does not give the res64 in its header".into()),
                watch,
            );
        }
        let block = self.settings.block.unwrap_or_else(|| gerbicz::default_block(origin.exponent()));
        self.adopt(Arc::new(Checkpoint::first(origin, block)), false, watch);
        Chain::start(machine, origin, block, shift)
    }

    /// `promote` is for a checkpoint that is on disk only under the name that the next unchecked one takes.
    fn adopt(&mut self, checkpoint: Arc<Checkpoint>, promote: bool, watch: &mut Watch) {
        if self.limit.is_none() {
            self.limit =
                Some(checkpoint.iteration.saturating_add(self.settings.iterations.unwrap_or(u64::MAX)));
            if let Some(proof) = &mut self.proof {
                proof.plan(checkpoint.iteration, watch);
            }
        }
        if promote {
            self.pipeline.write(Slot::Generation, checkpoint.clone(), watch);
        }
        self.pipeline.verified = Some(checkpoint);
    }

    fn drive(&mut self, chain: &mut Chain, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Values>> {
        let (first, block, log_interval) = (chain.iteration(), chain.block(), self.settings.log_interval);
        let end = (self.total / block + 1) * block;
        let limit = self.limit.filter(|&limit| limit < self.total);
        let mut values = Values::new();
        watch.start_lap(first);
        loop {
            let iteration = chain.iteration();
            if let Some(proof) = self.proof.as_ref().filter(|proof| proof.wants(iteration)) {
                self.pipeline.store_proof_point(proof.store(iteration, chain.read_twice(machine)?));
            }
            if iteration == self.total || iteration == self.also_wanted {
                values.insert(iteration, chain.read_covered(machine)?);
            }
            if iteration == end {
                self.conclude(chain, machine, watch, &values)?;
                return Ok(Leg::Done(values));
            }
            if Some(iteration) == limit {
                return self.pause(chain, machine, watch);
            }
            self.pipeline.collect(watch, Duration::ZERO)?;
            let reported = chain.at_edge() && self.pipeline.tend_checkpoint(chain, machine, watch)?;
            if !reported
                && iteration > first
                && iteration < self.total
                && iteration.is_multiple_of(log_interval)
            {
                self.pipeline.log(chain, machine, watch)?;
            }
            watch.tick(iteration);
            let next_log = (iteration / log_interval + 1).saturating_mul(log_interval);
            let next_point = self.proof.as_ref().and_then(|proof| proof.next_after(iteration));
            let stops = [Some(next_log), next_point, limit, Some(self.also_wanted), Some(self.total)];
            chain.advance(
                machine,
                stops.into_iter().flatten().filter(|&stop| stop > iteration).fold(end, u64::min),
            )?;
        }
    }

    /// The check that covers the wanted values.
    fn conclude(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        values: &Values,
    ) -> Result<()> {
        self.pipeline.collect(watch, Duration::MAX)?;
        let report = watch.measure(machine, chain.iteration())?;
        let checked = chain.check_now(machine, self.pipeline.verified.as_deref());
        if let (Ok(_) | Err(Halt::Fault(_)), Some(last)) = (&checked, values.get(&self.total)) {
            let mark = if checked.is_ok() { Mark::Passed } else { Mark::Failed };
            watch.observer.report(&Report { res64: last.res64(), mark, ..report });
        }
        checked.map(|last| watch.recovery.advanced_to(last.iteration))
    }

    /// `-iters` has run out. Only whole blocks can be saved.
    fn pause(&mut self, chain: &mut Chain, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Values>> {
        let iteration = chain.iteration();
        let report = watch.measure(machine, iteration)?;
        let res64 = chain.read_twice(machine)?.into_residue()?.res64();
        chain.rewind(machine)?;
        let at_edge = Report { progress: watch.progress_at(chain.iteration()), ..report };
        self.pipeline.checkpoint_now(chain, machine, watch, at_edge)?;
        if chain.iteration() < iteration {
            watch.observer.report(&Report { res64, ..report });
        }
        Ok(Leg::Paused { iteration, res64 })
    }

    /// Keeps the whole blocks of an interrupted chain. They are checked only if that is quick and
    /// the engine is to be trusted.
    fn salvage(
        &mut self,
        chain: &mut Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        halt: &Halt,
    ) -> Result<()> {
        let progress = Progress { iteration: chain.last_edge(), ..watch.progress_at(chain.iteration()) };
        let report = Report { progress, res64: 0, mark: Mark::Unchecked, roundoff: None };
        chain.rewind(machine)?;
        if matches!(halt, Halt::Stopped)
            && progress.per_iteration.mul_f64(chain.block() as f64) < STOP_GRACE / 2
        {
            machine.defer_stop(STOP_GRACE);
            return self.pipeline.checkpoint_now(chain, machine, watch, report);
        }
        self.pipeline.checkpoint_unchecked(chain, machine, watch, report)
    }
}
