//! The queue is changed in place: others append to it without its lock, mount it, and keep files beside it.

use crate::common::{Folder, run, skip};
use crate::{append, at_every_call, primes_from, summary};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

fn assert_all_run(folder: &Folder, exponents: &[u32]) {
    let run =
        folder.results().iter().map(|result| result["exponent"].as_u64().unwrap() as u32).collect::<Vec<_>>();
    assert_eq!(run, exponents);
    assert_eq!(folder.text("worktodo.txt"), "");
}

#[test]
fn lines_that_are_appended_without_the_lock_are_all_run() {
    let (folder, exponents) = (Folder::with_work(""), primes_from(100).take(100).collect::<Vec<_>>());
    let mut owl = folder.start("-device cpu -wait");
    owl.wait_for("waiting for work");
    for (count, exponent) in exponents.iter().enumerate() {
        append(&folder, &format!("Test={exponent}\n"));
        // So that lines keep coming while owl removes others.
        owl.wait_until(|owl| count < 9 || owl.output().matches("result written").count() > count - 9);
    }
    owl.signal("TERM");
    owl.finish().exits(0);
    folder.run("-device cpu").exits(0);
    assert_all_run(&folder, &exponents);
}

#[test]
fn a_writer_that_keeps_the_queue_open_loses_nothing() {
    let folder = Folder::with_work("Test=127\n");
    let mut writer = File::options().append(true).open(folder.path("worktodo.txt")).unwrap();
    writer.write_all(b"Tes").unwrap();
    folder.run("-device cpu").exits(3);
    writer.write_all(b"t=521\n").unwrap();
    drop(writer);
    folder.run("-device cpu").exits(0);
    assert_all_run(&folder, &[127, 521]);
}

#[test]
fn a_queue_that_is_mounted_by_itself_is_worked_off() {
    let folder = Folder::with_work("");
    folder.write("outside.txt", "Test=127\n# end\n");
    let mount = "unshare -rm sh -c 'mount --bind outside.txt worktodo.txt";
    if run(&mut folder.shell(&format!("{mount}'"))).code != Some(0) {
        return skip("a_queue_that_is_mounted_by_itself_is_worked_off", "unshare cannot mount here");
    }
    run(&mut folder.shell(&format!("{mount} && $OWL -device cpu'"))).exits(0);
    assert_eq!((folder.results().len(), folder.text("outside.txt")), (1, "# end\n".into()));
}

#[test]
fn files_that_are_not_owls_stay() {
    let theirs = ["worktodo.txt.new", "1277/notes.new", "1277/proof/639.copy"];
    // A queue that may only be read is replaced, which takes a second name.
    for mode in [0o644, 0o444] {
        let folder = Folder::with_work("PRP=1277\n");
        std::fs::set_permissions(folder.path("worktodo.txt"), PermissionsExt::from_mode(mode)).unwrap();
        theirs.iter().for_each(|name| folder.write(name, "mine"));
        let script = "[ $(id -u) = 0 ] && mortal='setpriv --bounding-set -dac_override'; $mortal $OWL -device cpu -proof 1";
        run(&mut folder.shell(script)).exits(0);
        assert_all_run(&folder, &[1277]);
        assert_eq!(theirs.map(|name| folder.text(name)), ["mine"; 3]);
    }
}

#[test]
fn a_kill_at_any_step_of_a_rewrite_keeps_the_lines_that_are_appended_afterwards() {
    let comment = "# more than a sector\n".repeat(30);
    let prepare = || Folder::with_work(format!("Test=127\n{comment}"));
    at_every_call(&["fsync", "ftruncate", "/^unlink"], "signal=KILL", "-device cpu", prepare, |folder, _| {
        append(folder, "Test=89\n");
        folder.run("-device cpu").exits(0);
        assert_eq!(summary(&folder.results()), ["LL 127", "LL 89"]);
        assert_eq!(folder.text("worktodo.txt"), comment);
        assert!(!folder.has("owl-rewrite-worktodo.txt"));
    });
}

/// The journal is that of removing the first line of `Test=127`, `Test=521`, `Test=607`.
#[test]
fn a_journal_of_version_1_mends_a_torn_queue_and_spares_an_edited_one() {
    for (found, run) in [
        ("Test=521\nTest=621\nTest=607\nTest=89\n", &[521, 607, 89][..]),
        ("Test=607\nTest=107\nTest=521\nTest=89\n", &[607, 107, 521, 89]),
    ] {
        let folder = Folder::with_work(found);
        folder.write("owl-rewrite-worktodo.txt", include_bytes!("fixtures/rewrite-1.txt"));
        folder.run("-device cpu").exits(0);
        assert_all_run(&folder, run);
    }
}
