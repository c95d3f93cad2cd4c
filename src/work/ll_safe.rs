//! `-safe`: the Lucas-Lehmer test in two copies with different shifts, compared at each checkpoint.
//!
//! The transform sees other data in each, so an error leaves them different, whether it comes by chance or
//! from the plan. The savefiles are those of the plain test.

use crate::driver::{Occasion, Position, Res64, Run, Status, Task};
use crate::engine::Snapshot;
use crate::outcome::Finding;
use crate::store::record::SaveState;
use crate::store::save_dir::SaveDir;
use crate::theory::fault::{Checked, Fault, Result, Symptom};
use crate::theory::interruptible::Interruptible;
use crate::theory::ll::{self, Sequence};
use crate::theory::{Checkpoint, shift};
use std::time::Duration;

/// How long a stop may be put off for the second copy to catch up.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct SafeLl {
    total: u64,
    leader: Sequence,
    /// Level with the leader, except after a stop.
    follower: Sequence,
}

/// Whether these are the files of a test that has run with `-safe` from its start.
pub fn has_begun(dir: &SaveDir, total: u64) -> bool {
    dir.record::<SaveState>().is_some_and(|state| state.safe) && Status::read(dir, total).iteration > 0
}

fn agreed([one, other]: [Checkpoint; 2]) -> Checked<Checkpoint> {
    if one != other {
        return Err(
            Fault::new(Symptom::Mismatch, one.iteration, &[&one.value, &other.value]).showing(one.res64)
        );
    }
    // Two dead buffers would agree.
    ll::check_possible(&one).map(|()| one)
}

impl SafeLl {
    /// `None` for a term of the plain test that fails its checks.
    pub fn load(run: &mut Run, from: &Checkpoint) -> Result<Option<Self>> {
        if !run.go_on_safely(from.iteration) {
            if ll::check_stored(from).is_err() {
                return Ok(None);
            }
            run.monitor.note(
                "WARNING: a part of this test ran without -safe. To confirm a prime, start afresh in another folder",
            );
        }
        let exponent = run.engine.exponent();
        let shift = shift::after(exponent, run.first_shift(), from.iteration);
        // Doubling keeps two shifts apart. The distance is fixed, so that a fault of the plan comes twice alike.
        let other = (shift + exponent.get() / 2) % exponent.get();
        let (leader, follower) =
            (Sequence::load(run.engine, from, shift)?, Sequence::load(run.engine, from, other)?);
        Ok(Some(Self { total: ll::last_iteration(exponent), leader, follower }))
    }

    fn catch_up(&mut self, engine: &mut Interruptible) -> Result<()> {
        while self.follower.iteration < self.leader.iteration {
            self.follower.advance(engine, self.leader.iteration)?;
        }
        Ok(())
    }
}

impl Task for SafeLl {
    type Output = Finding;

    fn position(&self) -> Position {
        let (last_save, end) = (self.total.saturating_sub(ll::CONFIRMED_STEPS), self.total - 1);
        Position { iteration: self.leader.iteration, can_save: true, last_save, end }
    }

    fn advance(&mut self, run: &mut Run, goal: u64) -> Result<()> {
        self.leader.advance(run.engine, goal)?;
        self.catch_up(run.engine)
    }

    fn res64(&mut self, run: &mut Run) -> Result<Res64> {
        let value = run.engine.snapshot(self.leader.register, self.leader.shift)?;
        Ok(Res64::Deferred(Box::new(|| Ok(value.into_residue().res64()))))
    }

    fn checkpoint(&mut self, run: &mut Run, _: Occasion) -> Result<()> {
        let iteration = self.leader.iteration;
        let mut read = |term: Sequence| run.engine.snapshot(term.register, term.shift);
        let readings = [read(self.leader)?, read(self.follower)?];
        let term = move |value: Snapshot| Checkpoint::plain(iteration, value.into_residue());
        run.save(move || agreed(readings.map(term)).map(Into::into));
        Ok(())
    }

    fn rewind(&mut self, run: &mut Run, _: Occasion) -> Result<()> {
        run.engine.despite_stop(STOP_GRACE, |engine| self.catch_up(engine))
    }

    fn conclude(&mut self, run: &mut Run) -> Result<(Finding, u64)> {
        // The leader goes first, so that after a stop nothing is left to be saved.
        let last = agreed([self.leader.finish(run.engine)?, self.follower.finish(run.engine)?])?;
        if run.go_on_safely(self.total) {
            run.monitor.note("both copies agree, and all of this test ran with -safe");
        }
        Ok((Finding::Ll { prime: last.value.is_zero(), res64: last.res64 }, last.res64))
    }
}
