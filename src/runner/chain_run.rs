//! Drives a Gerbicz-checked chain, for PRP and Cert, from its savefile to a check beyond its last iteration.
//!
//! A checkpoint takes three steps, between which the device goes on squaring: the background thread converts
//! it, the device examines it at a later block edge, and the background thread judges and writes it.
//! Replies come in order, so a checkpoint is written only after every proof residue before it.

use super::background::Background;
use super::proof_points::Collector;
use super::saves::{Saves, Slot};
use super::watch::Watch;
use super::{Leg, Mark, Progress, Report, Settings};
use crate::residue::Residue;
use crate::store::{ReadError, durable};
use crate::theory::gerbicz::{self, Chain, Checkpoint, Claim};
use crate::theory::machine::{Fault, Halt, Machine, Result};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A check costs a block. On a slow device, checkpoints are saved unchecked until this many blocks
/// are done or this many intervals have passed; resuming one checks it.
const BLOCKS_PER_CHECK: u64 = 250;
const INTERVALS_PER_CHECK: u32 = 10;
/// How long a stop may be put off for a last check.
const STOP_GRACE: Duration = Duration::from_secs(3);

enum Reply {
    Logged(Report),
    Converted(Claim),
    Judged { checkpoint: Checkpoint, verdict: std::result::Result<io::Result<()>, Fault> },
    Written(io::Result<()>),
    ProofPoint(std::result::Result<Option<String>, Fault>),
}

/// The checkpoint that is under way.
struct Pending {
    report: Report,
    slot: Slot,
    /// Set between its conversion and its examination.
    claim: Option<Claim>,
}

pub struct ChainRun<'a> {
    pub saves: Saves,
    pub proof: Option<Collector>,
    settings: &'a Settings,
    origin: &'a Residue,
    total: u64,
    /// Beside the last one, an iteration whose value is wanted.
    also_wanted: u64,
    /// Where `-iters` ends the run; known once the first iteration is.
    limit: Option<u64>,
    verified: Option<Arc<Checkpoint>>,
    unverified: Option<Arc<Checkpoint>>,
    last_check: Option<Instant>,
    pending: Option<Pending>,
    /// Log lines that wait for the verdict on an earlier iteration.
    held_reports: Vec<Report>,
    background: Background<Reply>,
}

/// The wanted values, by iteration.
pub type Values = BTreeMap<u64, Residue>;

impl<'a> ChainRun<'a> {
    pub fn new(
        origin: &'a Residue,
        total: u64,
        also_wanted: u64,
        saves: Saves,
        proof: Option<Collector>,
        settings: &'a Settings,
    ) -> Self {
        Self {
            saves,
            proof,
            settings,
            origin,
            total,
            also_wanted,
            limit: None,
            verified: None,
            unverified: None,
            last_check: None,
            pending: None,
            held_reports: Vec::new(),
            background: Background::new(),
        }
    }

    /// The iteration and res64 that the next run will start from.
    pub fn saved(&self) -> Option<(u64, u64)> {
        self.unverified.as_ref().or(self.verified.as_ref()).map(|saved| (saved.iteration, saved.res64))
    }

