//! The ladder, the planner and the words, without a device.

use super::*;
use crate::residue::{Exponent, Residue};
use itertools::Itertools;

const ARITHMETICS: [Arithmetic; 2] = [Arithmetic::Fp64, Arithmetic::Ntt];
const H100: Hardware = Hardware {
    max_group: 1024,
    group_local: 200 << 10,
    unit_local: 200 << 10,
    reserved_local: 0,
    unit_groups: 32,
    unit_threads: 2048,
    unit_registers: 65_536,
    least_registers: [0; 2],
    compute_units: 132,
    large_cache: true,
    cheap_low_products: true,
    slow_fp64: false,
    caps_registers: true,
};
/// Ada's limits, with the H100's multiprocessors, as its plans were timed.
const ADA: Hardware = Hardware {
    group_local: 48 << 10,
    unit_local: 100 << 10,
    reserved_local: 1152,
    unit_groups: 24,
    unit_threads: 1536,
    ..H100
};
const HD_7850: Hardware = Hardware {
    max_group: 256,
    group_local: 32 << 10,
    unit_local: 64 << 10,
    least_registers: [128; 2],
    compute_units: 16,
    large_cache: false,
    cheap_low_products: false,
    slow_fp64: true,
    ..H100
};

fn first_plan(exponent: u64, arithmetic: Arithmetic, hardware: Hardware) -> Plan {
    let fitting = sizes(Exponent::new(exponent).unwrap(), arithmetic, None).unwrap();
    plans(close_sizes(&fitting), hardware, Grouping::Narrow, Carry::Short).swap_remove(0)
}

fn smallest_size(exponent: u64, arithmetic: Arithmetic) -> Size {
    sizes(Exponent::new(exponent).unwrap(), arithmetic, None).unwrap()[0]
}

#[test]
fn the_ladders_leave_no_exponent_out_and_have_a_size_to_move_up_to() {
    for arithmetic in ARITHMETICS {
        let all = ladder(arithmetic);
        assert_eq!(*all[0].exponents().start(), MIN_EXPONENT);
        assert_eq!(*all[all.len() - 2].exponents().end(), MAX_EXPONENT);
        assert!(all.windows(2).all(|pair| pair[1].exponents().contains(pair[0].exponents().end())));
    }
}

#[test]
fn large_sizes_are_close_together() {
    for (arithmetic, from, percent) in [(Arithmetic::Fp64, 1 << 20, 108), (Arithmetic::Ntt, 1 << 18, 117)] {
        for pair in ladder(arithmetic).windows(2).filter(|pair| pair[0].words >= from) {
            assert!(pair[1].capacity() * 100 <= pair[0].capacity() * percent, "{} and {}", pair[0], pair[1]);
        }
    }
    assert_eq!(smallest_size(142_400_009, Arithmetic::Fp64).to_string(), "7.5M");
}

#[test]
fn every_size_has_a_plan_within_the_limits_of_a_new_card_and_an_old_one() {
    for (hardware, grouping) in [(H100, Grouping::Narrow), (HD_7850, Grouping::Filled(256))] {
        for size in ARITHMETICS.into_iter().flat_map(ladder) {
            let found = plans([size].into_iter(), hardware, grouping, Carry::Short);
            let plan = found.first().unwrap_or_else(|| panic!("{size:?} has no plan on {hardware:?}"));
            assert!(plan.is_sound() && plan.size() == size && plan.group() <= hardware.max_group, "{plan:?}");
            for pass in [Pass::Width, Pass::Height] {
                let (line, claimed) = (plan.line(pass), plan.line(pass).local_bytes(pass, size));
                let declared = plan.padded_length(pass) * line.part_bytes(size) * line.lines;
                let last = line.length(pass) - 1;
                assert!(plan.narrow_padding(pass).place(last) < plan.padded_length(pass), "{plan:?}");
                assert!(u64::from(declared) < claimed && claimed <= hardware.group_local, "{plan:?}");
            }
            let transform = size.words / 2 * u64::from(size.value_bytes());
            assert!(size.words < 1 << 20 || plan.device_bytes() <= 8 * transform, "{plan:?}");
        }
    }
}

