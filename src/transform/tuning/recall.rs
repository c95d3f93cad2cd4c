//! Finds the stored plan for a run, and makes sure that it still deserves to run.

use super::file::Tuning;
use super::timing::time;
use crate::engine::{EngineError, Result};
use crate::plan::Arithmetic;
use crate::residue::Exponent;
use crate::transform::builder::Builder;
use crate::transform::choice::Variant;
use crate::transform::explain;

/// A test of fewer words is over too soon for a race to pay.
const RACED_FROM_WORDS: u64 = 1 << 20;
/// Each plan's best turn counts, since another worker or program may slow any one of them.
const TURNS: usize = 2;

/// The tuned plan for `exponent`. `usual` is the arithmetic of the planner's choice.
pub fn recall(
    builder: &Builder,
    tuning: &Tuning,
    exponent: Exponent,
    usual: Arithmetic,
) -> Result<Option<Variant>> {
    let (chooser, device) = (builder.chooser(), &builder.device);
    let trusted = tuning.plans.iter().rev().filter(|tuned| tuning.doubts.trust(tuned.plan.arithmetic));
    for tuned in trusted.filter(|tuned| tuned.serves(chooser.request, exponent)) {
        if !tuned.plan.is_sound() {
            builder.note(&format!(
                "the plan tuned for {} is passed over, since this owl has no kernels for it; owl -tune replaces it",
                tuned.exponent
            ));
        } else if chooser.fits(&tuned.plan) {
            let variant = device.variant(tuned.plan.clone());
            if tuned.plan.size().words >= RACED_FROM_WORDS
                && let Ok(rival) = chooser.first(exponent, usual)
                && !tuned.has_met(device, &rival)
            {
                let safest = tuning.doubts.need_safest(exponent);
                let pair = [variant.clone(), rival].map(|each| each.safest_if(safest));
                if !holds_its_own(builder, exponent, pair)? {
                    return Ok(None);
                }
            }
            if chooser.request.carry.is_none() {
                explain::carry(builder, tuned.plan.carry, "the tuned plan");
            }
            return Ok(Some(variant));
        }
    }
    Ok(None)
}

/// Races a tuned plan against the planner's choice. The outcome is not stored: it costs seconds, and
/// one that a busy device has spoilt lasts only until the next start.
fn holds_its_own(builder: &Builder, exponent: Exponent, [tuned, rival]: [Variant; 2]) -> Result<bool> {
    if tuned == rival {
        return Ok(true);
    }
    // One engine at a time: there may be no memory for two.
    let [old, new] = best_times([&tuned, &rival], |variant| {
        let mut engine = builder.start(exponent, variant)?;
        time(&mut engine).inspect(|_| drop(engine.take_times()))
    })?;
    let shown = |time: f64| if time.is_finite() { format!("takes {time:.1} us") } else { "fails".to_owned() };
    builder.note(&format!(
        "the plan tuned for other kernels {}, and the planner's choice {}; the faster runs, and owl -tune renews the plan",
        shown(old),
        shown(new)
    ));
    Ok(old < new)
}

/// Infinite for one that fails.
fn best_times<T: Copy>(pair: [T; 2], mut time: impl FnMut(T) -> Result<f64>) -> Result<[f64; 2]> {
    let mut best = [f64::INFINITY; 2];
    for index in (0..2).cycle().take(2 * TURNS) {
        match time(pair[index]) {
            Ok(microseconds) => best[index] = best[index].min(microseconds),
            Err(hung @ EngineError::Hung(_)) => return Err(hung),
            Err(_) => {}
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn race(turns: [Result<f64>; 4]) -> Result<[f64; 2]> {
        let mut turns = turns.into_iter();
        best_times([(), ()], |()| turns.next().unwrap())
    }

    #[test]
    fn a_race_is_not_decided_by_one_slow_turn_and_ends_at_a_hang() {
        let refused = || Err(EngineError::Device(String::new()));
        assert_eq!(race([Ok(9.0), Ok(5.0), Ok(4.0), Ok(8.0)]).unwrap(), [4.0, 5.0]);
        assert_eq!(race([refused(), Ok(5.0), refused(), Ok(6.0)]).unwrap(), [f64::INFINITY, 5.0]);
        assert!(race([Ok(1.0), Err(EngineError::Hung(String::new())), Ok(1.0), Ok(1.0)]).is_err());
    }
}
