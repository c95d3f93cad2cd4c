//! The value of `-fft`: how it is written, and what it leaves the planner for an exponent.

use super::{Arithmetic, Plan, Size, ladder};
use crate::residue::Exponent;
use itertools::Itertools;
use std::fmt;
use std::str::FromStr;

/// From this multiple of the smallest size that fits, a forced size is pointed out as slow.
const WASTEFUL: f64 = 1.5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FftSpec {
    /// A number of words: `7.5M`, or the size of a PRPLL shape such as `512:15:512`.
    Size(u64),
    /// Words along each axis, width first: `2048x3840`, or `2048x9x4096` with a middle pass.
    Shape(Vec<u32>),
    /// Any size from one to another: `7M-8M`.
    Range(u64, u64),
    /// So many sizes from the smallest that fits: `+1`.
    Steps(i8),
    /// The first of these that fits: `7M,1K:15:256`.
    List(Vec<FftSpec>),
    /// One size in one number system, as `-sizes` names them: `3M/ntt3+fp32`.
    Only(Size),
}

/// What a value of `-fft` means for one exponent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Those of its sizes that can run the exponent, smallest first.
    Sizes(Vec<Size>),
    /// It was meant for another exponent, or asks for less than is safe without naming a size. The
    /// planner chooses.
    Void,
    /// Its sizes cannot hold the exponent. The largest has so many words.
    TooSmall(u64),
}

impl FftSpec {
    fn entries(&self) -> &[Self] {
        if let Self::List(entries) = self { entries } else { std::slice::from_ref(self) }
    }

    /// The fewest and the most words of one entry, unless they depend on the exponent.
    fn bounds(&self) -> Option<(u64, u64)> {
        let words = match self {
            Self::Size(words) | Self::Only(Size { words, .. }) => *words,
            Self::Shape(sides) => sides.iter().fold(1u64, |words, &side| words.saturating_mul(side.into())),
            Self::Range(least, most) => return Some((*least, *most)),
            Self::Steps(_) | Self::List(_) => return None,
        };
        Some((words, words))
    }

    /// The ladder's sizes that it names. One between two of them, as other programs have, means the next up.
    pub fn sizes(&self, arithmetic: Arithmetic) -> Vec<Size> {
        if let Self::Only(size) = self {
            return Vec::from_iter(Some(*size).filter(|size| size.arithmetic == arithmetic));
        }
        let all = ladder(arithmetic);
        let named = |(least, most): (u64, u64)| {
            // A hybrid size of that name may not hold what the next exact one does.
            let plain = all.iter().filter(|size| !size.hybrid).map(|size| size.words);
            let next_up = plain.filter(|&words| words >= least).min();
            let named = least..=most.max(next_up.unwrap_or(0));
            all.iter().copied().filter(move |size| named.contains(&size.words))
        };
        self.entries().iter().filter_map(Self::bounds).flat_map(named).collect()
    }

    /// The shape that it asks of this size.
    pub fn shape(&self, size: Size) -> Option<&[u32]> {
        self.entries().iter().find_map(|entry| match entry {
            Self::Shape(sides) if entry.sizes(size.arithmetic).contains(&size) => Some(&sides[..]),
            _ => None,
        })
    }

    pub fn fit(&self, exponent: Exponent, arithmetic: Arithmetic) -> Fit {
        let fitting = Size::all_for(exponent, arithmetic);
        let usable = |entry: &Self| match *entry {
            Self::Steps(steps) => {
                let plain = fitting.iter().copied().filter(|size| !size.hybrid);
                usize::try_from(steps)
                    .ok()
                    .and_then(|steps| plain.take(steps + 1).last())
                    .into_iter()
                    .collect()
            }
            _ => {
                let mut sizes = entry.sizes(arithmetic);
                sizes.retain(|size| fitting.contains(size));
                let fewest = sizes.iter().map(|size| size.words).min().unwrap_or(0);
                sizes.retain(|size| entry.bounds().is_some_and(|(_, most)| size.words <= most.max(fewest)));
                sizes
            }
        };
        if let Some(sizes) = self.entries().iter().map(usable).find(|sizes: &Vec<Size>| !sizes.is_empty()) {
            return Fit::Sizes(sizes);
        }
        let most = self.entries().iter().map(|entry| entry.bounds().map_or(u64::MAX, |(_, most)| most)).max();
        let too_small = |&most: &u64| fitting.iter().all(|size| most < size.words);
        most.filter(too_small).map_or(Fit::Void, Fit::TooSmall)
    }

    /// Whether all that it allows for `exponent` holds more than so many bits, and none of it is hybrid.
    pub fn exceeds(&self, capacity: u64, exponent: Exponent, arithmetic: Arithmetic) -> bool {
        matches!(self.fit(exponent, arithmetic), Fit::Sizes(sizes) if sizes.iter().all(|size| !size.hybrid && size.capacity() > capacity))
    }

