//! Holds the kernels to the `Engine` contract, against GMP, in small plans that between them take
//! every radix and code path.

use super::builder::Builder;
use super::{Options, probe};
use crate::device::devices;
use crate::engine::{Engine, Needs, ROUNDOFF_LIMIT, Step};
use crate::plan::{Arithmetic, Carry, LinePlan, Plan, Tiles, radices};
use crate::reference::CpuEngine;
use crate::residue::{Exponent, Residue};
use itertools::Itertools;
use rug::Integer;
use std::sync::Arc;

const ALL: u32 = u32::MAX;
const FEW: u32 = 1 << 1 | 1 << 4 | 1 << 8;

fn line(radices: &[u32], threads: u32, lines: u32, whole: bool) -> LinePlan {
    let loads = (0..radices.len())
        .map(|stage| if stage == 0 || radices[stage - 1] % 2 == 1 { ALL } else { FEW })
        .collect();
    LinePlan { radices: radices.to_vec(), loads, own_stages: 2, threads, lines, whole, resident: 1 }
}

fn plans() -> [Plan; 20] {
    use Arithmetic::{Fp64, Ntt};
    use Carry::{Long, Short};
    let plan = |arithmetic, width, middle, height, tiles, carry| Plan {
        arithmetic,
        hybrid: false,
        primes: 0,
        small_primes: false,
        width,
        middle,
        height,
        tiles,
        carry,
        code: Default::default(),
    };
    let hybrid = |width, middle, height, tiles, carry| Plan {
        hybrid: true,
        ..plan(Ntt, width, middle, height, tiles, carry)
    };
    let of_primes = |primes, width, middle, height, tiles, carry| {
        let loaded = |line: LinePlan| LinePlan {
            loads: vec![ALL; line.radices.len()],
            own_stages: line.radices.len() as u32 - 1,
            ..line
        };
        Plan { primes, ..hybrid(loaded(width), middle, loaded(height), tiles, carry) }
    };
    let small = |width, middle, height, tiles, carry| Plan {
        small_primes: true,
        ..of_primes(3, width, middle, height, tiles, carry)
    };
    [
        plan(Fp64, line(&[8, 4], 4, 1, true), 11, line(&[7, 9, 3], 64, 3, false), Tiles::None, Short),
        plan(
            Fp64,
            line(&[16, 16], 16, 2, false),
            2,
            line(&[13, 10, 2], 64, 1, true),
            Tiles::Neighbours,
            Long,
        ),
        plan(Fp64, line(&[16, 8], 8, 2, true), 1, line(&[15, 12, 4], 128, 1, true), Tiles::Apart, Short),
        plan(Fp64, line(&[4, 2, 2, 2], 8, 1, true), 5, line(&[18, 14, 6], 256, 1, true), Tiles::Apart, Long),
        plan(Ntt, line(&[8, 4], 4, 2, false), 2, line(&[7, 3, 2], 16, 2, true), Tiles::None, Short),
        plan(Ntt, line(&[8, 8], 8, 1, true), 7, line(&[9, 4], 16, 1, false), Tiles::Neighbours, Long),
        plan(Ntt, line(&[4, 8, 4], 32, 1, false), 1, line(&[3, 8, 4, 4], 96, 1, true), Tiles::Apart, Short),
        plan(Fp64, line(&[4, 4], 4, 1, true), 1, line(&[3, 5, 8, 4], 128, 1, false), Tiles::Apart, Short),
        plan(Ntt, line(&[4, 4], 4, 1, true), 1, line(&[4, 2, 2], 8, 1, false), Tiles::Apart, Short),
        hybrid(line(&[4, 8, 4], 32, 1, false), 1, line(&[5, 4, 4, 2], 40, 1, true), Tiles::Apart, Short),
        hybrid(line(&[8, 8], 8, 1, true), 7, line(&[9, 4], 16, 1, false), Tiles::Neighbours, Long),
        hybrid(line(&[8, 8, 8], 64, 2, false), 2, line(&[3, 8, 2], 16, 2, true), Tiles::None, Short),
        plan(Fp64, line(&[16, 8], 8, 1, true), 1, line(&[5, 2, 3], 12, 1, true), Tiles::Blocked, Short),
        hybrid(line(&[8, 8, 4], 32, 1, false), 1, line(&[3, 8, 4], 24, 2, false), Tiles::Blocked, Long),
        of_primes(3, line(&[8, 8, 4], 32, 1, true), 1, line(&[3, 8, 4], 32, 1, true), Tiles::Blocked, Short),
        of_primes(3, line(&[8, 4], 4, 2, false), 5, line(&[7, 2], 4, 2, false), Tiles::None, Long),
        of_primes(2, line(&[8, 8], 8, 1, true), 1, line(&[9, 4, 2], 16, 1, false), Tiles::Apart, Short),
        of_primes(2, line(&[8, 4], 4, 1, false), 2, line(&[8, 4], 8, 2, true), Tiles::Neighbours, Long),
        small(line(&[8, 8, 4], 32, 1, true), 1, line(&[7, 4, 4], 32, 1, false), Tiles::Blocked, Short),
        small(line(&[8, 8], 8, 1, false), 2, line(&[3, 8, 4], 32, 1, true), Tiles::None, Long),
    ]
}

