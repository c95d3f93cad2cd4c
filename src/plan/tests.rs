//! The ladder, the planner and the words, without a device.

use super::*;
use crate::residue::{Exponent, Residue};

const ARITHMETICS: [Arithmetic; 2] = [Arithmetic::Fp64, Arithmetic::Ntt];
const H100: Hardware =
    Hardware { max_group: 1024, group_local: 200 << 10, unit_local: 200 << 10, compute_units: 132 };
const HD_7850: Hardware =
    Hardware { max_group: 256, group_local: 32 << 10, unit_local: 64 << 10, compute_units: 16 };

fn smallest_size(exponent: u64, arithmetic: Arithmetic) -> Size {
    sizes(Exponent::new(exponent).unwrap(), arithmetic, None).unwrap()[0]
}

#[test]
fn k7_the_ladders_leave_no_exponent_out_and_have_a_size_to_move_up_to() {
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
            assert!(pair[1].words * 100 <= pair[0].words * percent, "{} and {}", pair[0], pair[1]);
        }
    }
    assert_eq!(smallest_size(142_400_009, Arithmetic::Fp64).to_string(), "7.5M");
}

#[test]
fn every_size_has_a_plan_within_the_limits_of_a_new_card_and_an_old_one() {
    for (hardware, width) in [(H100, Width::Narrow), (HD_7850, Width::Filled(256))] {
        for size in ARITHMETICS.into_iter().flat_map(ladder) {
            let found = plans([size].into_iter(), hardware, width, Carry::Short);
            let plan = found.first().unwrap_or_else(|| panic!("{size:?} has no plan on {hardware:?}"));
            assert!(plan.is_sound() && plan.size() == size && plan.group() <= hardware.max_group, "{plan:?}");
            for pass in [Pass::Width, Pass::Height] {
                let (line, claimed) = (plan.line(pass), plan.line(pass).local_bytes(pass, size.arithmetic));
                let declared = plan.padded_length(pass) * line.cell_bytes(size.arithmetic) * line.lines;
                assert!(u64::from(declared) < claimed && claimed <= hardware.group_local, "{plan:?}");
            }
            let transform = size.words / 2 * u64::from(size.arithmetic.value_bytes());
            assert!(size.words < 1 << 20 || plan.device_bytes() <= 8 * transform, "{plan:?}");
        }
    }
}

#[test]
fn a_forced_size_is_read_in_every_form_and_refused_if_unsafe() {
    let exponent = Exponent::new(136_279_841).unwrap();
    let first =
        |text: &str| Ok::<_, String>(sizes(exponent, Arithmetic::Fp64, Some(&text.parse()?))?[0].to_string());
    for text in [
        "7.5M",
        "7680K",
        "7864320",
        "2048x3840",
        "2Kx3x1280",
        "512:15:512",
        "512:15:512:202",
        "0:1K:15:256:101",
        "7.4M",
    ] {
        assert_eq!(first(text).as_deref(), Ok("7.5M"), "{text}");
    }
    for text in ["7M", "1", "64M", "3000M"] {
        assert!(first(text).unwrap_err().contains("sizes that fit are 7.5M, 8M"), "{text}");
    }
    for text in ["", "M", "-4M", "1e3", "1:2", "x", "1x2x3x4", "4Mx", "é", "9999999999M"] {
        assert!(text.parse::<FftSpec>().is_err(), "{text}");
    }
    for size in ARITHMETICS.into_iter().flat_map(ladder) {
        assert_eq!(size.to_string().parse(), Ok(FftSpec::Size(size.words)));
    }
}

#[test]
fn words_are_balanced_and_join_to_the_same_residue() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let count = random.u64(64..300);
        let exponent = Exponent::new(random.u64(7 * count..43 * count)).unwrap();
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

/// Only NVIDIA's short barrier depends on this, so no kernel test here could see it go wrong.
#[test]
fn an_exchange_within_32_threads_takes_no_value_from_any_other_thread() {
    let mut checked = 0;
    let sizes = ARITHMETICS.into_iter().flat_map(ladder).filter(|size| size.words <= 1 << 22);
    for plan in plans(sizes, H100, Width::Narrow, Carry::Short) {
        for (pass, line) in [(Pass::Width, &plan.width), (Pass::Height, &plan.height)] {
            let stages = line.stages(pass);
            // As `fly` and `position` in `cl/lib/stage.cl`, from a value back to its run of threads.
            let owner = |stage: &Stage, position: u32| {
                let block = position / (stage.radix * stage.stride);
                let fly = (block * stage.stride + position % stage.stride) / stage.twins;
                fly / (32 * stage.flies().div_ceil(line.threads))
            };
            for index in (1..stages.len()).filter(|&index| line.exchanges_within_32(pass, index)) {
                let (before, after) = (&stages[index - 1], &stages[index]);
                assert!(line.threads == 32 || line.threads % 32 == 0 && index > 1 && !after.mirrored);
                assert!((0..line.length(pass)).all(|at| owner(before, at) == owner(after, at)), "{line:?}");
                checked += usize::from(before.flies() != after.flies() && line.threads > 32);
            }
        }
    }
    assert!(checked > 100, "{checked}");
}

/// A change to the cost model must not silently move these; `docs/performance.md` times them.
#[test]
fn the_planner_takes_the_shapes_that_were_measured_fastest() {
    for (exponent, arithmetic, width, height) in [
        (20_996_011, Arithmetic::Fp64, &[8, 8, 8][..], &[12, 12, 8][..]),
        (57_885_161, Arithmetic::Fp64, &[16, 16, 8], &[12, 8, 8]),
        (77_232_917, Arithmetic::Fp64, &[16, 16, 8], &[16, 8, 8]),
        (136_279_841, Arithmetic::Fp64, &[16, 16, 8], &[15, 16, 8]),
        (332_192_831, Arithmetic::Fp64, &[16, 16, 16], &[18, 16, 8]),
        (77_232_917, Arithmetic::Ntt, &[8, 8, 8, 4], &[8, 4, 4, 4]),
        (136_279_841, Arithmetic::Ntt, &[8, 8, 8, 4], &[8, 8, 4, 4]),
        // The steps up to these sizes are the steepest, and must stay below 1.4.
        (46_950_097, Arithmetic::Ntt, &[8, 8, 8], &[6, 6, 8, 4]),
        (93_310_397, Arithmetic::Ntt, &[8, 8, 4, 4], &[6, 6, 8, 4]),
        (185_441_153, Arithmetic::Ntt, &[8, 8, 8, 4], &[6, 6, 8, 4]),
        (368_523_011, Arithmetic::Ntt, &[8, 8, 8, 8], &[6, 6, 8, 4]),
        // Two passes of 8M words beat three of 7M.
        (287_294_321, Arithmetic::Ntt, &[8, 8, 8, 8], &[8, 8, 4, 4]),
    ] {
        let fitting = sizes(Exponent::new(exponent).unwrap(), arithmetic, None).unwrap();
        let plan = plans(fitting.into_iter().take(4), H100, Width::Narrow, Carry::Short).swap_remove(0);
        assert_eq!((&plan.width.radices[..], plan.middle, &plan.height.radices[..]), (width, 1, height));
        assert!(exponent != 77_232_917 || plan.tiles == Tiles::Apart, "{plan:?}");
    }
}
