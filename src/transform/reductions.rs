//! Decides which values a squaring reduces between its butterflies.
//!
//! A product with a twiddle reduces its value, but a butterfly's first input has no twiddle, and a coprime stage has
//! none at all. Most arithmetics reduce each of those values. In `cl/arith/primes.cl` a value can do without for as
//! long as it has room to grow. So there the largest size is followed from the weights to the square and back, along
//! every way that may turn out to need the fewest reductions.

use super::codelets::{self, Butterfly};
use crate::plan::{Growth, Numbers, Pass, Plan, Room, Stage};
use itertools::Itertools;
use std::rc::Rc;

/// The size of a weighted word.
const WEIGHTED: f64 = 0.75;
/// The size of the factor that `share` in `cl/lib/row.cl` gives.
const SHARE: f64 = 1.25;

/// A stage in one direction.
#[derive(Clone)]
pub struct Leg {
    pub butterfly: Rc<Butterfly>,
    /// A mask of the inputs of a forward butterfly, or of the outputs of an inverse one.
    pub reduced: u32,
}

/// A way through the stages so far.
#[derive(Clone)]
pub struct Reductions {
    legs: Vec<Leg>,
    /// Whether a pair of twins is reduced before it is squared.
    pub before_square: bool,
    /// The largest size at its end.
    size: f64,
    for_each_value: f64,
}

impl Reductions {
    pub fn of(plan: &Plan) -> Self {
        let numbers = plan.numbers();
        let room = if let Growth::Signed(room) = numbers.growth() { Some(room) } else { None };
        let [width, height] = [Pass::Width, Pass::Height].map(|pass| plan.stages(pass));
        let Some(room) = room else { return Self::everywhere(numbers, [width, height].concat()) };

        let start = Self { legs: Vec::new(), before_square: true, size: WEIGHTED, for_each_value: 0.0 };
        let mut search = Search { numbers, room, ways: vec![start] };
        width.iter().for_each(|stage| search.forward(stage));
        // A middle pass may leave any size, and on the way back it takes and leaves size 1.
        if plan.middle > 1 {
            search.go_on(|way| [Self { size: room.most, ..way.clone() }]);
        }
        height.iter().for_each(|stage| search.forward(stage));
        search.square();
        height.iter().rev().for_each(|stage| search.inverse(stage));
        if plan.middle > 1 {
            search.go_on(|way| (way.size <= 1.0).then(|| Self { size: 1.0, ..way.clone() }));
        }
        width.iter().rev().for_each(|stage| search.inverse(stage));
        search.ways.pop().unwrap_or_else(|| Self::everywhere(numbers, [width, height].concat()))
    }

    /// The way that gives every butterfly inputs of size 1.
    fn everywhere(numbers: &'static dyn Numbers, stages: Vec<Stage>) -> Self {
        let leg = |stage: &Stage| Leg {
            butterfly: Rc::new(codelets::butterfly(numbers, (0..stage.radix).map(|_| 1.0))),
            reduced: without_twiddles(stage),
        };
        // Taking the twiddles rounds a little worse, which the computed ones would add to.
        let forward = |stage: &Stage| match numbers.growth() {
            Growth::Unbounded if stage.is_twiddled() && stage.loads_all() => Leg {
                butterfly: Rc::new(codelets::butterfly_with_twiddles(numbers, stage.radix)),
                reduced: 0,
            },
            _ => leg(stage),
        };
        let legs = stages.iter().map(forward).chain(stages.iter().rev().map(leg)).collect();
        Self { legs, before_square: true, size: 1.0, for_each_value: 0.0 }
    }

    /// The forward and the inverse leg of each stage of a pass.
    pub fn in_pass(&self, plan: &Plan, pass: Pass) -> impl Iterator<Item = (&Leg, &Leg)> {
        let earlier = if pass == Pass::Width { 0 } else { plan.width.radices.len() };
        self.legs.iter().zip(self.legs.iter().rev()).skip(earlier).take(plan.line(pass).radices.len())
    }

    fn with(&self, leg: Leg, size: f64) -> Self {
        let count = leg.butterfly.reductions + leg.reduced.count_ones() as usize;
        let for_each_value = self.for_each_value + count as f64 / leg.butterfly.sizes.len() as f64;
        Self { legs: [&self.legs[..], &[leg]].concat(), size, for_each_value, ..*self }
    }
}

/// The places of a butterfly that lack the reduction of a twiddle, as a mask. The stage next to the words needs none.
fn without_twiddles(stage: &Stage) -> u32 {
    if stage.coprime { (1 << stage.radix) - 1 } else { u32::from(stage.is_twiddled()) }
}

struct Search {
    numbers: &'static dyn Numbers,
    room: Room,
    /// Each ends in larger values than the one before it, and has fewer reductions.
    ways: Vec<Reductions>,
}

impl Search {
    fn go_on<Ways: IntoIterator<Item = Reductions>>(&mut self, step: impl Fn(&Reductions) -> Ways) {
        self.ways = worth_following(self.ways.iter().flat_map(step));
    }