    /// Whatever its ending, nothing is left under way, and all that can be saved is.
    pub fn attempt(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<Leg<Values>> {
        self.saves.record_state(watch);
        let mut chain = self.restore(machine, watch)?;
        let ending = match self.drive(&mut chain, machine, watch) {
            Err(halt @ (Halt::Stopped | Halt::NearLimit(_))) => {
                self.salvage(&mut chain, machine, watch, &halt).and(Err(halt))
            }
            ending => ending,
        };
        let settled = self.settle(watch);
        ending.and_then(|leg| settled.map(|()| leg))
    }

    /// Goes on from the most advanced checkpoint that proves right, in memory or on disk.
    fn restore(&mut self, machine: &mut Machine, watch: &mut Watch) -> Result<Chain<'a>> {
        let (origin, shift) = (self.origin, self.saves.state.first_shift);
        if let Some(hopeful) = self.unverified.clone() {
            let resumed = Chain::resume(machine, origin, &hopeful, shift)?;
            self.unverified = None;
            if let Some(chain) = resumed {
                watch.recovery.advanced_to(hopeful.iteration);
                self.adopt(hopeful, true, watch);
                return Ok(chain);
            }
            let _ = durable::remove(&self.saves.shelf.unverified_path());
        }
        if let Some(verified) = &self.verified
            && let Some(chain) = Chain::resume(machine, origin, verified, shift)?
        {
            return Ok(chain);
        }
        while let Some((path, savefile)) = self.saves.newest(watch) {
            let header = savefile.header;
            let checkpoint = Checkpoint {
                iteration: header.iteration,
                block: header.block,
                check: savefile.value,
                res64: header.res64,
            };
            if let Some(chain) = Chain::resume(machine, origin, &checkpoint, shift)? {
                self.saves.resumed(&path, &header, watch);
                self.adopt(Arc::new(checkpoint), path == self.saves.shelf.unverified_path(), watch);
                return Ok(chain);
            }
            self.saves.reject(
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
            self.write(Slot::Generation, checkpoint.clone(), watch);
        }
        self.verified = Some(checkpoint);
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
                let store = proof.store(iteration, chain.read_twice(machine)?);
                self.background.submit(|| Reply::ProofPoint(store()));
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
            self.collect(watch, Duration::ZERO)?;
            let reported = chain.at_edge() && self.tend_checkpoint(chain, machine, watch)?;
            if !reported
                && iteration > first
                && iteration < self.total
                && iteration.is_multiple_of(log_interval)
            {
                self.log(chain, machine, watch)?;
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

    fn log(&mut self, chain: &Chain, machine: &mut Machine, watch: &mut Watch) -> Result<()> {
        let report = watch.measure(machine, chain.iteration())?;
        if chain.shift() == 0 {
            let res64 = chain.held_res64(machine)?;
            self.logged(Report { res64, ..report }, watch);
        } else {
            let value = chain.snapshot(machine)?;
            self.background
                .submit(move || Reply::Logged(Report { res64: value.into_residue().res64(), ..report }));
        }
        Ok(())
    }

    fn logged(&mut self, report: Report, watch: &mut Watch) {
        if report.res64 == 0 {
            self.last_check = None;
            self.saves.make_due();
        }
        match &self.pending {
            Some(pending) if pending.report.progress.iteration < report.progress.iteration => {
                self.held_reports.push(report)
            }
            _ => watch.observer.report(&report),
        }
    }

    /// Whether this block edge would make a new savefile.
    fn is_worth_saving(&self, chain: &Chain) -> bool {
        let edge = chain.last_edge();
        edge < self.total && self.verified.as_ref().is_some_and(|verified| edge > verified.iteration)
    }

    /// At a block edge. Returns whether a report on this iteration will follow.
    fn tend_checkpoint(&mut self, chain: &Chain, machine: &mut Machine, watch: &mut Watch) -> Result<bool> {
        let (iteration, block) = (chain.iteration(), chain.block());
        if !self.is_worth_saving(chain) {
            return Ok(false);
        }
        // The last savefile is where a stop or a kill during the proof goes back to.
        if iteration + block >= self.total || watch.recovery.recheck_at().is_some_and(|at| iteration >= at) {
            let report = watch.measure(machine, iteration)?;
            return self.checkpoint_now(chain, machine, watch, report).map(|()| true);
        }
        if self.pending.is_some() || !self.saves.is_due() {
            return self.examine(chain, machine, watch).map(|()| false);
        }
        let blocks = self.verified.as_ref().map_or(0, |verified| (iteration - verified.iteration) / block);
        let overdue =
            self.last_check.is_none_or(|last| last.elapsed() / INTERVALS_PER_CHECK >= self.saves.interval());
        let check = blocks >= BLOCKS_PER_CHECK || overdue || watch.recovery.errors.total() > 0;
        let report = watch.measure(machine, iteration)?;
        self.capture(chain, machine, watch, report, if check { Slot::Generation } else { Slot::Unverified })?;
        Ok(true)
    }

    fn capture(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &Watch,
        report: Report,
        slot: Slot,
    ) -> Result<()> {
        let capture = chain.capture(machine)?;
        self.background.submit(|| Reply::Converted(capture.into_claim()));
        self.pending = Some(Pending { report, slot, claim: None });
        self.saves.start_interval(&watch.recovery.errors);
        Ok(())
    }

    /// Takes the pending checkpoint through the device, if it is ready for that.
    fn examine(&mut self, chain: &Chain, machine: &mut Machine, watch: &Watch) -> Result<()> {
        let Some(Pending { claim: ready, .. }) = &mut self.pending else { return Ok(()) };
        let evidence = ready.as_ref().map(|claim| chain.examine(machine, claim)).transpose()?;
        let Some((evidence, claim)) = evidence.zip(ready.take()) else { return Ok(()) };
        let Checkpoint { iteration, block, res64, .. } = claim.checkpoint;
        let write = self.saves.prepare(Slot::Generation, iteration, block, res64, watch.recovery.errors);
        let earlier = self.verified.clone();
        self.background.submit(move || {
            let verdict = evidence.judge(&claim, earlier.as_deref()).map(|()| write(&claim.checkpoint.check));
            Reply::Judged { checkpoint: claim.checkpoint, verdict }
        });
        Ok(())
    }

    /// Checks and saves this block edge, and waits for it.
    fn checkpoint_now(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        report: Report,
    ) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        if self.is_worth_saving(chain) {
            self.release_reports(watch);
            self.capture(chain, machine, watch, report, Slot::Generation)?;
            self.collect(watch, Duration::MAX)?;
            self.examine(chain, machine, watch)?;
        }
        self.collect(watch, Duration::MAX)
    }

    fn write(&mut self, slot: Slot, checkpoint: Arc<Checkpoint>, watch: &Watch) {
        let write = self.saves.prepare(
            slot,
            checkpoint.iteration,
            checkpoint.block,
            checkpoint.res64,
            watch.recovery.errors,
        );
        self.background.submit(move || Reply::Written(write(&checkpoint.check)));
    }

    fn save_unverified(&mut self, claim: Claim, watch: &Watch) {
        let checkpoint = Arc::new(claim.checkpoint);
        self.unverified = Some(checkpoint.clone());
        self.write(Slot::Unverified, checkpoint, watch);
    }

    /// Ends the wait for the pending checkpoint.
    fn release_reports(&mut self, watch: &mut Watch) {
        self.pending = None;
        self.held_reports.drain(..).for_each(|report| watch.observer.report(&report));
    }

    fn report_pending(&mut self, res64: u64, mark: Mark, watch: &mut Watch) {
        if let Some(pending) = &self.pending {
            watch.observer.report(&Report { res64, mark, ..pending.report });
        }
    }

    /// Acts on the replies that come within `patience`. After a fault, all later ones are void.
    fn collect(&mut self, watch: &mut Watch, patience: Duration) -> Result<()> {
        while let Some(reply) = self.background.reply(patience) {
            if let Err(fault) = self.accept(reply, watch) {
                self.background.discard();
                self.pending = None;
                self.held_reports.clear();
                return Err(fault.into());
            }
        }
        Ok(())
    }

    fn accept(&mut self, reply: Reply, watch: &mut Watch) -> std::result::Result<(), Fault> {
        match reply {
            Reply::Logged(report) => self.logged(report, watch),
            Reply::Written(result) => self.saves.written(result, watch),
            Reply::ProofPoint(stored) => stored?.into_iter().for_each(|warning| watch.note(warning)),
            Reply::Converted(claim) => match &mut self.pending {
                Some(pending) if pending.slot == Slot::Generation => pending.claim = Some(claim),
                _ => {
                    self.report_pending(claim.checkpoint.res64, Mark::Unchecked, watch);
                    self.release_reports(watch);
                    self.save_unverified(claim, watch);
                }
            },
            Reply::Judged { checkpoint, verdict } => {
                self.report_pending(
                    checkpoint.res64,
                    if verdict.is_ok() { Mark::Passed } else { Mark::Failed },
                    watch,
                );
                self.saves.written(verdict?, watch);
                self.release_reports(watch);
                watch.recovery.advanced_to(checkpoint.iteration);
                (self.verified, self.unverified) = (Some(Arc::new(checkpoint)), None);
                self.last_check = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// The check that covers the wanted values.
    fn conclude(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        values: &Values,
    ) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        let report = watch.measure(machine, chain.iteration())?;
        let checked = chain.check_now(machine, self.verified.as_deref());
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
        self.checkpoint_now(chain, machine, watch, at_edge)?;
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
            return self.checkpoint_now(chain, machine, watch, report);
        }
        self.collect(watch, Duration::MAX)?;
        if self.is_worth_saving(chain) {
            self.capture(chain, machine, watch, report, Slot::Unverified)?;
        }
        Ok(())
    }

    /// Needs no device: a checkpoint that has reached the CPU is saved even if the device is lost.
    fn settle(&mut self, watch: &mut Watch) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        if let Some(claim) = self.pending.as_mut().and_then(|pending| pending.claim.take()) {
            self.save_unverified(claim, watch);
        }
        self.release_reports(watch);
        self.collect(watch, Duration::MAX)
    }
}
