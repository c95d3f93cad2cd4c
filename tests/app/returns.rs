//! One assignment, one result: whether its line comes back or its test is asked for on the command line.

use crate::common::{Folder, assert_right};
use crate::{AID, Held, OTHER_AID, append, summary};

#[test]
fn an_old_queue_that_is_saved_again_repeats_no_assignment() {
    let queue = format!("Test={AID},127\nPRP={OTHER_AID},1,2,571,-1,\"5711\"\nTest=89\n");
    let folder = Folder::with_work(&queue);
    folder.run("-device cpu").exits(0);
    folder.write("worktodo.txt", queue.to_lowercase());
    folder.run("-device cpu").exits(0).says("127 is not run again: results.txt has its result");
    // Without an ID, nothing says that a second test is a mistake.
    assert_eq!(summary(&folder.results()), ["LL 127 0123", "PRP-3 571 1111", "LL 89", "LL 89"]);

    std::fs::rename(folder.path("results.txt"), folder.path("results_sent.txt")).unwrap();
    folder.write("worktodo.txt", &queue);
    folder.run("-device cpu").exits(0).says("results_sent.txt has its result");
    assert_eq!(summary(&folder.results()), ["LL 89"]);
    assert_eq!(folder.text("worktodo.txt"), "");
}

#[test]
fn only_a_result_of_the_same_test_and_id_settles_a_line() {
    let folder = Folder::with_work(format!("PRP={AID},1,2,571,-1\nPRP={AID},1,2,607,-1\n"));
    let sent = [
        format!(r#"{{"exponent":571, "worktype":"PM1", "status":"NF", "aid":"{AID}"}}"#),
        format!(r#"{{"exponent":571, "worktype":"PRP-3", "known-factors":["5711"], "aid":"{AID}"}}"#),
        format!(r#"{{"exponent":571, "worktype":"PRP-3", "aid":"{OTHER_AID}"}}"#),
        format!(r#"{{"exponent":"607", "worktype":"PRP-3", "program":{{"name":"gpuowl"}}, "aid":"{AID}"}}"#),
    ];
    folder.write("results_sent.txt", sent.join("\n"));
    folder.run("-device cpu").exits(0);
    assert_eq!(summary(&folder.results()), ["PRP-3 571 0123"]);
}

#[test]
fn a_line_that_is_glued_to_a_running_one_doubles_nothing() {
    let folder = Folder::with_work(format!("Test={AID},4423"));
    let owl = Held::start(&folder);
    append(&folder, "Test=127\n");
    owl.release(&folder).exits(3).says("run together");
    folder.write("worktodo.txt", format!("Test={AID},4423\nTest=127\n"));
    folder.run("-device cpu").exits(0);
    assert_eq!(summary(&folder.results()), ["LL 4423 0123", "LL 127"]);
}

#[test]
fn a_line_that_two_owls_of_a_pool_have_drawn_is_reported_once() {
    let (pool, slow, quick) = (Folder::new(), Folder::new(), Folder::new());
    let (line, flags) = (format!("Test={AID},4423\n"), format!("-pool {}", pool.root().display()));
    pool.write("worktodo.txt", &line);
    let owl = Held::with(&slow, &flags);
    pool.write("worktodo.txt", &line);
    quick.run(&format!("-device cpu {flags}")).exits(0);
    owl.release(&slow).exits(0);
    assert_right(&pool.result());
}

#[test]
fn a_test_on_the_command_line_does_not_use_up_an_assignment() {
    for (line, flag) in [("PRP", "-prp"), ("Test", "-ll")] {
        let folder = Folder::with_work(format!("{line}={AID},2003\nTest=127\n"));
        folder.run("-device cpu -iters 1000").exits(0);
        folder.run(&format!("-device cpu {flag} 2003")).exits(0).says("resuming at iteration 1000");
        assert_right(&folder.result());
        assert_eq!(
            (&folder.result()["aid"], folder.text("worktodo.txt")),
            (&AID.into(), "Test=127\n".into())
        );
    }
    let folder = Folder::with_work(format!("PRP={AID},1,2,571,-1,\"5711\"\n"));
    folder.run("-device cpu -iters 400").exits(0);
    folder.run("-device cpu -prp 571").exits(1).says("would use up the savefiles of worktodo.txt line 1");
    folder.run("-device cpu").exits(0).says("resuming at iteration 400");
}

#[test]
fn a_test_on_the_command_line_does_not_take_the_id_of_a_line_that_has_its_result() {
    let queue = format!("Test={AID},2003\n");
    let folder = Folder::with_work(&queue);
    folder.run("-device cpu").exits(0);
    folder.write("worktodo.txt", queue);
    folder.run("-device cpu -ll 2003 -iters 1000").exits(0);
    folder.run("-device cpu -ll 2003").exits(0).says("resuming at iteration 1000");
    assert_eq!(summary(&folder.results()), ["LL 2003 0123", "LL 2003"]);
}