    /// What to tell the user, where `plan` is not what was asked for or is needlessly slow.
    pub fn remark(&self, exponent: Exponent, plan: &Plan) -> Option<String> {
        let (size, arithmetic) = (plan.size(), plan.arithmetic);
        let alike =
            Size::all_for(exponent, arithmetic).into_iter().filter(|other| other.primes == size.primes);
        let smallest = alike.min_by_key(|size| size.words)?;
        let is_named =
            |entry: &Self| entry.bounds().is_none_or(|(least, most)| (least..=most).contains(&size.words));
        let trouble = match self.fit(exponent, arithmetic) {
            Fit::Void if self.entries().iter().all(|entry| entry.bounds().is_none()) => {
                format!("would be unsafe for exponent {exponent}")
            }
            Fit::Void => format!("is too large for exponent {exponent}"),
            _ if !self.entries().iter().any(is_named) => format!("names no {arithmetic} size"),
            _ if self.shape(size).is_some_and(|sides| sides != plan.shape()) => {
                "names no shape that can run here".to_owned()
            }
            _ if size.words as f64 >= WASTEFUL * smallest.words as f64 => {
                return Some(format!(
                    "-fft {self} slows exponent {exponent} down: with {arithmetic} it needs only {smallest}"
                ));
            }
            _ => return None,
        };
        Some(format!("-fft {self} {trouble}; running {size} {}", plan.shape_name()))
    }
}

/// `asked` if it is among `shapes`, or else the first that comes closest in its width and then its middle.
pub fn nearest_shape(asked: &[u32], shapes: impl Iterator<Item = Vec<u32>>) -> Option<Vec<u32>> {
    let middle = |sides: &[u32]| if let [_, middle, _] = *sides { middle } else { 1 };
    let distance =
        |shape: &[u32]| (shape[0].ilog2().abs_diff(asked[0].ilog2()), middle(shape).abs_diff(middle(asked)));
    let mut others = Vec::new();
    for shape in shapes {
        if shape == asked {
            return Some(shape);
        }
        others.push(shape);
    }
    others.into_iter().min_by_key(|shape| distance(shape))
}

/// A whole number with an optional K or M (powers of 1024), such as `1K` or `7.5M`.
fn scaled(text: &str) -> Option<u64> {
    let (digits, unit) = match text.as_bytes().last()? {
        b'k' | b'K' => (&text[..text.len() - 1], 1024.0),
        b'm' | b'M' => (&text[..text.len() - 1], 1_048_576.0),
        _ => (text, 1.0),
    };
    if !digits.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
        return None;
    }
    let value = (digits.parse::<f64>().ok()? * unit).round();
    (1.0..=4e9).contains(&value).then_some(value as u64)
}

fn entry(text: &str) -> Option<FftSpec> {
    if let Some((words, numbers)) = text.split_once('/') {
        let (words, mut all) =
            (scaled(words)?, [Arithmetic::Fp64, Arithmetic::Ntt].into_iter().flat_map(ladder));
        all.find(|size| size.words == words && size.numbers_name() == numbers).map(FftSpec::Only)
    } else if text.contains(':') {
        // PRPLL: [type:]width:middle:height[:variants]. No width is as small as a type number.
        let fields: Vec<&str> = text.split(':').collect();
        let typed = usize::from(fields[0].parse::<u32>().is_ok_and(|first| first < 64));
        if let (1, [_, sizes]) = (typed, &fields[..]) {
            return entry(sizes).filter(|sizes| sizes.bounds().is_some_and(|(least, _)| least >= 64));
        }
        let mut sides = fields.get(typed..typed + 3)?.iter();
        sides.try_fold(2u64, |words, side| words.checked_mul(scaled(side)?)).map(FftSpec::Size)
    } else if text.starts_with(['+', '-']) {
        text.parse().ok().map(FftSpec::Steps)
    } else if let Some((least, most)) = text.split_once('-') {
        let (least, most) = (scaled(least)?, scaled(most)?);
        // `7-8M` could be read in two ways.
        (64..=most).contains(&least).then_some(FftSpec::Range(least, most))
    } else if text.contains('x') {
        let sides = text.split('x').map(|side| u32::try_from(scaled(side)?).ok());
        sides.collect::<Option<Vec<u32>>>().filter(|sides| sides.len() <= 3).map(FftSpec::Shape)
    } else {
        scaled(text).map(FftSpec::Size)
    }
}

impl FromStr for FftSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let spec = if text.contains(',') {
            // In `7,5M` the comma is a decimal one, and no size is as small as 7.
            let plausible = |entry: &Self| entry.bounds().is_some_and(|(least, _)| least >= 512);
            let entries = text.split(',').map(|text| entry(text).filter(plausible));
            // Whatever follows the sides of a PRPLL shape is ignored, commas too.
            entries.collect::<Option<_>>().map(Self::List).or_else(|| entry(text))
        } else {
            entry(text)
        };
        spec.ok_or("expected a size such as 7.5M, a shape such as 2048x3840, a range such as 7M-8M, or +1")
    }
}

