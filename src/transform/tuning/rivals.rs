//! The plans that a race tries: other shapes first, and then one change after another to whichever leads.
//! Nothing here calls OpenCL.

use crate::engine::Result;
use crate::plan::{Arithmetic, Carry, Grouping, LinePlan, Pass, Plan, Prefetch, Tiles};
use crate::residue::Exponent;
use crate::transform::choice::{Chooser, GROUPS};
use itertools::Itertools;

#[derive(Clone, Debug)]
pub enum Change {
    /// Another plan altogether.
    To(Plan),
    OtherCarry,
    Tiles(Tiles),
    Prefetch(Prefetch),
    OtherBarriers,
    /// FP64 loads many twiddles where it loaded few, or the other way round.
    OtherTwiddles(Pass),
    /// More groups at once on a compute unit, which lowers the cap on registers.
    MoreGroups(Pass),
    FewerGroups(Pass),
    /// Values cross local memory in parts where they crossed it whole, or the other way round.
    OtherExchange(Pass),
}

/// The likeliest plans of the first arithmetic: `count` in the planner's own grouping, the best of each number
/// system, and a few of every other grouping. Other arithmetics get half as many.
pub fn shapes(
    chooser: Chooser,
    exponent: Exponent,
    arithmetics: &[Arithmetic],
    count: usize,
) -> Result<Vec<Change>> {
    let mut groupings = chooser.groupings();
    groupings
        .retain(|&grouping| grouping != Grouping::Filled(GROUPS[3]) || chooser.device.max_group < GROUPS[2]);
    if chooser.request.group.is_none() && !groupings.contains(&Grouping::Narrow) {
        groupings.push(Grouping::Narrow);
    }
    let (carry, mut ranked) = (chooser.request.carry.unwrap_or(Carry::Short), Vec::new());
    for (place, &arithmetic) in arithmetics.iter().enumerate() {
        let sizes = match chooser.sizes(exponent, arithmetic) {
            // `-fft` may name a size that is too small for the other arithmetic.
            Err(_) if place > 0 => continue,
            sizes => sizes?,
        };
        let count = count >> place;
        let lists = groupings.iter().map(|&grouping| chooser.plans(&sizes, grouping, carry));
        for (order, plans) in lists.filter(|plans| !plans.is_empty()).enumerate() {
            // A group size that takes one more pass was 65% slower on an H200.
            if order > 0
                && plans[0].middle > 1
                && ranked.iter().all(|(_, plan): &(usize, Plan)| plan.middle == 1)
            {
                continue;
            }
            let of_each_system =
                plans.iter().unique_by(|plan| plan.size().numbers_name()).filter(|_| order == 0);
            let likeliest = plans.iter().take(if order == 0 { count } else { count / 4 });
            ranked.extend(of_each_system.chain(likeliest).cloned().enumerate());
        }
    }
    Ok(ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, plan)| Change::To(plan)).collect())
}

/// Every choice within a shape. Those that bear on both passes come first.
pub fn variations() -> Vec<Change> {
    let mut all = vec![Change::OtherCarry];
    all.extend(Tiles::ALL.map(Change::Tiles));
    all.extend([Prefetch::Early, Prefetch::Late, Prefetch::Never].map(Change::Prefetch));
    all.push(Change::OtherBarriers);
    for of_pass in [Change::MoreGroups, Change::FewerGroups, Change::OtherExchange, Change::OtherTwiddles] {
        all.extend([Pass::Width, Pass::Height].map(of_pass));
    }
    all
}

impl Change {
    /// The plan that this makes of the leader's, if the kernels, the device and the flags allow it.
    pub fn apply(&self, leader: Option<&Plan>, chooser: Chooser) -> Option<Plan> {
        let plan = match self {
            Self::To(plan) => plan.clone(),
            _ => self.vary(leader?.clone(), chooser),
        };
        let is_allowed = chooser.request.carry.is_none_or(|forced| forced == plan.carry);
        (is_allowed && plan.is_sound() && chooser.fits(&plan)).then_some(plan)
    }

    fn vary(&self, mut plan: Plan, chooser: Chooser) -> Plan {
        let (hardware, size) = (chooser.device.hardware(), plan.size());
        let room = |line: &LinePlan, pass| hardware.room_for(line, pass, size);
        match *self {
            Self::To(_) => {}
            Self::OtherCarry => {
                plan.carry = if plan.carry == Carry::Short { Carry::Long } else { Carry::Short }
            }
            Self::Tiles(tiles) => plan.tiles = tiles,
            Self::Prefetch(prefetch) => plan.code.prefetch = Some(prefetch),
            Self::OtherBarriers => plan.code.plain_barriers ^= true,
            Self::OtherTwiddles(_) if plan.arithmetic != Arithmetic::Fp64 => {}
            Self::OtherTwiddles(pass) => {
                let line = if pass == Pass::Width { &mut plan.width } else { &mut plan.height };
                line.choose_loads(pass, !line.loads_many());
            }
            Self::MoreGroups(pass) | Self::FewerGroups(pass) | Self::OtherExchange(pass) => {
                let line = if pass == Pass::Width { &mut plan.width } else { &mut plan.height };
                match self {
                    Self::MoreGroups(_) => {
                        line.resident += line.resident.div_ceil(3);
                        line.whole &= line.resident <= room(line, pass);
                    }
                    Self::FewerGroups(_) => line.resident -= line.resident.div_ceil(4),
                    _ => line.whole ^= true,
                }
                line.resident = line.resident.min(room(line, pass));
            }
        }
        plan
    }
}
