//! What one user's owl creates shuts nobody out whom the folder lets in.

use crate::common::{Folder, OWL, Run, run, skip};
use std::os::unix::fs::MetadataExt;

/// Fails with the names of what owl has made and `find` shows by these tests.
#[track_caller]
fn assert_none(folder: &Folder, tests: &str) {
    let found = run(&mut folder.shell(&format!("find work -mindepth 1 {tests}")));
    assert_eq!(found.exits(0).output, "");
}

#[test]
fn new_files_follow_the_folder_and_the_umask() {
    let cases = [
        ("755", "022", "! -perm -044 -o -perm /022"),
        ("775", "022", "! -perm -064 -o -perm /002"),
        ("777", "077", "-perm /077"),
    ];
    for (mode, umask, wrong) in cases {
        let folder = Folder::new();
        // One run on a device, which writes the tuning file and the cache.
        let device = if mode == "755" { "0" } else { "cpu" };
        let owl = "$OWL -dir work -proof 1 -noclean";
        let script = format!(
            "mkdir -m {mode} work; umask {umask}; {owl} -device cpu -prp 1277; {owl} -device {device} -prp 9973 -iters 1"
        );
        run(&mut folder.shell(&script)).exits(0);
        assert!(
            folder.has("work/proof/1277-1.proof") && (device == "cpu" || folder.has("work/owl-tune.json"))
        );
        assert_none(&folder, &format!("'(' {wrong} ')'"));
    }
}

fn as_user(folder: &Folder, arguments: &str) -> Run {
    run(&mut folder
        .shell(&format!("setpriv --reuid 1234 --regid 1234 --clear-groups ./owl -dir work {arguments}")))
}

#[test]
fn the_usual_user_goes_on_after_a_run_as_root() {
    let folder = Folder::new();
    if folder.root().metadata().unwrap().uid() != 0 {
        return skip("the_usual_user_goes_on_after_a_run_as_root", "it needs root");
    }
    std::fs::copy(OWL, folder.path("owl")).unwrap();
    folder.write("work/worktodo.txt", "PRP=127\nPRP=1277\n");
    let flags = "-device cpu -proof 2";
    run(&mut folder
        .shell(&format!("chmod 755 . owl; chown -R 1234:1234 work; $OWL -dir work {flags} -iters 900")))
    .exits(0);
    assert_none(&folder, "! -uid 1234");
    // Release 0.1.0 left this one to root.
    run(&mut folder.shell("chown 0:0 work/owl.lock; chmod 644 work/owl.lock")).exits(0);
    as_user(&folder, flags).exits(0).says("resuming").never_says("cannot");
    assert_eq!((folder.results_in("work/results.txt").len(), folder.list("work/proof").len()), (2, 2));
}
