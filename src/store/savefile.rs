//! The bytes of a savefile. owl writes PRPLL's version 13, and reads that of every gpuOwl since 2.0.
//!
//! Nothing is allocated on a header's word: the exponent must be the job's, and the length must fit it.

use super::{ReadError, damaged, decimal, expect_length, header_line, read_bytes, word_bytes};
use crate::residue::{Exponent, Residue};
use blake2::{Blake2b, Digest, digest::consts::U8};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

const LONGEST_HEADER: u64 = 256;
/// Resuming costs a block of squarings, so a header may not ask for an endless one.
const LONGEST_BLOCK: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Prp,
    Ll,
    Cert,
}

impl Family {
    fn name(self) -> &'static str {
        match self {
            Self::Prp => "PRP",
            Self::Ll => "LL",
            Self::Cert => "CERT",
        }
    }
}

/// The fields that LL has no use for are 0 there.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub family: Family,
    pub iteration: u64,
    pub block: u64,
    pub res64: u64,
    pub errors: u32,
    /// Spent on all the iterations; the older formats do not say.
    pub seconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Savefile {
    pub header: Header,
    /// The Gerbicz check value; for LL, the term.
    pub value: Residue,
}

/// What follows the header, and what guards it.
enum Body {
    CrcThenValue,
    Crc(u32),
    Blake(u64),
    Bare,
    ThenFactoringData,
    DataThenCheck,
}

/// Each header, with a capital after `%` for each field: Exponent, iteration K, block Length, Res64,
/// Number of errors, Time, Crc, Hash; X is a number of no use to owl.
const HEADERS: [(Family, &str); 9] = [
    (Family::Prp, "OWL PRP 13 N=1*2^%E-1 k=%K block=%L res64=%R err=%N time=%T"),
    (Family::Ll, "OWL LL 13 N=1*2^%E-1 k=%K time=%T"),
    (Family::Cert, "OWL CERT 1 N=1*2^%E-1 k=%K block=%L res64=%R err=%N time=%T"),
    (Family::Prp, "OWL PRP 12 %E %K %L %R %N %C"),
    (Family::Prp, "OWL PRP 11 %E %K %L %R %N %X %X %X %X %X"),
    (Family::Prp, "OWL PRP 10 %E %K %L %R %N"),
    (Family::Prp, "OWL 3 %E %K %N %L"),
    (Family::Ll, "OWL LL 1 E=%E k=%K CRC=%C"),
    (Family::Ll, "OWL LL 1 %E %K 0 %H"),
];

/// The exponent, header and kind of body, if `line` has the shape of `pattern`.
fn match_header(family: Family, pattern: &str, line: &str) -> Option<(u64, Header, Body)> {
    let mut header = Header { family, iteration: 0, block: 0, res64: 0, errors: 0, seconds: None };
    let mut exponent = 0;
    let mut body =
        if family == Family::Prp && !pattern.contains("%R") { Body::DataThenCheck } else { Body::Bare };
    let mut pieces = pattern.split('%');
    let mut rest = line.strip_prefix(pieces.next()?)?;
    for piece in pieces {
        let (field, literal) = piece.split_at(1);
        let (text, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit() && c != '.').unwrap_or(rest.len()));
        match field {
            "E" => exponent = decimal(text)?,
            "K" => header.iteration = decimal(text)?,
            "L" => header.block = decimal(text)?,
            "R" => header.res64 = u64::from_str_radix(text, 16).ok()?,
            "N" => header.errors = decimal(text)?,
            "C" => body = Body::Crc(decimal(text)?),
            "H" => body = Body::Blake(u64::from_str_radix(text, 16).ok()?),
            "T" => {
                header.seconds = Some(text.parse().ok().filter(|seconds| (0.0..1e12).contains(seconds))?);
                body = Body::CrcThenValue;
            }
            _ => body = Body::ThenFactoringData,
        }
        rest = after.strip_prefix(literal)?;
    }
    rest.is_empty().then_some((exponent, header, body))
}

