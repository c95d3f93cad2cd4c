//! Times plans on the device, for `-tune`.

use super::choice::{GROUPS, Variant};
use super::tuning::Tuned;
use super::{Gpu, probe, rates};
use crate::engine::{Engine, EngineError, Result, Step};
use crate::plan::{Arithmetic, Carry, Line, Plan, Tiles, Width};
use crate::residue::Exponent;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TIMING: Duration = Duration::from_millis(200);
/// Shapes tried in the width that is likely the best. The other widths get one each.
const SHAPES: usize = 4;
/// A later plan must win by this much, so that noise does not decide.
const MARGIN: f64 = 0.99;

struct Contest<'a> {
    exponent: Exponent,
    deadline: Instant,
    stop: &'a AtomicBool,
    longest: Duration,
    tried: Vec<Plan>,
    best: Option<Tuned>,
}

impl Gpu {
    /// Stores and returns the fastest plan that gave the known answer by `deadline`. The planner's
    /// own choice is timed whatever the deadline.
    pub fn tune(&mut self, exponent: Exponent, deadline: Instant, stop: &AtomicBool) -> Result<Tuned> {
        let mut contest =
            Contest { exponent, deadline, stop, longest: Duration::ZERO, tried: Vec::new(), best: None };
        for plan in self.contenders(exponent)? {
            self.enter(&mut contest, plan)?;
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

    /// The best plan of each width, then further shapes.
    fn contenders(&mut self, exponent: Exponent) -> Result<Vec<Plan>> {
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
        let (request, mut ranked) = (&self.options.request, Vec::new());
        let chooser = self.chooser(request);
        let mut widths = chooser.widths();
        widths.retain(|&width| width != Width::Filled(GROUPS[3]) || self.device.max_group < GROUPS[2]);
        if request.group.is_none() && !widths.contains(&Width::Narrow) {
            widths.push(Width::Narrow);
        }
        for arithmetic in arithmetics {
            let sizes = self.sizes(exponent, arithmetic)?;
            for &width in &widths {
                let count = if width == Width::Narrow || widths.len() == 1 { SHAPES } else { 1 };
                let plans = chooser.plans(&sizes, width, request.carry.unwrap_or(Carry::Short));
                ranked.extend(plans.into_iter().take(count).enumerate());
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, plan)| plan).collect())
    }

    fn enter(&mut self, contest: &mut Contest, plan: Plan) -> Result<()> {
        let began = Instant::now();
        let late = contest.best.is_some() && began + contest.longest > contest.deadline;
        if late || contest.stop.load(Ordering::Relaxed) || contest.tried.contains(&plan) {
            return Ok(());
        }
        contest.tried.push(plan.clone());
        let (exponent, name) = (contest.exponent, plan.in_detail());
        match self.time(exponent, &plan) {
            Ok(microseconds) => {
                (self.notify)(&format!("{exponent} {microseconds:.1} us: {name}"));
                if contest.best.as_ref().is_none_or(|best| microseconds < best.microseconds * MARGIN) {
                    contest.best = Some(Tuned { exponent: exponent.get(), microseconds, plan });
                }
            }
            Err(hung @ EngineError::Hung(_)) => return Err(hung),
            Err(error) => (self.notify)(&format!("{exponent} refused: {name}: {error}")),
        }
        contest.longest = contest.longest.max(began.elapsed());
        Ok(())
    }

    /// Microseconds per squaring.
    fn time(&mut self, exponent: Exponent, plan: &Plan) -> Result<f64> {
        let variant = Variant { plan: plan.clone(), vendor: self.device.vendor_level().is_some() };
        let context = self.context()?;
        let mut engine = self.start(&context, exponent, &variant)?;
        let x = engine.load(&probe::dense(exponent))?;
        let mut count = 1;
        loop {
            let began = Instant::now();
            engine.square(x, Step::Plain, count)?;
            engine.finish()?;
            if began.elapsed() >= TIMING {
                return Ok(began.elapsed().as_secs_f64() * 1e6 / count as f64);
            }
            count *= 2;
        }
    }
}

/// Plans of the same shape that differ in one choice.
fn neighbours(plan: &Plan) -> Vec<Plan> {
    let of_line = |line: &Line| {
        [
            Line { resident: line.resident + line.resident.div_ceil(3), ..line.clone() },
            Line { resident: line.resident - line.resident.div_ceil(4), ..line.clone() },
            Line { whole: !line.whole, ..line.clone() },
        ]
    };
    let mut all = vec![Plan { carry: Carry::Long, ..plan.clone() }];
    all.extend(of_line(&plan.width).map(|width| Plan { width, ..plan.clone() }));
    all.extend([Tiles::Apart, Tiles::Neighbours, Tiles::None].map(|tiles| Plan { tiles, ..plan.clone() }));
    all.extend(of_line(&plan.height).map(|height| Plan { height, ..plan.clone() }));
    all
}