/// The kernels of P-1 take a third of the time to compile, and a few plans of each integer arithmetic show them all.
const WITHOUT_FACTORING: [usize; 6] = [6, 8, 11, 13, 17, 19];

/// Every operation that it was opened for, and what each gave.
fn exercise(engine: &mut dyn Engine, needs: Needs) -> Vec<(Residue, u64)> {
    let exponent = engine.exponent();
    let mut bytes = vec![0; exponent.get() as usize / 8];
    fastrand::Rng::with_seed(exponent.get()).fill(&mut bytes);
    let x = engine.load(&Residue::from_bytes(exponent, &bytes)).unwrap();
    let y = engine.load(&Residue::new(exponent, 3)).unwrap();
    let mut seen = Vec::new();
    let mut look =
        |engine: &mut dyn Engine, x| seen.push((engine.read(x).unwrap(), engine.res64(x).unwrap()));
    look(engine, x);
    engine.square(y, Step::Plain, 2).unwrap();
    look(engine, y);
    engine.copy(y, x).unwrap();
    engine.square(x, Step::Plain, 3).unwrap();
    engine.multiply(x, y).unwrap();
    look(engine, x);
    look(engine, y);
    if needs == Needs::Differences {
        let [by, less] = [(); 2].map(|()| engine.reserve().unwrap().unwrap());
        let (by, less) = (engine.prepare(by, x).unwrap(), engine.prepare(less, y).unwrap());
        engine.square(x, Step::Plain, 1).unwrap();
        for (by, less) in [(by, less), (less, by), (by, less)] {
            engine.multiply_by_difference(x, by, less).unwrap();
            look(engine, x);
        }
        look(engine, y);
        for (step, count) in [(Step::TimesThree, 3), (Step::Plain, 1), (Step::TimesThree, 1)] {
            engine.square(x, step, count).unwrap();
            look(engine, x);
        }
    }
    // The subtraction at the second bit, around the end, and wherever the doubling takes it.
    for (shift, count) in [(0, 1), (exponent.get() / 2, 1), (exponent.get() - 1, 1), (12_345, 4)] {
        engine.square(x, Step::MinusTwo { shift }, count).unwrap();
        look(engine, x);
    }
    // 0 - 2 leaves a negative number, and its square a small one.
    engine.write(x, &Residue::new(exponent, 0)).unwrap();
    for _ in 0..2 {
        engine.square(x, Step::MinusTwo { shift: 0 }, 1).unwrap();
        look(engine, x);
    }
    seen
}