#[test]
fn words_are_balanced_and_join_to_the_same_residue() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let count = random.u64(64..300);
        let exponent = Exponent::new(random.u64(7 * count..50 * count)).unwrap();
        let (digits, mut bytes) = (Digits::new(exponent, count), vec![0; exponent.get() as usize / 8 + 1]);
        random.fill(&mut bytes);
        let random_value = Residue::from_bytes(exponent, &bytes);
        for value in
            [Residue::new(exponent, 0), Residue::new(exponent, -1), digits.extreme(), random_value.clone()]
        {
            let words = digits.split(&value, |word| word);
            assert!(words.iter().all(|word| word.abs() <= 1 << (exponent.get() / count)));
            assert_eq!(digits.join(&mut bytemuck::pod_collect_to_vec(&words)), value);
            if count.is_multiple_of(2) && exponent.get() < 25 * count {
                let narrow = digits.split(&value, |word| word as i32);
                assert_eq!(digits.join_pairs(&mut bytemuck::pod_collect_to_vec(&narrow)), value);
            }
            let res64 = digits.res64(&words[..32], &words[words.len() - 32..]);
            assert_eq!(res64.or((value != random_value).then_some(value.res64())), Some(value.res64()));
        }
    }
}

/// Only NVIDIA's short barriers depend on this, so no kernel test here could see it go wrong.
#[test]
fn an_exchange_within_a_team_takes_no_value_from_any_other_thread() {
    let (mut checked, mut kinds) = (0, std::collections::BTreeSet::new());
    let sizes = ARITHMETICS.into_iter().flat_map(ladder).filter(|size| size.words <= 1 << 22);
    for plan in plans(sizes, H100, Grouping::Narrow, Carry::Short) {
        let mirror = tables::mirror(&plan);
        let mut taker = vec![0; mirror.len()];
        (0..).zip(&mirror).for_each(|(butterfly, &block)| taker[block as usize] = butterfly);
        for (pass, line) in [(Pass::Width, &plan.width), (Pass::Height, &plan.height)] {
            let stages = line.stages(pass);
            // As `butterfly_number` and `position` in `cl/lib/stage.cl`, from a value back to its run of threads.
            let run = |stage: &Stage, position: u32| {
                let block = position / (stage.radix * stage.stride);
                let butterfly = (block * stage.stride + position % stage.stride) / stage.twins;
                let butterfly = if stage.mirrored { taker[block as usize] } else { butterfly };
                let bit = stage.swapped_bit(line.threads);
                let swapped = (butterfly & 8 == 0) != (butterfly & bit == 0);
                (butterfly ^ if swapped { 8 ^ bit } else { 0 })
                    / (32 * stage.butterflies().div_ceil(line.threads))
            };
            let teams = (1..stages.len()).filter_map(|index| Some((index, line.team(pass, index)?)));
            // Teams of two sizes would take the same barriers.
            assert!(teams.clone().map(|(_, team)| team).filter(|&team| team > 32).all_equal(), "{line:?}");
            for (index, team) in teams {
                let (before, after) = (&stages[index - 1], &stages[index]);
                assert!(line.threads == 32 || line.threads % team == 0 && index > 1);
                assert!(team == 32 || line.group() / team < 16);
                let stays = |at| run(before, at) * 32 / team == run(after, at) * 32 / team;
                assert!((0..line.length(pass)).all(stays), "{line:?}");
                checked += usize::from(
                    team == 32
                        && !after.mirrored
                        && before.butterflies() != after.butterflies()
                        && line.threads > 32,
                );
                kinds.extend((line.threads > team).then_some((after.mirrored, team)));
            }
        }
    }
    assert!(checked > 100, "{checked}");
    let expected = [(false, 32), (false, 64), (false, 128), (true, 32), (true, 64), (true, 128)];
    assert!(expected.iter().all(|kind| kinds.contains(kind)), "{kinds:?}");
}