    fn forward(&mut self, stage: &Stage) {
        let (numbers, room, all) = (self.numbers, self.room, without_twiddles(stage));
        self.go_on(|way| {
            let with = |reduced| {
                let inputs = (0..stage.radix).map(|place| twiddled(room, stage, place, reduced, way.size));
                let butterfly = Rc::new(codelets::butterfly(numbers, inputs));
                let size = butterfly.sizes.iter().copied().fold(0.0, f64::max);
                way.with(Leg { butterfly, reduced }, size)
            };
            [all, all & !1, 0].into_iter().dedup().map(with).collect_vec()
        });
    }

    /// Follows `pointwise` in `cl/lib/row.cl`, whose square adds up the two parts of a difference.
    fn square(&mut self) {
        let room = self.room;
        self.go_on(|way| {
            let with = |before_square: bool| {
                let twin = if before_square { room.reduced } else { way.size };
                let apart = room.of_product(2.0 * twin, 2.0 * twin);
                // Both products go through one division, which adds its half only once.
                let size = room.of_product(twin, twin) + room.of_product(apart, SHARE) - 0.5;
                let for_each_value = way.for_each_value + f64::from(u8::from(before_square));
                // A product of two numbers is reduced, and takes the same way back.
                let size = size.max(room.reduced);
                (4.0 * twin <= room.most).then(|| Reductions {
                    before_square,
                    size,
                    for_each_value,
                    ..way.clone()
                })
            };
            [true, false].into_iter().filter_map(with).collect_vec()
        });
    }

    fn inverse(&mut self, stage: &Stage) {
        let (numbers, room) = (self.numbers, self.room);
        self.go_on(|way| {
            let butterfly = Rc::new(codelets::butterfly(numbers, (0..stage.radix).map(|_| way.size)));
            let outputs = || (0..).zip(butterfly.sizes.iter().copied());
            let above =
                |limit: f64| outputs().map(|(place, size)| u32::from(size > limit) << place).sum::<u32>();
            let with = |reduced| {
                let sizes = outputs().map(|(place, size)| twiddled(room, stage, place, reduced, size));
                // `ifft` in `cl/fft.cl` joins this way with reduced values.
                way.with(Leg { butterfly: butterfly.clone(), reduced }, sizes.fold(room.reduced, f64::max))
            };
            let limits = [0.0].into_iter().chain(butterfly.sizes.iter().copied());
            limits.map(|limit| above(limit) & without_twiddles(stage)).unique().map(with).collect_vec()
        });
    }
}

/// The size of the value at a place of a butterfly, once it has passed its twiddle or the mask of reductions.
fn twiddled(room: Room, stage: &Stage, place: u32, reduced: u32, size: f64) -> f64 {
    let twiddle = if stage.has_common && stage.has_own { room.of_product(0.5, 0.5) } else { 0.5 };
    match place {
        1.. if stage.is_twiddled() => room.of_product(size, twiddle),
        _ if reduced >> place & 1 == 1 => room.reduced,
        _ => size,
    }
}

/// Drops each way that ends in no smaller values than another, and has no fewer reductions.
fn worth_following(ways: impl Iterator<Item = Reductions>) -> Vec<Reductions> {
    let mut kept: Vec<Reductions> = Vec::new();
    for way in
        ways.sorted_by(|a, b| a.size.total_cmp(&b.size).then(a.for_each_value.total_cmp(&b.for_each_value)))
    {
        if kept.last().is_none_or(|last| way.for_each_value < last.for_each_value) {
            kept.push(way);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::devices;
    use crate::plan::{Arithmetic, Carry, Grouping, Hardware, ladder, plans, radices};

    fn plan_of(name: &str, words: u64) -> Plan {
        let hardware = Hardware { max_group: 256, compute_units: 132, ..devices().unwrap()[0].hardware() };
        let sizes = [Arithmetic::Fp64, Arithmetic::Ntt].into_iter().flat_map(ladder);
        let named = sizes.filter(|size| size.words == words && size.numbers_name() == name);
        plans(named, hardware, Grouping::Narrow, Carry::Short).swap_remove(0)
    }

    #[test]
    fn small_primes_need_about_half_the_reductions_or_fewer() {
        for words in [7 << 18, 1 << 21, 9 << 18, 3 << 20, 7 << 19] {
            let usual = plan_of("ntt3+fp32", words);
            let small = Plan { small_primes: true, ..usual.clone() };
            let [usual, small] = [usual, small].map(|plan| Reductions::of(&plan).for_each_value);
            assert!(small > 0.0 && small < 0.52 * usual, "{words}: {small} and {usual}");
        }
    }

    #[test]
    fn in_fp64_a_sum_absorbs_every_constant_and_every_other_twiddle() {
        let numbers = plan_of("fp64", 1 << 20).numbers();
        for &radix in radices(Arithmetic::Fp64, false) {
            let code = codelets::butterfly_with_twiddles(numbers, radix).function("dft");
            let (alone, absorbed) = (code.matches("mul(").count(), code.matches("add_product(").count());
            assert!(!code.contains("scale(") && alone + absorbed == radix as usize - 1, "{code}");
            assert!(absorbed >= radix as usize / 3, "{code}");
        }
    }
}
