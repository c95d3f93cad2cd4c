//! `-safe`: LL in two copies.

use crate::support::*;

#[test]
fn safe_ll_gives_the_plain_residues_and_confirms_a_prime() {
    for exponent in [3, 5, 11, SMALL, PRIME] {
        finish(&ll_folder(exponent), "-safe").says("all of this test ran with -safe");
    }
}

#[test]
fn k5_safe_ll_undoes_the_errors_that_the_jacobi_check_misses() {
    let mut missed = 0;
    for squaring in 700..708 {
        let (plain, safe, fault) = (ll_folder(PRIME), ll_folder(PRIME), format!("flip:data:{squaring}"));
        with_faults(&plain, "-device cpu -shift 5", &fault).exits(0);
        missed += u32::from(plain.result()["status"] == "C");
        with_faults(&safe, "-device cpu -shift 5 -safe", &fault)
            .exits(0)
            .says("two results for one value differ");
        assert_eq!(right_result(&safe)["error-code"], "00010000");
    }
    assert!(missed > 0);
}

#[test]
fn k6_safe_ll_reports_nothing_from_a_device_that_errs_alike_in_both_copies() {
    for damage in ["flip", "zero", "stale"] {
        let folder = ll_folder(PRIME);
        with_faults(&folder, "-device cpu -safe", &format!("{damage}:data:1:always")).exits(1);
        assert!(folder.results().is_empty());
    }
}

#[test]
fn a_test_keeps_safe_and_cannot_claim_it_late() {
    let folder = ll_folder(PRIME);
    on_cpu(&folder, "-safe -iters 500").exits(0);
    finish(&folder, "")
        .says("resuming at iteration 500")
        .says("keeps it")
        .says("all of this test ran with -safe");

    let folder = ll_folder(PRIME);
    on_cpu(&folder, "-iters 500").exits(0);
    on_cpu(&folder, "-safe -iters 500").exits(0).says("a part of this test ran without -safe");
    finish(&folder, "-safe").says("resuming at iteration 1000").never_says("all of this test");
}
