//! Known values of the GIMPS formats, and the plain behaviour of each kind of job.

use crate::common::{Folder, assert_right, ll_at, prp_at, res64};
use crate::oracle;
use crate::support::*;
use rug::Integer;

#[test]
fn each_residue_type_gives_its_known_value() {
    let known = ["18f12461736c543c", "33d9fa32e810e312", "e07a476d0ecef620", "9b8dee98b832a936"];
    let lines = (1..=5).map(|kind| format!("PRP=N/A,1,2,11239,-1,77,0,3,{kind}\n"));
    let folder = Folder::with_work(lines.collect::<String>());
    on_cpu(&folder, "").exits(0);
    let results = folder.results();
    for (index, res64) in known.into_iter().enumerate() {
        assert_eq!(results[index]["res64"], res64);
        assert_eq!(results[index]["residue-type"], index + 1);
        assert_eq!(results[index]["status"], "C");
        assert!(results[index]["res2048"].as_str().unwrap().ends_with(res64));
    }
    assert!(results[0]["res2048"].as_str().unwrap().starts_with("9c31911c5872a497"));
    // Without factors, type 5 is type 1, so the queue's last line was a duplicate of its first.
    assert_eq!(results.len(), 4);
    folder.write("worktodo.txt", "PRP=N/A,1,2,11239,-1,77,0,3,5\n");
    on_cpu(&folder, "").exits(0);
    let fifth = &folder.results()[4];
    assert!(fifth["residue-type"] == 1 && fifth["res64"] == known[0], "{fifth}");
}

/// With blocks of 213, types 2 and 4 take their value from the very iteration that is resumed.
#[test]
fn a_prime_is_found_under_each_residue_type() {
    for (kind, res64) in [(1, 1), (2, -2), (3, 9), (4, -4i64)] {
        let folder = Folder::with_work(format!("PRP=N/A,1,2,1279,-1,77,0,3,{kind}\n"));
        on_cpu(&folder, "-block 213 -iters 1278").exits(0);
        on_cpu(&folder, "").exits(0).says("resuming at iteration 1278");
        assert_eq!(folder.result()["status"], "P");
        assert_eq!(folder.result()["res64"], format!("{res64:016x}"));
    }
}

#[test]
fn cofactors_give_their_known_verdicts_and_proofs() {
    for (exponent, factor, status, res64) in
        [(11243, "1281703", "C", "07a6af49b1f4d947"), (1063, "1485761479", "P", "e60e3bc81a3768f9")]
    {
        let folder = Folder::with_work(format!("PRP=N/A,1,2,{exponent},-1,99,0,\"{factor}\"\n"));
        on_cpu(&folder, "-proof 2").exits(0).says(&format!("the cofactor of M{exponent} is "));
        let result = folder.result();
        assert_eq!(
            [&result["status"], &result["res64"], &result["known-factors"][0]],
            [status, res64, factor]
        );
        assert_eq!(result["residue-type"], 5);
        let (name, number) = (format!("proof/{exponent}-2.proof"), format!("M{exponent}/{factor}"));
        assert!(folder.bytes(&name) == oracle::proof(exponent, 2, &number));
        let verdict = if status == "P" { "a probable prime" } else { "composite" };
        on_cpu(&folder, &format!("-verify {name}")).exits(0).says(&format!("{number} is {verdict}"));
    }
}

/// M29 = 233 * 1103 * 2089.
#[test]
fn factors_must_divide_and_leave_a_cofactor() {
    let folder = Folder::with_work(
        ["239", "233,233", "233,1103,2089", "1", "233", "233,1103"]
            .map(|factors| format!("PRP=N/A,1,2,29,-1,99,0,\"{factors}\"\n"))
            .concat(),
    );
    on_cpu(&folder, "").exits(3).says("239 is not a factor").says("given twice").says("no cofactor is left");
    let statuses: Vec<_> = folder.results().iter().map(|result| result["status"].clone()).collect();
    assert_eq!(statuses, ["C", "P"]);
}

#[test]
fn proofs_have_their_known_digests() {
    for (exponent, size, md5) in
        [(11213, 5662, "a6abf6984101fdaea380bee2ec0c91cb"), (11239, 5674, "38381dcefca723f3a4e18b335ebd2f78")]
    {
        let folder = prp_folder(exponent);
        finish(&folder, "-proof 3 -keep proof");
        let proof = folder.bytes(&format!("proof/{exponent}-3.proof"));
        assert_eq!((proof.len(), oracle::md5(&proof).as_str()), (size, md5));
        assert_proof(&folder, &folder.result(), 3);
        if exponent == 11239 {
            assert_eq!(folder.list("11239/proof"), ["1405", "2810", "4215", "5620", "7025", "8430", "9835"]);
            assert!(folder.bytes("11239/proof/2810") == oracle::crc_then_words(11239, &prp_at(11239, 2810)));
        }
    }
}

#[test]
fn a_cert_gives_its_known_hash_and_its_start_file_goes() {
    let folder = Folder::with_work(cert_line(11213, 1000));
    folder.write("M11213.cert", oracle::packed(11213, &Integer::from(3)));
    on_cpu(&folder, "").exits(0).says("fba631fbcb73a011");
    assert_eq!(
        folder.result()["sha3-hash"],
        "72fb1fbb1be5059a5c95f303cb25d3a71cec1ce8c0288f3794dc58e1212da075"
    );
    assert!(!folder.has("M11213.cert") && !folder.has("cert-11213"));
}

