//! Times plans on the device, for `-tune`.

use super::builder::Builder;
use super::choice::{GROUPS, Variant};
use super::options::Options;
use super::tuning::{Tuned, TuningStore, time};
use super::{arithmetic, rates};
use crate::device::Device;
use crate::engine::{EngineError, Notify, Result};
use crate::plan::{Arithmetic, Carry, Grouping, LinePlan, Plan, Tiles};
use crate::residue::Exponent;
use crate::theory::fault::Halt;
use crate::theory::interruptible::Interruptible;
use crate::theory::trial;
use itertools::Itertools;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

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
    /// With its microseconds per squaring.
    best: Option<(Plan, f64)>,
}

pub struct Tuner {
    builder: Builder,
    store: TuningStore,
    /// That of the planner's choice.
    pub arithmetic: Arithmetic,
    /// The rates can only be wrong about the faster arithmetic where they are not far from a tie.
    near_tie: bool,
}

impl Tuner {
    /// Times FP64 anew, unless `-arith` is given.
    pub fn new(device: Device, options: Options, notify: Notify) -> Result<Self> {
        let mut store = TuningStore::new(options.folder.as_deref(), &device, notify.clone());
        let builder = Builder::new(device, options, notify);
        store.reload();
        store.tuning.fp64_slowness = None;
        let arithmetic = arithmetic::choose(&builder, &mut store)?;
        let slowness = store.tuning.fp64_slowness;
        let near_tie = slowness.is_some_and(|slowness| (0.4..2.5).contains(&(slowness / rates::BREAK_EVEN)));
        Ok(Self { builder, store, arithmetic, near_tie })
    }

    /// Stores and returns the fastest plan that gave the known answer and passed a trial by `deadline`.
    /// The planner's own choice is timed whatever the deadline.
    pub fn tune(&mut self, exponent: Exponent, deadline: Instant, stop: &AtomicBool) -> Result<Tuned> {
        let mut contest =
            Contest { exponent, deadline, stop, longest: Duration::ZERO, tried: Vec::new(), best: None };
        self.store.reload();
        let likely = self.likely_arithmetics();
        for plan in self.contenders(exponent, &likely)? {
            self.enter(&mut contest, plan)?;
        }
        for other in self.builder.chooser().arithmetics().into_iter().filter(|other| !likely.contains(other))
        {
            if contest.best.is_none() {
                for plan in self.contenders(exponent, &[other]).unwrap_or_default() {
                    self.enter(&mut contest, plan)?;
                }
            }
        }
        let leader = contest.best.clone().map(|(plan, _)| plan);
        for plan in leader.iter().flat_map(neighbours) {
            let chooser = self.builder.chooser();
            if plan.is_sound()
                && chooser.fits(&plan)
                && chooser.request.carry.is_none_or(|carry| carry == plan.carry)
            {
                self.enter(&mut contest, plan)?;
            }
        }
        let (plan, microseconds) = contest
            .best
            .ok_or_else(|| EngineError::Device(format!("no plan works for exponent {exponent}")))?;
        let chooser = self.builder.chooser();
        let best =
            Tuned::new(chooser, exponent, plan, microseconds, chooser.first(exponent, self.arithmetic).ok());
        let stored = self.store.change(|tuning| {
            tuning.plans.retain(|old| (old.exponent, &old.flags) != (best.exponent, &best.flags));
            tuning.plans.push(best.clone());
        });
        stored.map(|()| best).map_err(EngineError::Device)
    }

    /// The arithmetics that may be the fastest.
    fn likely_arithmetics(&self) -> Vec<Arithmetic> {
        let mut others = self.builder.chooser().arithmetics();
        others.retain(|&other| other != self.arithmetic && self.near_tie);
        let all = [self.arithmetic].into_iter().chain(others);
        all.filter(|&arithmetic| self.store.doubts().trust(arithmetic)).collect()
    }

    /// The best plan of each grouping, then further shapes.
    fn contenders(&self, exponent: Exponent, arithmetics: &[Arithmetic]) -> Result<Vec<Plan>> {
        let (request, mut ranked) = (&self.builder.options.request, Vec::new());
        let chooser = self.builder.chooser();
        let mut groupings = chooser.groupings();
        groupings.retain(|&grouping| {
            grouping != Grouping::Filled(GROUPS[3]) || chooser.device.max_group < GROUPS[2]
        });
        if request.group.is_none() && !groupings.contains(&Grouping::Narrow) {
            groupings.push(Grouping::Narrow);
        }
        for &arithmetic in arithmetics {
            let sizes = chooser.sizes(exponent, arithmetic)?;
            for &grouping in &groupings {
                let count = if grouping == Grouping::Narrow || groupings.len() == 1 { SHAPES } else { 1 };
                let plans = chooser.plans(&sizes, grouping, request.carry.unwrap_or(Carry::Short));
                ranked.extend(plans.into_iter().take(count).enumerate());
            }
        }
        Ok(ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, plan)| plan).collect())
    }

    fn enter(&mut self, contest: &mut Contest, plan: Plan) -> Result<()> {
        let began = Instant::now();
        let variant = self.builder.device.variant(plan).safest_if(self.store.doubts().failed_trial);
        let late = contest.best.is_some() && began + contest.longest > contest.deadline;
        if late || contest.stop.load(Ordering::Relaxed) || contest.tried.contains(&variant) {
            return Ok(());
        }
        contest.tried.push(variant.clone());
        let (exponent, name) = (contest.exponent, variant.plan.in_detail());
        let ending = self.compete(contest, &variant);
        contest.longest = contest.longest.max(began.elapsed());
        let refusal = match ending {
            Ok(()) | Err(Halt::Stopped) => return Ok(()),
            Err(Halt::Engine(hung @ EngineError::Hung(_))) => return Err(hung),
            Err(refusal) => refusal,
        };
        self.builder.note(&format!("{exponent} refused: {name}: {refusal}"));
        if matches!(refusal, Halt::Fault(_)) && !variant.is_safest() {
            // The leader has the same code, and may have passed by luck.
            self.store.doubt(|doubts| doubts.failed_trial = true);
            let leader = contest.best.take().map(|(plan, _)| plan);
            contest.tried.clear();
            return leader.into_iter().chain([variant.plan]).try_for_each(|plan| self.enter(contest, plan));
        }
        Ok(())
    }

    /// Times a variant. It takes the lead only after a trial.
    fn compete(&self, contest: &mut Contest, variant: &Variant) -> std::result::Result<(), Halt> {
        let exponent = contest.exponent;
        let mut engine = self.builder.start(exponent, variant)?;
        let microseconds = time(&mut engine)?;
        self.builder.note(&format!("{exponent} {microseconds:.1} us: {}", variant.plan.in_detail()));
        if contest.best.as_ref().is_none_or(|(_, best)| microseconds < best * MARGIN) {
            trial::run(&mut Interruptible::new(&mut engine, contest.stop), trial::length(exponent.get()), 0)?;
            contest.best = Some((variant.plan.clone(), microseconds));
        }
        Ok(())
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
    all.extend(Tiles::ALL.map(|tiles| Plan { tiles, ..plan.clone() }));
    all.extend(of_line(&plan.height).map(|height| Plan { height, ..plan.clone() }));
    all
}
