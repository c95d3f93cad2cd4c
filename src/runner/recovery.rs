//! What to do after a wrong value. Every path ends: without checked progress, attempts are counted.

use crate::engine::Trouble;
use crate::outcome::ErrorCounts;
use crate::theory::machine::{Fault, Symptom};

/// Wrong values in a row, all different, that condemn the hardware.
pub const MOST_FAILURES: u32 = 6;
/// New engines tried in a row. A backend has three kinds of safer plan to offer.
pub const MOST_PLAN_CHANGES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    Replan(Trouble),
    GiveUp,
}

#[derive(Default)]
pub struct Recovery {
    pub errors: ErrorCounts,
    last: Option<Fault>,
    failures: u32,
    plan_changes: u32,
}

impl Recovery {
    pub fn remedy(&mut self, fault: Fault) -> Remedy {
        // Round-off is looked at only now and then, so if it recurs it may be seen a little earlier.
        let repeated = self.last.replace(fault).is_some_and(|last| {
            let both_roundoff = [last.symptom, fault.symptom] == [Symptom::Roundoff; 2];
            last == fault || (both_roundoff && fault.iteration <= last.iteration)
        });
        self.count(fault.symptom, repeated);
        self.failures += 1;
        match (repeated, fault.symptom) {
            (true, Symptom::Roundoff) => Remedy::Replan(Trouble::Roundoff),
            (true, _) => Remedy::Replan(Trouble::RepeatedError),
            _ if self.failures < MOST_FAILURES => Remedy::Retry,
            _ => Remedy::GiveUp,
        }
    }

    fn count(&mut self, symptom: Symptom, repeated: bool) {
        let counter = match symptom {
            Symptom::Gerbicz => &mut self.errors.gerbicz,
            Symptom::Jacobi => &mut self.errors.jacobi,
            Symptom::Roundoff => &mut self.errors.roundoff,
            Symptom::Impossible => &mut self.errors.impossible,
            Symptom::Mismatch => &mut self.errors.mismatch,
            // The counts describe the test, which is over by then.
            Symptom::Proof => return,
        };
        *counter = counter.saturating_add(1);
        self.errors.repeated = self.errors.repeated.saturating_add(repeated.into());
    }

    /// Starts the count afresh for a new plan, unless too many have been tried.
    pub fn may_replan(&mut self) -> bool {
        (self.last, self.failures) = (None, 0);
        self.plan_changes += 1;
        self.plan_changes <= MOST_PLAN_CHANGES
    }

    /// Where the last fault was seen. Checking there again shows whether the same value comes twice.
    pub fn recheck_at(&self) -> Option<u64> {
        self.last.map(|fault| fault.iteration)
    }

    /// A check has passed at `iteration`, further on than any before.
    pub fn advanced_to(&mut self, iteration: u64) {
        if self.recheck_at().is_none_or(|troubled| iteration >= troubled) {
            *self = Self { errors: self.errors, ..Self::default() };
        }
    }
}
