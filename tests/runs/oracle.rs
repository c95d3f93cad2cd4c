//! The stored formats computed with GMP alone, sharing no code with owl.

use crate::common::{ll_at, mersenne, prp_at, res64};
use md5::{Digest, Md5};
use rug::Integer;
use rug::integer::Order;
use sha3::Sha3_256;

fn little_endian(value: &Integer, length: u32) -> Vec<u8> {
    let mut bytes = value.to_digits(Order::Lsf);
    bytes.resize(length as usize, 0);
    bytes
}

pub fn packed(exponent: u32, value: &Integer) -> Vec<u8> {
    little_endian(value, exponent.div_ceil(8))
}

pub fn words(exponent: u32, value: &Integer) -> Vec<u8> {
    little_endian(value, 4 * exponent.div_ceil(32))
}

pub fn crc_then_words(exponent: u32, value: &Integer) -> Vec<u8> {
    let words = words(exponent, value);
    [&crc32fast::hash(&words).to_le_bytes()[..], &words].concat()
}

pub fn hex(bytes: impl IntoIterator<Item = u8>) -> String {
    bytes.into_iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn md5(bytes: &[u8]) -> String {
    hex(Md5::digest(bytes))
}

fn power(exponent: u32, base: &Integer, power: &Integer) -> Integer {
    base.clone().pow_mod(power, &mersenne(exponent)).unwrap()
}

/// The product of the values at all block edges before `iteration`.
pub fn check_value(exponent: u32, iteration: u32, block: u32) -> Integer {
    let sum: Integer = (0..iteration / block).map(|edge| Integer::from(1) << (edge * block)).sum();
    power(exponent, &Integer::from(3), &sum)
}

pub fn with_header(header: &str, body: &[u8]) -> Vec<u8> {
    [header.as_bytes(), b"\n", body].concat()
}

pub fn prp_savefile(exponent: u32, iteration: u32, block: u32) -> Vec<u8> {
    let res64 = res64(&prp_at(exponent, iteration));
    let header = format!(
        "OWL PRP 13 N=1*2^{exponent}-1 k={iteration} block={block} res64={res64} err=0 time=12.500000"
    );
    with_header(&header, &crc_then_words(exponent, &check_value(exponent, iteration, block)))
}

pub fn ll_savefile_of(exponent: u32, iteration: u32, value: &Integer) -> Vec<u8> {
    with_header(
        &format!("OWL LL 13 N=1*2^{exponent}-1 k={iteration} time=12.500000"),
        &crc_then_words(exponent, value),
    )
}

pub fn ll_savefile(exponent: u32, iteration: u32) -> Vec<u8> {
    ll_savefile_of(exponent, iteration, &ll_at(exponent, iteration))
}

/// A start value for a Cert that fills all its bits.
pub fn cert_start(exponent: u32) -> Integer {
    prp_at(exponent, 77)
}

pub fn cert_hash(exponent: u32, start: &Integer, squarings: u32) -> String {
    let last = power(exponent, start, &(Integer::from(1) << squarings));
    hex(Sha3_256::digest(packed(exponent, &last)).into_iter().rev())
}

/// One link's residues. Each middle is the current start value squared half of the way, so no
/// saved residue is involved.
fn link(exponent: u32, mut start: Integer, mut length: u32, levels: u32, hash_bits: u32) -> Vec<u8> {
    let mut file = packed(exponent, &power(exponent, &start, &(Integer::from(1) << length)));
    let mut hash = Sha3_256::digest(&file);
    for _ in 0..levels {
        length = length.div_ceil(2);
        let middle = power(exponent, &start, &(Integer::from(1) << length));
        hash = Sha3_256::digest([&hash[..], &packed(exponent, &middle)].concat());
        file.extend(packed(exponent, &middle));
        let challenge = Integer::from_digits(&hash[..8], Order::Lsf).keep_bits(hash_bits);
        start = power(exponent, &start, &challenge) * middle % mersenne(exponent);
    }
    file
}

pub fn proof(exponent: u32, levels: u32, number: &str) -> Vec<u8> {
    let header = format!("PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={levels}\nNUMBER={number}");
    with_header(&header, &link(exponent, 3.into(), exponent, levels, 64))
}

/// A proof of power 3 in Prime95's other forms. Its links lie between the iterations in `edges`.
pub fn chained_proof(
    exponent: u32,
    number: &str,
    version: u32,
    hash_bits: u32,
    base: u32,
    edges: &[u32],
) -> Vec<u8> {
    let links = if edges.len() > 2 { format!("x{}", edges.len() - 1) } else { String::new() };
    let base_line = if base == 3 { String::new() } else { format!("BASE={base}\n") };
    let header = format!(
        "PRP PROOF\nVERSION={version}\nHASHSIZE={hash_bits}\nPOWER=3{links}\n{base_line}NUMBER={number}"
    );
    let residues = edges.windows(2).flat_map(|edge| {
        let start = power(exponent, &base.into(), &(Integer::from(1) << edge[0]));
        link(exponent, start, edge[1] - edge[0], 3, hash_bits)
    });
    with_header(&header, &residues.collect::<Vec<u8>>())
}
