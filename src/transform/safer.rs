//! The plans that recovery moves to, and the memory of having moved.

use super::Gpu;
use super::choice::Variant;
use super::doubts::Doubts;
use crate::engine::{Engine, EngineError, Result, Trouble};
use crate::plan::{self, Arithmetic, Request};
use crate::residue::Exponent;

/// In the order in which they stand in for one that fails.
const ARITHMETICS: [Arithmetic; 2] = [Arithmetic::Ntt, Arithmetic::Fp64];

impl Gpu {
    /// Reads the doubts again, since another worker may have added one.
    pub(super) fn recall_doubts(&mut self) {
        if let Some(Ok(tuning)) = self.tuning_file().filter(|_| !self.doubts_unsaved).map(|file| file.load())
        {
            self.doubts = tuning.doubts;
        }
    }

    pub(super) fn doubt(&mut self, change: impl Fn(&mut Doubts)) {
        change(&mut self.doubts);
        let Some(file) = self.tuning_file() else { return };
        if let Err(error) = file.update(|tuning| change(&mut tuning.doubts)) {
            self.doubts_unsaved = true;
            (self.notify)(&format!(
                "WARNING: {} was not written: {error}; a restart will not know of this change of plan",
                file.path.display()
            ));
        }
    }

    /// The arithmetics that the device and `-arith` allow.
    pub(super) fn arithmetics(&self) -> Vec<Arithmetic> {
        let allowed = |&arithmetic: &Arithmetic| {
            (arithmetic != Arithmetic::Fp64 || self.device.has_fp64)
                && self.options.request.arithmetic.is_none_or(|forced| forced == arithmetic)
        };
        ARITHMETICS.into_iter().filter(allowed).collect()
    }

    /// What may follow `last`, in order. Safety comes before what the flags asked for.
    fn safer_variants(&self, exponent: Exponent, last: &Variant, trouble: Trouble) -> Vec<Variant> {
        let (plan, sizes) = (&last.plan, |arithmetic| plan::sizes(exponent, arithmetic, None));
        let request = Request { carry: Some(plan.carry), ..Request::default() };
        let chooser = self.chooser(&request);
        let mut sizes_on = sizes(plan.arithmetic).unwrap_or_default();
        sizes_on.retain(|size| size.words >= plan.size().words);
        let of_size = |step| sizes_on.get(step..=step).into_iter().flat_map(|size| chooser.variants(size));
        let larger = (1..3).flat_map(of_size);
        let variants: Vec<Variant> = match (trouble, last.is_safest()) {
            (Trouble::Roundoff, _) => larger.collect(),
            (_, false) => [last.clone()].into_iter().chain(of_size(0)).collect(),
            (Trouble::RepeatedError, true) => {
                let one_width = self.opened.iter().all(|opened| opened.plan.group() == plan.group());
                let other = of_size(0).find(|variant| one_width && variant.plan.group() != plan.group());
                other.into_iter().chain(larger).collect()
            }
            (Trouble::FailedTrial, true) => {
                let mut others = self.arithmetics();
                others.retain(|&other| self.opened.iter().all(|opened| opened.plan.arithmetic != other));
                others.retain(|other| !self.doubts.wrong_arithmetics.contains(other));
                let sizes: Vec<_> = others.into_iter().flat_map(sizes).collect();
                sizes.iter().flat_map(|sizes| chooser.variants(sizes)).collect()
            }
        };
        let doubted = trouble != Trouble::Roundoff || last.is_safest();
        variants.into_iter().map(|variant| variant.safest_if(doubted)).collect()
    }

    pub(super) fn retreat(
        &mut self,
        exponent: Exponent,
        trouble: Trouble,
    ) -> Result<Option<Box<dyn Engine>>> {
        let Some(last) = self.opened.last().cloned() else { return Ok(None) };
        let changes_arithmetic = trouble == Trouble::FailedTrial && last.is_safest();
        // Before the build, which a stop may abandon.
        if trouble != Trouble::Roundoff && !last.is_safest() {
            self.doubt(|doubts| match trouble {
                Trouble::FailedTrial => doubts.failed_trial = true,
                _ => doubts.retreat_to(exponent, &last.clone().safest()),
            });
        }
        let (context, variants) = (self.context()?, self.safer_variants(exponent, &last, trouble));
        let found = match self.first_working(&context, exponent, variants.into_iter()) {
            Err(EngineError::WrongAnswer(_)) if changes_arithmetic => None,
            found => found?,
        };
        let first = self.opened[0].clone();
        match &found {
            Some((variant, _)) => self.doubt(|doubts| doubts.retreat_to(exponent, variant)),
            // Where every arithmetic fails, the first was not to blame.
            None if changes_arithmetic && first.plan.arithmetic != last.plan.arithmetic => {
                self.doubt(|doubts| doubts.retreat_to(exponent, &first.clone().safest()))
            }
            None => {}
        }
        Ok(found.map(|found| self.adopt(found)))
    }
}