/// A change to the cost model must not silently move these; `docs/performance.md` times them.
#[test]
fn the_planner_takes_the_shapes_that_were_measured_fastest() {
    for (exponent, width, height) in [
        (2_976_221, &[8, 8, 8][..], &[5, 8, 4][..]),
        (20_996_011, &[8, 4, 4, 8], &[12, 12, 4]),
        (57_885_161, &[16, 16, 8], &[12, 8, 8]),
        (72_000_001, &[16, 16, 8], &[15, 8, 8]),
        (77_232_917, &[16, 16, 8], &[16, 8, 8]),
        (82_000_001, &[16, 16, 8], &[10, 14, 8]),
        (94_000_001, &[16, 16, 8], &[10, 16, 8]),
        (136_279_841, &[16, 16, 8], &[15, 16, 8]),
        (184_000_001, &[16, 16, 16], &[10, 16, 8]),
        (332_192_831, &[16, 16, 16], &[18, 16, 8]),
    ] {
        let plan = first_plan(exponent, Arithmetic::Fp64, H100);
        assert_eq!((&plan.width.radices[..], plan.middle, &plan.height.radices[..]), (width, 1, height));
        assert!(exponent < 70_000_000 || plan.tiles == Tiles::Blocked, "{plan:?}");
    }
    for (exponent, numbers, width, height) in [
        (65_000_011, "ntt3s+fp32", [8, 4, 8, 4], [3, 8, 8, 4]),
        (77_232_917, "ntt3s+fp32", [8, 4, 8, 4], [7, 4, 8, 4]),
        (81_000_001, "ntt3s+fp32", [8, 4, 8, 4], [7, 4, 8, 4]),
        (85_000_007, "ntt3+fp32", [8, 4, 8, 4], [7, 4, 8, 4]),
        (90_000_049, "ntt3s+fp32", [8, 4, 8, 4], [8, 8, 4, 4]),
        (100_000_007, "ntt3s+fp32", [8, 4, 8, 4], [9, 4, 8, 4]),
        (125_000_003, "ntt3s+fp32", [8, 8, 8, 4], [3, 8, 8, 4]),
        (136_279_841, "ntt3s+fp32", [8, 8, 8, 4], [3, 8, 8, 4]),
        (147_000_011, "ntt3+fp32", [8, 8, 8, 4], [3, 8, 8, 4]),
        (150_000_029, "ntt3s+fp32", [8, 8, 8, 4], [7, 4, 8, 4]),
        (180_000_017, "ntt3s+fp32", [8, 8, 8, 4], [8, 8, 4, 4]),
        (332_192_831, "ntt3+fp32", [8, 8, 8, 4], [7, 8, 8, 4]),
    ] {
        let plan = first_plan(exponent, Arithmetic::Ntt, ADA);
        assert_eq!(plan.size().numbers_name(), numbers, "{exponent}");
        assert_eq!(
            (&plan.width.radices[..], plan.middle, &plan.height.radices[..]),
            (&width[..], 1, &height[..])
        );
        assert_eq!(plan.tiles, Tiles::Blocked, "{plan:?}");
    }
    let uncapped = first_plan(136_279_841, Arithmetic::Ntt, Hardware { caps_registers: false, ..ADA });
    assert_eq!((uncapped.size().numbers_name(), uncapped.tiles), ("ntt2+fp32".to_owned(), Tiles::Apart));
}

#[test]
fn a_transform_that_cannot_fill_the_card_leaves_its_groups_all_the_room() {
    let plan = first_plan(20_996_011, Arithmetic::Ntt, ADA);
    assert_eq!((plan.size().to_string(), plan.primes), ("448K".to_owned(), 3));
    for (line, groups) in [(&plan.width, plan.column_groups()), (&plan.height, plan.row_groups())] {
        assert_eq!((line.resident, line.whole), (groups.div_ceil(ADA.compute_units), true), "{plan:?}");
    }
}

