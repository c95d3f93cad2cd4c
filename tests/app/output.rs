//! The log, pipes and terminals. No trouble with them stops a test.

use crate::common::{Folder, assert_right, prp_at, res64, run, start};

#[test]
fn the_log_has_the_shape_that_autoprimenet_reads() {
    let folder = Folder::with_work("PRP=100003\n");
    folder
        .run("-device cpu -log 1000 -iters 2000 -proof 0")
        .exits(0)
        .says("100003         1000")
        .never_says("\u{1b}");
    let log = folder.text("gpuowl.log");
    let line = log.lines().find(|line| line.contains(" 100003 OK  ") && line.contains(" 2000 ")).expect(&log);
    let words: Vec<&str> = line.split_whitespace().collect();
    assert!(jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M:%S", &line[..19]).is_ok());
    assert_eq!(words[2..7], ["100003", "OK", "2000", "2.00%", &res64(&prp_at(100_003, 2000))]);
    assert!(words[7].parse::<u32>().unwrap() > 0);
    assert_eq!(words[8..10], ["us/it;", "ETA"]);
}

#[test]
fn a_device_run_logs_its_size_and_round_off() {
    let folder = Folder::new();
    folder
        .run("-device 0 -arith fp64 -prp 9973 -iters 1000")
        .exits(0)
        .says("9973 FFT: ")
        .says("; round-off 0.");
}

#[test]
fn a_terminal_gets_a_bar_and_the_log_stays_plain() {
    let folder = Folder::new();
    let script = "stty cols 100 rows 24; $OWL -device cpu -prp 100003 -proof 0";
    let mut terminal =
        start(folder.shell(&format!("exec script -qfec '{script}' /dev/null")).env("TERM", "xterm"));
    let is_bar = |frame: &str| {
        frame.contains("PRP M100003") && frame.contains(" us/it ETA ") && frame.contains("errors 0")
    };
    terminal.wait_until(|terminal| terminal.output().split(['\r', '\n']).any(is_bar));
    assert!(!folder.text("gpuowl.log").contains(['\u{1b}', '\r']));
}

#[test]
fn a_closed_or_full_output_does_not_stop_the_run() {
    for redirection in ["2>&1 | head -1", ">&- 2>&-", ">/dev/full 2>&1"] {
        let folder = Folder::with_work("Test=4423\nnonsense\nTest=127\n");
        run(&mut folder.shell(&format!("$OWL -device cpu -log 1 {redirection}")));
        assert_eq!(folder.results().len(), 2, "{redirection}");
    }
}

#[test]
fn an_unwritable_log_is_reported_once() {
    let folder = Folder::with_work("Test=127\n");
    std::os::unix::fs::symlink("/dev/full", folder.path("gpuowl.log")).unwrap();
    assert_eq!(folder.run("-device cpu").exits(0).count("gpuowl.log cannot be written"), 1);
    assert_right(&folder.result());
}

#[test]
fn an_output_that_nobody_reads_holds_up_neither_work_nor_saving() {
    let folder = Folder::with_work(format!("Test=4423\nTest={}\n", crate::ENDLESS));
    let mut owl = start(&mut folder.shell("mkfifo unread; exec $OWL -device cpu -log 1 1<>unread"));
    owl.wait_until(|_| folder.text("gpuowl.log").contains("1000003 LL "));
    owl.signal("TERM");
    owl.finish().exits(0);
    assert_right(&folder.result());
    assert!(folder.list("ll-1000003").iter().any(|name| name.ends_with(".ll")));
}

#[test]
fn a_reader_that_comes_late_gets_every_line() {
    let folder = Folder::with_work("Test=4423\n");
    let script = "$OWL -device cpu -log 1 | { until [ -s results.txt ]; do sleep 0.05; done; cat; }";
    assert_eq!(run(&mut folder.shell(script)).exits(0).output, folder.text("gpuowl.log"));
}