fn holds(index: usize) {
    let device = devices().unwrap().swap_remove(0);
    let variant = device.variant(plans()[index].clone());
    assert!(variant.plan.is_sound() && variant.plan == plans()[index], "{device} cannot fuse the carry");
    let mut builder = Builder::new(device, Options::default(), Arc::new(|_| {}));
    let needs = if WITHOUT_FACTORING.contains(&index) { Needs::Products } else { Needs::Differences };
    builder.needs = needs;
    let (smallest, largest) = variant.plan.size().exponents().into_inner();
    let primes = [Integer::from(smallest).next_prime(), Integer::from(largest).prev_prime()];
    // `-bench` takes any exponent. With these, many weights are exactly 1, or all are.
    let words = variant.plan.size().words;
    let composite = smallest.next_multiple_of(words) + if index.is_multiple_of(2) { words / 8 } else { 0 };
    for bits in primes.iter().filter_map(Integer::to_u64).chain([composite]) {
        let exponent = Exponent::new(bits).unwrap();
        let mut engine = builder.start(exponent, &variant).unwrap();
        assert_eq!(
            exercise(&mut engine, needs),
            exercise(&mut CpuEngine::new(exponent), needs),
            "exponent {exponent}"
        );
        let roundoff = engine.take_roundoff().unwrap().unwrap();
        // At the top of its range a size has to work for its answer; the watch must show that.
        assert!(
            roundoff < ROUNDOFF_LIMIT && (bits < largest * 9 / 10 || roundoff > 0.05),
            "{exponent}: {roundoff}"
        );
        assert_eq!(probe::worst_cases(&mut engine).unwrap(), None, "exponent {exponent}");
    }
}

#[test]
fn fp64_with_a_middle_pass_and_spare_lines() {
    holds(0);
}

#[test]
fn fp64_unfused_in_parts() {
    holds(1);
}

#[test]
fn fp64_fused_with_tiles_apart() {
    holds(2);
}

#[test]
fn fp64_unfused_in_four_stages() {
    holds(3);
}

#[test]
fn integers_fused() {
    holds(4);
}

#[test]
fn integers_unfused() {
    holds(5);
}

#[test]
fn integers_in_runs_of_32_threads() {
    holds(6);
}

#[test]
fn fp64_with_two_coprime_stages() {
    holds(7);
}

#[test]
fn integers_without_an_odd_factor() {
    holds(8);
}

#[test]
fn hybrid_fused() {
    holds(9);
}

#[test]
fn hybrid_unfused() {
    holds(10);
}

#[test]
fn hybrid_with_a_middle_pass() {
    holds(11);
}

#[test]
fn fp64_in_blocks() {
    holds(12);
}

#[test]
fn hybrid_in_blocks() {
    holds(13);
}

#[test]
fn three_primes_fused() {
    holds(14);
}

#[test]
fn three_primes_unfused_in_parts() {
    holds(15);
}

#[test]
fn two_primes_fused() {
    holds(16);
}

#[test]
fn two_primes_without_an_odd_factor() {
    holds(17);
}

#[test]
fn small_primes_fused() {
    holds(18);
}

#[test]
fn small_primes_with_a_middle_pass() {
    holds(19);
}

#[test]
fn the_plans_take_every_radix() {
    // Two primes and three share their butterflies.
    let system = |plan: &Plan| (plan.arithmetic, plan.hybrid, plan.primes > 0);
    let by_system = plans().into_iter().into_group_map_by(system);
    assert_eq!(by_system.len(), 4);
    for ((arithmetic, hybrid, _), plans) in by_system {
        let of_plan = |plan: Plan| [plan.width.radices, plan.height.radices, vec![plan.middle]].concat();
        let taken: Vec<u32> = plans.into_iter().flat_map(of_plan).collect();
        assert!(
            radices(arithmetic, hybrid).iter().all(|radix| taken.contains(radix)),
            "{arithmetic}: {taken:?}"
        );
    }
}