impl fmt::Display for FftSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |&words: &u64| Size::plain(Arithmetic::Fp64, words);
        match self {
            Self::Size(words) => size(words).fmt(f),
            Self::Only(size) => write!(f, "{size}/{}", size.numbers_name()),
            Self::Shape(sides) => f.write_str(&sides.iter().join("x")),
            Self::Range(least, most) => write!(f, "{}-{}", size(least), size(most)),
            Self::Steps(steps) => write!(f, "{steps:+}"),
            Self::List(entries) => f.write_str(&entries.iter().join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(text: &str) -> Result<String, String> {
        let sizes =
            crate::plan::sizes(Exponent::new(136_279_841).unwrap(), Arithmetic::Fp64, Some(&text.parse()?))?;
        Ok(sizes.iter().take(3).join(" "))
    }

    #[test]
    fn every_form_is_read() {
        let forms = "7.5M 7680K 7864320 2048x3840 2Kx3x1280 512:15:512 512:15:512:202 0:1K:15:256:101 7.4M \
                     0:7.5M +0 7M-7.5M 7.3M-7.4M 7M,7.5M,8M 256:13:1K,1K:15:256:101 512:15:512:1,2";
        for text in forms.split(' ') {
            assert_eq!(allowed(text).as_deref(), Ok("7.5M"), "{text}");
        }
        for (text, sizes) in [("+1", "8M"), ("7M-8M", "7.5M 8M"), ("64M,8M,7.5M", "8M"), ("+127", "9.375M")] {
            assert_eq!(allowed(text).as_deref(), Ok(sizes), "{text}");
        }
        for text in ["", "M", "-4M", "1e3", "1:2", "x", "1x2x3x4", "4Mx", "é", "9999999999M", "8M-7M", "7-8M"]
        {
            assert!(text.parse::<FftSpec>().is_err(), "{text}");
        }
        for text in ["7,5M", "7M,", "7M-", "+", "+1M", "+1,+2", "0:+1", "1M-2M-3M"] {
            assert!(text.parse::<FftSpec>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_ntt_size_means_every_form_that_fits_or_else_the_next_exact_one() {
        for (text, exponent, expected) in [
            ("4M", 136_279_841, "4M/ntt2+fp32 4M/ntt+fp32 4M/ntt"),
            ("4M", 150_000_029, "4M/ntt 4M/ntt3s+fp32 4M/ntt3+fp32"),
            ("2.5M", 88_000_009, "2.5M/ntt+fp32"),
            ("640K", 25_000_009, "672K/ntt"),
            ("+1", 136_279_841, "4M/ntt"),
            ("4M/ntt+fp32", 136_279_841, "4M/ntt+fp32"),
            ("3M/ntt3s+fp32,3.5M/ntt3s+fp32", 147_000_011, "3.5M/ntt3s+fp32"),
            ("3M/ntt+fp32,3M/ntt3+fp32", 147_000_011, "3M/ntt3+fp32"),
        ] {
            let spec = text.parse().unwrap();
            let sizes =
                crate::plan::sizes(Exponent::new(exponent).unwrap(), Arithmetic::Ntt, Some(&spec)).unwrap();
            assert_eq!(sizes.into_iter().map(FftSpec::Only).join(" "), expected, "{text}");
        }
        for text in ["3M/", "3M/ntt4+fp32", "13M/ntt", "/ntt"] {
            assert!(text.parse::<FftSpec>().is_err(), "{text}");
        }
    }

    #[test]
    fn too_small_a_size_is_refused_and_too_large_a_one_leaves_the_choice() {
        for text in ["7M", "1", "6M-7M", "6M,1K:13:256"] {
            assert!(allowed(text).unwrap_err().contains("sizes that fit are 7.5M, 8M"), "{text}");
        }
        for text in ["64M", "3000M", "32M-64M", "4096x8192", "7M,64M", "-1"] {
            assert_eq!(allowed(text).as_deref(), Ok("7.5M 8M 8.25M"), "{text}");
        }
    }

    #[test]
    fn what_is_printed_is_read_back() {
        for size in [Arithmetic::Fp64, Arithmetic::Ntt].into_iter().flat_map(ladder) {
            assert_eq!(size.to_string().parse(), Ok(FftSpec::Size(size.words)));
        }
        for text in ["+1", "-2", "7M-8.25M", "2048x9x4096", "160K,2048x3840,7M-8M", "3M/ntt3+fp32"] {
            assert_eq!(text.parse::<FftSpec>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn the_nearest_shape_keeps_the_width_and_then_the_middle() {
        let shapes = [vec![512, 3072], vec![1024, 1536], vec![1024, 3, 512], vec![1024, 4, 384]];
        let nearest = |asked: &[u32]| nearest_shape(asked, shapes.iter().cloned()).unwrap();
        assert_eq!(nearest(&[1024, 3, 512]), [1024, 3, 512]);
        assert_eq!(nearest(&[1024, 6, 256]), [1024, 4, 384]);
        assert_eq!(nearest(&[4096, 384]), [1024, 1536]);
    }
}
