//! Stage 2 of P-1 where the device matters: both widths, and refused memory.

use crate::common::Folder;
use crate::shim::{launched, launches, through_shim};

const LINE: &str = "Pminus1=1,2,11239,-1,1000,8663";

#[test]
fn k1_stage_2_makes_do_with_the_memory_that_it_is_given() {
    for refusal in ["SHIM_MOST_BUFFERS", "SHIM_MOST_USED_BUFFERS"] {
        let folder = Folder::with_work(LINE);
        let run = through_shim(&folder, "-arith fp64", &[(refusal, "20")]);
        run.exits(0).says("a table of").never_says("a table of 24").never_says("going back");
        assert_eq!(folder.result()["factors"][0], "975715811256833");
    }
}

#[test]
fn a_test_does_not_build_the_kernels_of_stage_2() {
    let folder = Folder::new();
    through_shim(&folder, "-arith fp64 -prp 9973 -iters 1", &[]).exits(0);
    assert!(launched(&folder, "multiply") && !folder.text("driver.log").contains("multiply_difference"));
}

#[test]
fn both_stages_agree_with_gmp_at_both_widths() {
    let stage_ends = |device: &str| {
        let folder = Folder::new();
        let run = through_shim(&folder, &format!("{device} -pm1 756839 -B1 5 -B2 40 -block 10"), &[]);
        let ends = run
            .exits(0)
            .output
            .lines()
            .filter_map(|line| Some(line.split_once("100.00% ")?.1[..16].to_owned()));
        let width = launches(&folder).into_iter().find(|launch| launch.kernel == "multiply_difference");
        (ends.collect::<Vec<_>>(), width.map(|launch| launch.group))
    };
    let (expected, _) = stage_ends("-device cpu");
    assert_eq!(expected.len(), 2);
    for group in [512, 256] {
        assert_eq!(stage_ends(&format!("-arith ntt -wg {group}")), (expected.clone(), Some(group)));
    }
}