#[test]
fn a_cert_with_a_bad_start_file_is_kept_and_passed_over() {
    for (content, cause) in
        [(vec![7; 250], "250 bytes"), (vec![7; 252], "252 bytes"), (vec![0; 251], "0, 1 or -1")]
    {
        let folder = cert_folder(SMALL, 500);
        folder.write("M2003.cert", content);
        on_cpu(&folder, "").exits(3).says("M2003.cert").says(cause);
        assert!(folder.results().is_empty() && folder.has("M2003.cert"));
    }
}

/// Splits a savefile into its header without the time, and its body.
fn timeless(file: &[u8]) -> (String, &[u8]) {
    let (header, body) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap());
    let (fields, time) = str::from_utf8(header).unwrap().split_once(" time=").unwrap();
    assert!(time.parse::<f64>().unwrap() > 0.0 && time.split_once('.').unwrap().1.len() == 6, "{time}");
    (fields.to_owned(), &body[1..])
}

#[test]
fn savefiles_have_their_known_bytes_whatever_the_shift() {
    for shift in [0, 4321] {
        let folder = Folder::new();
        on_cpu(&folder, &format!("-prp 11213 -iters 2000 -block 1000 -shift {shift}")).exits(0);
        let file = folder.bytes("11213/11213-000002000.prp");
        assert_eq!(
            timeless(&file).0,
            "OWL PRP 13 N=1*2^11213-1 k=2000 block=1000 res64=f01283650c4a1491 err=0"
        );
        assert_eq!(
            timeless(&file).1[..12],
            [0xbc, 0xd7, 0x87, 0x31, 0x34, 0xe0, 0x5a, 0x62, 0xf3, 0x95, 0xf2, 0xf2]
        );
        assert_eq!(timeless(&file), timeless(&oracle::prp_savefile(11213, 2000, 1000)));

        on_cpu(&folder, &format!("-ll 11213 -iters 2000 -shift {shift}")).exits(0).says("2023df653e4c9338");
        let file = folder.bytes("ll-11213/11213-000002000.ll");
        assert_eq!(timeless(&file).1[..4], 2_255_425_872u32.to_le_bytes());
        assert_eq!(timeless(&file), timeless(&oracle::ll_savefile(11213, 2000)));
    }
}

#[test]
fn every_small_prime_exponent_is_right_with_any_shift_block_and_proof() {
    let primes = (3..200).filter(|n| (2..*n).all(|divisor| n % divisor != 0));
    let queue: String = primes.map(|exponent| format!("{}Test={exponent}\n", prp_line(exponent))).collect();
    for arguments in ["", "-shift 7 -block 2 -proof 2"] {
        let folder = Folder::with_work(&queue);
        on_cpu(&folder, arguments).exits(0);
        assert_eq!(folder.results().len(), queue.lines().count());
        for result in folder.results() {
            assert_right(&result);
            assert_eq!(result["error-code"], "00000000", "{result}");
        }
    }
}

#[test]
fn iters_stops_at_any_iteration_with_its_res64() {
    for iterations in [1, 199, 200, 201, 1999, 2000] {
        for shift in [0, 99] {
            let arguments = format!("-iters {iterations} -shift {shift}");
            for (folder, value) in
                [(prp_folder(SMALL), prp_at(SMALL, iterations)), (ll_folder(SMALL), ll_at(SMALL, iterations))]
            {
                on_cpu(&folder, &arguments)
                    .exits(0)
                    .says(&format!("iteration {iterations}, res64 {}", res64(&value)));
                assert!(folder.results().is_empty());
            }
        }
    }
}

/// A device that is lost at its 41st squaring shows that there is none.
#[test]
fn a_few_iterations_cost_no_check() {
    with_faults(&prp_folder(SMALL), "-device cpu -iters 40", "lost:data:41")
        .exits(0)
        .says(&res64(&prp_at(SMALL, 40)));
}

#[test]
fn the_reported_shift_is_the_last_of_the_one_that_the_test_began_with() {
    let shift_after = |squarings: u32| (0..squarings).fold(123, |shift, _| shift * 2 % SMALL);
    for (folder, squarings) in
        [(prp_folder(SMALL), SMALL), (ll_folder(SMALL), SMALL - 2), (cert_folder(SMALL, 900), 900)]
    {
        on_cpu(&folder, "-shift 123 -iters 400").exits(0);
        finish(&folder, "-shift 5").says("began with shift 123");
        assert_eq!(folder.result()["shift-count"], shift_after(squarings));
    }
}

#[test]
fn only_ll_is_shifted_unasked() {
    let shift = |folder: Folder, arguments| {
        finish(&folder, arguments);
        folder.result()["shift-count"].as_u64().unwrap()
    };
    let random: Vec<u64> = (0..4).map(|_| shift(ll_folder(SMALL), "")).collect();
    assert!(!random.contains(&0) && random.iter().any(|&other| other != random[0]), "{random:?}");
    assert_eq!([shift(ll_folder(SMALL), "-shift 0"), shift(prp_folder(SMALL), "")], [0, 0]);
}

#[test]
fn the_log_shows_true_residues_in_order() {
    let run = finish(&prp_folder(SMALL), "-log 150 -shift 17 -saveEvery 0");
    let mut earlier = 0;
    for iteration in (150..SMALL).step_by(150) {
        let place = run.output.find(&res64(&prp_at(SMALL, iteration)));
        assert!(place > Some(earlier), "iteration {iteration} in:\n{}", run.output);
        earlier = place.unwrap();
    }
}