/// These were the fastest shapes of their number systems on an H100.
#[test]
fn a_card_with_slow_products_keeps_to_the_mersenne_primes() {
    for (exponent, width, height) in [
        (50_000_017, &[8, 4, 4, 8][..], &[3, 8, 8, 4][..]),
        (65_000_011, &[8, 8, 8, 4], &[5, 3, 8, 4]),
        (77_232_917, &[8, 8, 8, 4], &[8, 4, 4, 4]),
        (90_000_049, &[8, 8, 8, 4], &[5, 4, 8, 4]),
        (100_000_007, &[8, 8, 8, 4], &[3, 8, 8, 4]),
        (125_000_003, &[8, 8, 8, 4], &[7, 4, 8, 4]),
        (136_279_841, &[8, 8, 8, 4], &[8, 8, 4, 4]),
        (147_000_011, &[8, 8, 8, 4], &[8, 8, 4, 4]),
        (150_000_029, &[8, 8, 8, 4], &[8, 8, 4, 4]),
        (180_000_017, &[8, 8, 8, 4], &[5, 8, 8, 4]),
        (332_192_831, &[8, 8, 8, 8], &[5, 8, 8, 4]),
    ] {
        let plan = first_plan(exponent, Arithmetic::Ntt, Hardware { cheap_low_products: false, ..H100 });
        assert_eq!((&plan.width.radices[..], plan.middle, &plan.height.radices[..]), (width, 1, height));
        let exact = [77_232_917, 147_000_011, 150_000_029].contains(&exponent);
        assert_eq!((plan.hybrid, plan.primes), (!exact, 0), "{exponent}");
        assert!(exponent < 70_000_000 || plan.tiles == Tiles::Apart, "{plan:?}");
    }
}

#[test]
fn plans_that_differ_only_in_their_twiddles_are_described_differently() {
    let few = first_plan(136_279_841, Arithmetic::Fp64, H100);
    let mut many = few.clone();
    many.width.choose_loads(Pass::Width, true);
    assert!(many.in_detail().contains(", many twiddles loaded; height"), "{}", many.in_detail());
    assert_eq!(many.in_detail().replacen(", many twiddles loaded", "", 1), few.in_detail());
    assert!(!first_plan(136_279_841, Arithmetic::Ntt, H100).in_detail().contains("twiddles"));
}

#[test]
fn a_first_test_takes_under_a_gibibyte_of_the_card() {
    assert!(first_plan(147_000_011, Arithmetic::Ntt, ADA).device_bytes() < 300 << 20);
}

#[test]
fn a_stored_plan_of_primes_that_the_kernels_lack_is_not_sound() {
    let plan = first_plan(147_000_011, Arithmetic::Ntt, ADA);
    let stored = serde_json::to_string(&plan).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&stored).unwrap(), plan);
    let computed_twiddles = LinePlan { own_stages: 2, ..plan.height.clone() };
    let huge = LinePlan { radices: vec![9, 7, 8, 4], threads: 512, ..plan.height.clone() };
    for other in [
        Plan { primes: 4, ..plan.clone() },
        Plan { primes: 2, small_primes: true, ..plan.clone() },
        Plan { hybrid: false, ..plan.clone() },
        Plan { height: computed_twiddles, ..plan.clone() },
        Plan { height: huge, middle: 8, tiles: Tiles::None, ..plan.clone() },
    ] {
        assert!(plan.is_sound() && !other.is_sound(), "{other:?}");
    }
}

#[test]
fn walks_take_each_column_once_within_its_span_and_the_longest_start_together() {
    let sizes =
        ARITHMETICS.into_iter().flat_map(ladder).filter(|size| (1 << 13..1 << 23).contains(&size.words));
    let (mut random, mut coprime_tiles) = (fastrand::Rng::with_seed(2), 0);
    for size in sizes {
        let plan = plans([size].into_iter(), H100, Grouping::Narrow, Carry::Short).swap_remove(0);
        let (walks, lines) = (plan.walks(random.u32(1..700)), plan.width.lines);
        let (mut group, mut column) = (walks.iter().position(|walk| walk[0] == 0).unwrap(), 0);
        for _ in &walks {
            let [first, columns, next, _] = walks[group];
            assert_eq!((first, (first + columns * lines - 1) / plan.span()), (column, column / plan.span()));
            (group, column) = (next as usize, column + columns * lines);
        }
        assert_eq!((column, walks[group][0]), (plan.columns(), 0), "{plan:?}");
        assert!(walks.iter().skip(8).is_sorted_by(|a, b| a[1] >= b[1]), "{plan:?}");
        coprime_tiles += usize::from(plan.odd() > 1 && plan.tiles.are_apart());
    }
    assert!(coprime_tiles > 5, "{coprime_tiles}");
}