/// Returns the header, its kind of body, and its length in bytes.
fn parse_header(
    file: &mut impl BufRead,
    family: Family,
    exponent: Exponent,
) -> Result<(Header, Body, u64), ReadError> {
    let line = header_line(file, LONGEST_HEADER)?;
    let Some((found, header, body)) =
        HEADERS.iter().find_map(|(family, pattern)| match_header(*family, pattern, &line))
    else {
        return damaged(format!(
            "its header {line:?} is damaged, or of a version that this owl does not know"
        ));
    };
    if header.family != family || found != exponent.get() {
        return damaged(format!("it belongs to another test, {} of M{found}", header.family.name()));
    }
    let at_edge =
        (1..=LONGEST_BLOCK).contains(&header.block) && header.iteration.is_multiple_of(header.block);
    if header.iteration >= found || (family != Family::Ll && !at_edge) {
        return damaged(format!("its header {line:?} has an impossible iteration or block length"));
    }
    Ok((header, body, line.len() as u64 + 1))
}

pub fn read_header(file: &mut impl BufRead, family: Family, exponent: Exponent) -> Result<Header, ReadError> {
    Ok(parse_header(file, family, exponent)?.0)
}

/// PRPLL's Cert savefiles have the names and the tag of owl's, but other fields, and a value that cannot be
/// checked.
pub fn is_prplls_cert(path: &Path) -> bool {
    let header = File::open(path).map(|file| header_line(&mut BufReader::new(file), LONGEST_HEADER));
    matches!(header, Ok(Ok(line)) if line.starts_with("OWL CERT ") && line.contains(" squarings="))
}

/// gpuOwl 6's guard on LL savefiles.
fn blake(exponent: Exponent, iteration: u64, words: &[u8]) -> u64 {
    let prefix = [exponent.bits().to_le_bytes(), (iteration as u32).to_le_bytes()];
    u64::from_le_bytes(
        Blake2b::<U8>::new().chain_update(prefix.as_flattened()).chain_update(words).finalize().into(),
    )
}

fn read_crc(file: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

impl Savefile {
    /// `length` is that of the whole file.
    pub fn read(
        file: &mut impl BufRead,
        length: u64,
        family: Family,
        exponent: Exponent,
    ) -> Result<Self, ReadError> {
        let (mut header, mut body, header_length) = parse_header(file, family, exponent)?;
        let (size, left) = (word_bytes(exponent), length.saturating_sub(header_length));
        match body {
            Body::CrcThenValue => {
                expect_length(left, 4 + size)?;
                body = Body::Crc(read_crc(file)?);
            }
            Body::DataThenCheck => {
                expect_length(left, 2 * size)?;
                header.res64 = Residue::from_bytes(exponent, &read_bytes(file, size)?).res64();
            }
            Body::ThenFactoringData => expect_length(left.min(size), size)?,
            _ => expect_length(left, size)?,
        }
        let words = read_bytes(file, size)?;
        let intact = match body {
            Body::Crc(crc) => crc == crc32fast::hash(&words),
            Body::Blake(hash) => hash == blake(exponent, header.iteration, &words),
            _ => true,
        };
        if !intact {
            return damaged("its checksum does not match its data");
        }
        let value = Residue::from_bytes(exponent, &words);
        if value.is_zero() {
            return damaged("its data is zero");
        }
        Ok(Self { header, value })
    }
}

/// Writes the newest version of the header's family.
pub fn write(file: &mut impl Write, header: &Header, value: &Residue) -> io::Result<()> {
    let Header { family, iteration, block, res64, errors, seconds } = header;
    let version = if *family == Family::Cert { 1 } else { 13 };
    let chain = match family {
        Family::Ll => String::new(),
        _ => format!(" block={block} res64={res64:016x} err={errors}"),
    };
    let (name, exponent, seconds) = (family.name(), value.exponent(), seconds.unwrap_or(0.0));
    let line = format!("OWL {name} {version} N=1*2^{exponent}-1 k={iteration}{chain} time={seconds:.6}\n");
    let words = value.to_word_bytes();
    file.write_all(&[line.as_bytes(), &crc32fast::hash(&words).to_le_bytes()].concat())?;
    file.write_all(&words)
}
