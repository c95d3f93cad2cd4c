//! Times plans on the device, for `-tune`.

use super::choice::{GROUPS, Variant};
use super::engine::DeviceEngine;
use super::tuning::Tuned;
use super::{Gpu, probe, rates};
use crate::engine::{Engine, EngineError, Result, Step};
use crate::plan::{Arithmetic, Carry, Grouping, LinePlan, Plan, Tiles};
use crate::residue::Exponent;
use crate::theory::fault::Halt;
use crate::theory::interruptible::Interruptible;
use crate::theory::trial;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TIMING: Duration = Duration::from_millis(200);
/// Shapes tried in the grouping that is likely the best. The other groupings get one each.
const SHAPES: usize = 4;
/// A later plan must win by this much, so that noise does not decide.
const MARGIN: f64 = 0.99;

struct Contest<'a> {
    exponent: Exponent,
    deadline: Instant,
    stop: &'a AtomicBool,
    longest: Duration,
    tried: Vec<Variant>,
    best: Option<Tuned>,
}

impl Gpu {
    /// Stores and returns the fastest plan that gave the known answer and passed a trial by `deadline`.
    /// The planner's own choice is timed whatever the deadline.
    pub fn tune(&mut self, exponent: Exponent, deadline: Instant, stop: &AtomicBool) -> Result<Tuned> {
        let mut contest =
            Contest { exponent, deadline, stop, longest: Duration::ZERO, tried: Vec::new(), best: None };
        self.recall_doubts();
        let likely = self.likely_arithmetics()?;
        for plan in self.contenders(exponent, &likely)? {
            self.enter(&mut contest, plan)?;
        }
        for other in self.arithmetics().into_iter().filter(|other| !likely.contains(other)) {
            if contest.best.is_none() {
                for plan in self.contenders(exponent, &[other]).unwrap_or_default() {
                    self.enter(&mut contest, plan)?;
                }
            }
        }
        let leader = contest.best.as_ref().map(|best| best.plan.clone());
        for plan in leader.iter().flat_map(neighbours) {
            let request = &self.options.request;
            if plan.is_sound()
                && self.chooser(request).fits(&plan)
                && request.carry.is_none_or(|carry| carry == plan.carry)
            {
                self.enter(&mut contest, plan)?;
            }
        }
        let best = contest
            .best
            .ok_or_else(|| EngineError::Device(format!("no plan works for exponent {exponent}")))?;
        if let Some(file) = self.tuning_file() {
            let stored = file.update(|tuning| {
                tuning.plans.retain(|tuned| tuned.exponent != best.exponent);
                tuning.plans.push(best.clone());
            });
            stored.map_err(|error| {
                EngineError::Device(format!("{} was not written: {error}", file.path.display()))
            })?;
        }
        Ok(best)
    }

    /// The arithmetics that may be the fastest.
    fn likely_arithmetics(&mut self) -> Result<Vec<Arithmetic>> {
        let mut arithmetics = vec![self.arithmetic()?];
        if self.options.request.arithmetic.is_none() && self.device.has_fp64 {
            // The rates can only be wrong about the winner where they are not far from a tie.
            let from_tie = self.fp64_slowness()? / rates::BREAK_EVEN;
            if (0.4..2.5).contains(&from_tie) {
                arithmetics.push(if arithmetics[0] == Arithmetic::Ntt {
                    Arithmetic::Fp64
                } else {
                    Arithmetic::Ntt
                });
            }
        }
        arithmetics.retain(|arithmetic| !self.doubts.wrong_arithmetics.contains(arithmetic));
        Ok(arithmetics)
    }

