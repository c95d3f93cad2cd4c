//! `-onEvent`, the banner of a prime, and failures in the status.

use crate::common::{Folder, assert_right, run, start};
use crate::devices::on_pocl;
use crate::opencl_library;
use crate::steering::status;
use serde_json::{Value, json};

fn program(folder: &Folder, name: &str, body: &str) {
    folder.write("draft", format!("#!/bin/sh\n{body}\n"));
    run(folder.shell("install draft \"$NAME\"").env("NAME", name)).exits(0);
}

/// Keeps each event in a file that appears whole.
const RECORDER: &str = "mkdir -p heard; cat >draft$$; mv draft$$ heard";

fn heard(folder: &Folder, count: usize) -> Vec<Value> {
    start(&mut folder.shell("exec sleep 300")).wait_until(|_| folder.list("heard").len() >= count);
    let mut events: Vec<Value> =
        folder.list("heard").iter().flat_map(|name| folder.results_in(&format!("heard/{name}"))).collect();
    events.sort_by_key(|event| (event["exponent"].as_u64(), event["event"].to_string()));
    events
}

#[test]
fn results_and_primes_reach_the_program_and_no_shell_reads_its_name() {
    let folder = Folder::with_work("Test=11\nTest=127\nPRP=1,2,1063,-1,\"1485761479\"\n");
    program(&folder, "tell me; $(touch pwned)", RECORDER);
    folder.write("config.txt", "-onEvent \"tell me; $(touch pwned)\"");
    let run = folder.run("-device cpu");
    run.exits(0).says("* 2^127-1 IS PRIME").says("* THE COFACTOR OF 2^1063-1").never_says("-onEvent");
    let (events, results) = (heard(&folder, 5), folder.results());
    let kinds: Vec<_> = events
        .iter()
        .map(|event| format!("{} {}", event["event"].as_str().unwrap(), event["exponent"]))
        .collect();
    assert_eq!(kinds, ["result 11", "prime 127", "result 127", "prime 1063", "result 1063"]);
    assert_eq!([&events[0], &events[2], &events[4]].map(|event| event["result"].clone()), results[..]);
    assert_eq!((&events[1]["known"], &events[1]["message"]), (&json!(true), &json!("M127 is prime")));
    assert_eq!((&events[3]["known"], &events[3]["cofactor"]), (&json!(false), &json!(true)));
    assert!(!folder.has("pwned"));
}

#[test]
fn a_factor_is_an_event() {
    let folder = Folder::with_work("Pminus1=1,2,1277,-1,9,9\nPminus1=1,2,9733,-1,243,243\n");
    program(&folder, "tell", RECORDER);
    folder.run("-device cpu -onEvent tell").exits(0);
    let events = heard(&folder, 3);
    assert_eq!(
        events.iter().map(|event| &event["event"]).collect::<Vec<_>>(),
        ["result", "factor", "result"]
    );
    assert_eq!((&events[1]["factors"], &events[1]["result"]), (&json!(["2932747561"]), &folder.results()[1]));
}

#[test]
fn a_slow_broken_or_missing_program_holds_up_nothing() {
    let cases = [("slow", "result written"), ("broken", "exit status: 7"), ("missing", "no such program")];
    for (name, message) in cases {
        let folder = Folder::with_work("Test=11\nTest=23\n");
        // It ends when the test does, with its folder.
        program(&folder, "slow", "while [ -e slow ]; do sleep 1; done");
        program(&folder, "broken", "exit 7");
        folder.run(&format!("-device cpu -onEvent {name}")).exits(0).says(message);
        assert_eq!(folder.results().len(), 2);
    }
}

#[test]
fn a_pool_cannot_name_a_program() {
    let folder = Folder::new();
    folder.write("pool/config.txt", "-onEvent mail");
    folder.run("-pool pool").exits(2).says("pool/config.txt: -onEvent is not taken");
}

#[test]
fn the_status_repeats_the_banner_of_a_prime_that_is_not_known() {
    let folder = Folder::new();
    folder.run("-device cpu -ll 127").exits(0);
    folder.run("-status").never_says("PRIME");
    folder.write("results.txt", folder.text("results.txt").replace(":127,", ":140000041,"));
    folder.run("-status").says("2^140000041-1 MAY BE A NEW MERSENNE PRIME").says("Do not publish");
    assert_eq!(status(&folder, "")["newPrimes"], json!([140000041]));
}

#[test]
fn a_device_that_has_gone_is_an_event_and_stays_in_the_status() {
    let folder = Folder::with_work("Test=127\n");
    program(&folder, "tell", RECORDER);
    folder.run("-device 99 -onEvent tell").exits(1);
    assert_eq!(heard(&folder, 1)[0]["event"], "failure");
    folder.run("-device cpu").exits(0);
    folder.run("-status").says("last failure, at 20").says("there is no device 99");
}

/// The first device that is used is lost, and all are once the file `broken` exists.
const FAILING: &str = r#"
#include <dlfcn.h>
#include <unistd.h>
void *clCreateContext(void *a, unsigned b, void **devices, void *d, void *e, int *error) {
    static void *lost;
    if (!lost) lost = *devices;
    if (lost == *devices) return *error = -2, (void *)0;
    __typeof__(clCreateContext) *real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clCreateContext");
    return real(a, b, devices, d, e, error);
}
void *clCreateCommandQueue(void *a, void *b, unsigned long c, int *error) {
    if (!access("broken", F_OK)) return *error = -2, (void *)0;
    __typeof__(clCreateCommandQueue) *real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clCreateCommandQueue");
    return real(a, b, c, error);
}
"#;

#[test]
fn a_worker_that_failed_is_shown_and_tried_again() {
    let folder = Folder::with_work("Test=9973\n");
    program(&folder, "tell", RECORDER);
    let mut command = on_pocl(&folder, "-device 0,1 -arith fp64 -wait -onEvent tell");
    let mut owl = start(command.env("OPENCL_DYLIB_PATH", opencl_library(&folder, FAILING)));
    owl.wait_for("will be tried again");
    owl.wait_until(|_| folder.run("-status").output.contains("FAILED; it is tried again at"));
    assert!(
        status(&folder, "")["lastFailure"]["message"].as_str().unwrap().contains("M9973 failed on device")
    );
    assert!(heard(&folder, 1)[0]["device"].as_str().unwrap().starts_with("device "));
    owl.wait_for("result written");
    assert_right(&folder.result());

    // Both take the next line in turn. With no worker left, a service manager has to start owl anew.
    folder.run("-resume").exits(0);
    folder.write("broken", "");
    owl.wait_until(|_| !folder.run("-status").output.contains("FAILED"));
    folder.write("worktodo.add", "Test=9941\n");
    owl.finish().exits(1).says("M9941 failed on device 0").says("M9941 failed on device 1");
}
