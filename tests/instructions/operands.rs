//! The operand sets of `operands.txt`, and the rows of operands that are drawn from them.

use std::collections::BTreeMap;

pub const LANES: usize = 32;
/// The rows whose answers are written out: row k takes the k-th value of each list.
pub const LISTED_ROWS: usize = LANES;
/// Those, then every pair of a first and a second operand, then as many random rows.
pub const ALL_ROWS: usize = PAIRED_ROWS + LANES * LANES;
const PAIRED_ROWS: usize = LISTED_ROWS + LANES * LANES;
/// A form's inputs, in the order of a set's lists.
pub const INPUT_NAMES: &str = "abcx";

/// What a register holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Predicate,
    Bits(u32),
    Float { bits: u32, fraction: u32 },
}

impl Kind {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            ".pred" => Self::Predicate,
            ".f16" => Self::Float {
                bits: 16,
                fraction: 10,
            },
            ".f32" => Self::Float {
                bits: 32,
                fraction: 23,
            },
            ".f64" => Self::Float {
                bits: 64,
                fraction: 52,
            },
            _ => Self::Bits(name.strip_prefix(".b")?.parse().ok()?),
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Bits(bits) | Self::Float { bits, .. } => bits,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The number that `value` encodes, if this is a floating-point kind.
    pub fn float(self, value: u64) -> Option<f64> {
        match self {
            Self::Float { bits: 16, .. } => Some(half::f16::from_bits(value as u16).into()),
            Self::Float { bits: 32, .. } => Some(f32::from_bits(value as u32).into()),
            Self::Float { .. } => Some(f64::from_bits(value)),
            _ => None,
        }
    }

    pub fn is_nan(self, value: u64) -> bool {
        self.float(value).is_some_and(f64::is_nan)
    }

    fn value(self, text: &str) -> Option<u64> {
        let value = match (text.strip_prefix("0x"), self) {
            (Some(hex), _) => u64::from_str_radix(hex, 16).ok()?,
            (_, Self::Float { bits: 16, .. }) => text.parse::<half::f16>().ok()?.to_bits().into(),
            (_, Self::Float { bits: 32, .. }) => text.parse::<f32>().ok()?.to_bits().into(),
            (_, Self::Float { .. }) => text.parse::<f64>().ok()?.to_bits(),
            _ => text.parse::<i64>().ok()? as u64,
        };
        Some(value & self.mask())
    }

    /// Half of the values are plain random bits. The rest are integers of every length, or
    /// floats close enough to each other for sums to round and cancel.
    fn random(self, seed: u64) -> u64 {
        let (bits, choice) = (mix(seed) & self.mask(), mix(!seed));
        match self {
            _ if (seed / 4).is_multiple_of(2) => bits,
            Self::Float {
                bits: width,
                fraction,
            } => {
                let exponents = self.mask() >> (fraction + 1);
                let exponent = exponents / 2 - 4 + choice % u64::from(width / 2);
                bits & !(exponents << fraction) | exponent << fraction
            }
            _ => {
                (bits >> (choice % u64::from(self.bits())) ^ 0u64.wrapping_sub(choice >> 63))
                    & self.mask()
            }
        }
    }
}

/// SplitMix64. The recorded digests depend on it, so it cannot come from a crate that may change.
pub fn mix(seed: u64) -> u64 {
    let z = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// A named set of operands.
pub struct Set {
    pub kind: Kind,
    /// For each of [`INPUT_NAMES`], its value in every row.
    pub rows: Vec<Vec<u64>>,
}

impl Set {
    fn new(kind: Kind, any_value: bool, lists: &[Vec<u64>]) -> Self {
        let value = |input: usize, row: usize| {
            let list = &lists[input.min(lists.len() - 1)];
            let seed = (row * 4 + input) as u64;
            match (row, input) {
                (..LISTED_ROWS, _) | (..PAIRED_ROWS, 0) => list[row % LANES],
                (..PAIRED_ROWS, 1) => list[row / LANES - 1],
                (PAIRED_ROWS.., _) if any_value => kind.random(seed),
                _ => list[mix(seed) as usize % LANES],
            }
        };
        let column = |input| (0..ALL_ROWS).map(|row| value(input, row)).collect();
        Self {
            kind,
            rows: (0..INPUT_NAMES.len()).map(column).collect(),
        }
    }
}

pub type Sets = BTreeMap<String, Set>;

/// Reads `operands.txt`, whose header describes its format.
pub fn parse(text: &str) -> Result<Sets, String> {
    let mut sets = Sets::new();
    for paragraph in text.split("\n\n") {
        let mut lines = paragraph.lines().filter(|line| !line.starts_with("//"));
        let Some(header) = lines.next() else { continue };
        let bad = |what| format!("operand set `{header}`: {what}");
        let words: Vec<_> = header.split_whitespace().collect();
        let kind = words.get(1).and_then(|name| Kind::parse(name));
        let kind = kind.ok_or_else(|| bad("unknown register type"))?;
        let list = |line: &str| {
            let values = line.split_whitespace().skip(2).map(|text| kind.value(text));
            values
                .collect::<Option<Vec<_>>>()
                .filter(|list| list.len() == LANES)
        };
        let lists: Option<Vec<_>> = lines.map(list).collect();
        let lists = lists.filter(|lists| !lists.is_empty());
        let lists = lists.ok_or_else(|| bad("expected lists of 32 numbers"))?;
        sets.insert(
            words[0].into(),
            Set::new(kind, words.contains(&"any"), &lists),
        );
    }
    Ok(sets)
}