    /// The best plan of each grouping, then further shapes.
    fn contenders(&self, exponent: Exponent, arithmetics: &[Arithmetic]) -> Result<Vec<Plan>> {
        let (request, mut ranked) = (&self.options.request, Vec::new());
        let chooser = self.chooser(request);
        let mut groupings = chooser.groupings();
        groupings
            .retain(|&grouping| grouping != Grouping::Filled(GROUPS[3]) || self.device.max_group < GROUPS[2]);
        if request.group.is_none() && !groupings.contains(&Grouping::Narrow) {
            groupings.push(Grouping::Narrow);
        }
        for &arithmetic in arithmetics {
            let sizes = self.sizes(exponent, arithmetic)?;
            for &grouping in &groupings {
                let count = if grouping == Grouping::Narrow || groupings.len() == 1 { SHAPES } else { 1 };
                let plans = chooser.plans(&sizes, grouping, request.carry.unwrap_or(Carry::Short));
                ranked.extend(plans.into_iter().take(count).enumerate());
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, plan)| plan).collect())
    }

    fn enter(&mut self, contest: &mut Contest, plan: Plan) -> Result<()> {
        let began = Instant::now();
        let variant = self.device.variant(plan).safest_if(self.doubts.failed_trial);
        let late = contest.best.is_some() && began + contest.longest > contest.deadline;
        if late || contest.stop.load(Ordering::Relaxed) || contest.tried.contains(&variant) {
            return Ok(());
        }
        contest.tried.push(variant.clone());
        let (exponent, name) = (contest.exponent, variant.plan.in_detail());
        let ending = self.compete(contest, &variant);
        contest.longest = contest.longest.max(began.elapsed());
        let refusal = match &ending {
            Ok(()) | Err(Halt::Stopped) => return Ok(()),
            Err(Halt::Engine(hung @ EngineError::Hung(_))) => return Err(hung.clone()),
            Err(Halt::Engine(error)) => error.to_string(),
            Err(Halt::NearLimit(roundoff)) => format!("round-off has reached {roundoff:.3}"),
            Err(Halt::Fault(_)) => "the plan failed its trial of checked squarings".to_owned(),
        };
        (self.notify)(&format!("{exponent} refused: {name}: {refusal}"));
        if matches!(ending, Err(Halt::Fault(_))) && !variant.is_safest() {
            // The leader has the same code, and may have passed by luck.
            self.doubt(|doubts| doubts.failed_trial = true);
            let leader = contest.best.take().map(|best| best.plan);
            contest.tried.clear();
            return leader.into_iter().chain([variant.plan]).try_for_each(|plan| self.enter(contest, plan));
        }
        Ok(())
    }

    /// Times a variant. It takes the lead only after a trial.
    fn compete(&mut self, contest: &mut Contest, variant: &Variant) -> std::result::Result<(), Halt> {
        let (exponent, context) = (contest.exponent, self.context()?);
        let mut engine = self.start(&context, exponent, variant)?;
        let microseconds = time(&mut engine)?;
        (self.notify)(&format!("{exponent} {microseconds:.1} us: {}", variant.plan.in_detail()));
        if contest.best.as_ref().is_none_or(|best| microseconds < best.microseconds * MARGIN) {
            trial::run(&mut Interruptible::new(&mut engine, contest.stop), trial::length(exponent.get()), 0)?;
            contest.best = Some(Tuned { exponent: exponent.get(), microseconds, plan: variant.plan.clone() });
        }
        Ok(())
    }
}

/// Microseconds per squaring.
fn time(engine: &mut DeviceEngine) -> Result<f64> {
    let x = engine.load(&probe::dense(engine.exponent()))?;
    let mut count = 1;
    loop {
        let began = Instant::now();
        engine.square(x, Step::Plain, count)?;
        engine.finish()?;
        if began.elapsed() >= TIMING {
            engine.release(x);
            return Ok(began.elapsed().as_secs_f64() * 1e6 / count as f64);
        }
        count *= 2;
    }
}

/// Plans of the same shape that differ in one choice.
fn neighbours(plan: &Plan) -> Vec<Plan> {
    let of_line = |line: &LinePlan| {
        [
            LinePlan { resident: line.resident + line.resident.div_ceil(3), ..line.clone() },
            LinePlan { resident: line.resident - line.resident.div_ceil(4), ..line.clone() },
            LinePlan { whole: !line.whole, ..line.clone() },
        ]
    };
    let mut all = vec![Plan { carry: Carry::Long, ..plan.clone() }];
    all.extend(of_line(&plan.width).map(|width| Plan { width, ..plan.clone() }));
    all.extend([Tiles::Apart, Tiles::Neighbours, Tiles::None].map(|tiles| Plan { tiles, ..plan.clone() }));
    all.extend(of_line(&plan.height).map(|height| Plan { height, ..plan.clone() }));
    all
}
