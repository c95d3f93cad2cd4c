//! What has gone wrong on a device, so that a restart does not take it up again. It is stored with
//! the device's tuning as the field `doubts`, which is absent while nothing has gone wrong.

use super::choice::Variant;
use crate::plan::{Arithmetic, Carry, Plan, Size};
use crate::residue::Exponent;
use serde::{Deserialize, Serialize};

pub const FORGET: &str = "delete owl-tune.json to try afresh";
/// Older ones belong to tests that are long over.
const RETREATS_KEPT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fallbacks {
    /// A plan has failed its self-test, so every exponent takes the safest.
    #[serde(rename = "failed_trial")]
    pub failed_self_test: bool,
    /// These gave no right known answer where another arithmetic did.
    pub wrong_arithmetics: Vec<Arithmetic>,
    pub retreats: Vec<Retreat>,
}

/// What recovery chose for an exponent. The planner fills in the rest of the plan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retreat {
    pub exponent: u64,
    pub arithmetic: Arithmetic,
    #[serde(default)]
    pub hybrid: bool,
    /// As in [`Size`].
    #[serde(default)]
    pub primes: u32,
    #[serde(default)]
    pub small_primes: bool,
    pub words: u64,
    pub group: u32,
    pub safest: bool,
}

impl Retreat {
    pub fn size(&self) -> Size {
        let Self { arithmetic, hybrid, primes, small_primes, words, .. } = *self;
        Size { arithmetic, hybrid, primes, small_primes, words }
    }

    pub fn describes(&self, plan: &Plan) -> bool {
        (plan.size(), plan.group()) == (self.size(), self.group)
    }
}

impl Fallbacks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn trust(&self, arithmetic: Arithmetic) -> bool {
        !self.wrong_arithmetics.contains(&arithmetic)
    }

    pub fn retreat(&self, exponent: Exponent) -> Option<Retreat> {
        self.retreats.iter().find(|retreat| retreat.exponent == exponent.get()).copied()
    }

    pub fn need_safest(&self, exponent: Exponent) -> bool {
        self.failed_self_test || self.retreat(exponent).is_some_and(|retreat| retreat.safest)
    }

    pub fn retreat_to(&mut self, exponent: Exponent, variant: &Variant) {
        let (exponent, plan) = (exponent.get(), &variant.plan);
        let (Size { arithmetic, hybrid, primes, small_primes, words }, group) = (plan.size(), plan.group());
        self.retreats.retain(|retreat| retreat.exponent != exponent);
        self.retreats.insert(
            0,
            Retreat {
                exponent,
                arithmetic,
                hybrid,
                primes,
                small_primes,
                words,
                group,
                safest: variant.is_safest(),
            },
        );
        self.retreats.truncate(RETREATS_KEPT);
    }
}

impl Variant {
    /// The same shape in the plainest code: no group waits for another, and no vendor's instructions.
    pub(super) fn safest(self) -> Self {
        Self { plan: Plan { carry: Carry::Long, ..self.plan }, vendor: false }
    }

    pub(super) fn safest_if(self, is_needed: bool) -> Self {
        if is_needed { self.safest() } else { self }
    }

    pub(super) fn is_safest(&self) -> bool {
        *self == self.clone().safest()
    }
}
