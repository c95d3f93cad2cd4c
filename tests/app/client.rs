//! What AutoPrimeNet needs of results and proofs.

use crate::AID;
use crate::common::{Folder, md5};
use serde_json::json;

#[test]
fn a_result_has_the_fields_that_primenet_reads() {
    let folder = Folder::with_work(format!("PRP={AID},1,2,11239,-1,60,0\nTest=N/A,1277\n"));
    folder.run("-device cpu -proof 3 -shift 0 -user ann").exits(0);
    let [mut prp, ll] = folder.results().try_into().unwrap();
    let fields = prp.as_object_mut().unwrap();
    let [time, program, res2048] = ["timestamp", "program", "res2048"].map(|key| fields.remove(key).unwrap());
    let time = jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M:%S", time.as_str().unwrap()).unwrap();
    assert!(time.year() >= 2026);
    assert_eq!((&program["name"], &program["version"]), (&json!("owl"), &json!(env!("CARGO_PKG_VERSION"))));
    assert!(res2048.as_str().unwrap().starts_with("9c31911c5872a497"));
    let expected = json!({
        "worktype": "PRP-3", "status": "C", "exponent": 11239, "res64": "18f12461736c543c", "residue-type": 1,
        "errors": {"gerbicz": 0}, "shift-count": 0, "error-code": "00000000", "user": "ann", "aid": AID,
        "proof": {"version": 2, "power": 3, "hashsize": 64, "md5": "38381dcefca723f3a4e18b335ebd2f78"},
    });
    assert_eq!(prp, expected);
    assert_eq!((&ll["shift-count"], &ll["error-code"], ll.get("aid")), (&json!(0), &json!("00000000"), None));
}

#[test]
fn a_proof_is_held_until_its_own_result_is_sent() {
    let folder = Folder::with_work("PRP=1277\nPRP=1283\n");
    folder.write("prime.ini", "");
    folder.run("-device cpu -proof 2").exits(0).says("add owl to RESULT_PATTERN");
    assert_eq!((folder.list("proof-held").len(), folder.list("proof").len()), (2, 0));
    folder.run("-status").says("proof-held/1277-2.proof waits");

    let results = folder.text("results.txt");
    folder.write(
        "results_sent.txt",
        results.replace(folder.results()[1]["proof"]["md5"].as_str().unwrap(), "00"),
    );
    folder.run("-device cpu").exits(0).never_says("RESULT_PATTERN");
    assert_eq!(folder.list("proof"), ["1277-2.proof"]);
    assert_eq!(folder.list("proof-held"), ["1283-2.proof"]);
}

#[test]
fn results_that_stay_unsent_are_pointed_out() {
    let folder = Folder::new();
    let result = |exponent| json!({"exponent": exponent, "program": {"name": "owl"}, "timestamp": "2020-01-02 03:04:05"});
    folder.write("results-0.txt", format!("{}\n{}\n", result(11), result(23)));
    folder.write("results_sent-0.txt", format!("{}\n", result(11)));
    folder
        .run("-device cpu")
        .exits(0)
        .says("not sending owl's results (1 over two hours old)")
        .says("RESULT_PATTERN");
}

#[test]
fn a_name_does_not_carry_a_result_past_the_clients_list() {
    let folder = Folder::new();
    folder.run("-device cpu -ll 127 -user prpll -cpu gpuowl").exits(0);
    assert_eq!((&folder.result()["user"], &folder.result()["computer"]), (&json!("prpll"), &json!("gpuowl")));
    let line = folder.text("results.txt");
    assert!(!line.contains("\"prpll\"") && !line.contains("\"gpuowl\""), "{line}");
}

#[test]
fn a_client_in_another_folder_is_seen() {
    for (work, settings) in [("gpu0", ""), ("cards/gpu0", "[Worker #1]\r\ndirectory = cards/gpu0\r\n")] {
        let folder = Folder::new();
        folder.write("prime.ini", settings);
        folder.write(&format!("{work}/worktodo.txt"), "PRP=1277\n");
        folder.run(&format!("-device cpu -proof 2 -dir {work}")).exits(0).says("add owl to RESULT_PATTERN");
        assert_eq!(folder.list(&format!("{work}/proof-held")), ["1277-2.proof"]);
        folder.write("other/own/worktodo.txt", "PRP=1277\n");
        folder.run("-device cpu -proof 2 -dir other/own").exits(0).never_says("RESULT_PATTERN");
    }
}

#[test]
fn the_proofs_of_a_number_and_of_its_cofactor_are_both_kept() {
    for client in [false, true] {
        let folder = Folder::with_work("PRP=N/A,1,2,571,-1\nPRP=N/A,1,2,571,-1,\"5711\"\n");
        if client {
            folder.write("prime.ini", "");
            folder.run("-device cpu -proof 2").exits(0);
            folder.write("results_sent.txt", folder.text("results.txt"));
        }
        folder.run("-device cpu -proof 2").exits(0);
        let mut made = folder
            .list("proof")
            .iter()
            .map(|name| md5(&folder.bytes(&format!("proof/{name}"))))
            .collect::<Vec<_>>();
        let mut claimed = folder
            .results()
            .iter()
            .map(|result| result["proof"]["md5"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>();
        made.sort();
        claimed.sort();
        assert_eq!((made.len(), made), (2, claimed));
    }
}
