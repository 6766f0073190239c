//! The text of a kernel's `printf`, as glibc formats it in the C locale.

use super::machine::LaneFault;
use super::memory::Memories;
use crate::types::Type;

/// The greatest width or precision. Rust's own formatting takes no more.
const MAX_FIELD: usize = 60_000;

/// The bytes of a C string, or the first `limit` of them.
pub(super) fn read_string(
    memory: &mut Memories<'_>,
    lane: usize,
    address: u64,
    limit: Option<usize>,
) -> Result<Vec<u8>, LaneFault> {
    if address == 0 {
        return Ok(if limit.is_some_and(|limit| limit < 6) {
            Vec::new()
        } else {
            b"(null)".to_vec()
        });
    }
    let mut bytes = Vec::new();
    while limit != Some(bytes.len()) {
        match memory.fetch(address.wrapping_add(bytes.len() as u64), 1, lane)? {
            0 => break,
            byte => bytes.push(byte as u8),
        }
    }
    Ok(bytes)
}

/// The packed arguments, each at a multiple of its size.
struct Arguments<'m, 'a> {
    memory: &'m mut Memories<'a>,
    lane: usize,
    start: u64,
    offset: u64,
    taken: u64,
}

impl Arguments<'_, '_> {
    fn take(&mut self, size: u32) -> Result<u64, LaneFault> {
        let offset = self.offset.next_multiple_of(size.into());
        (self.offset, self.taken) = (offset + u64::from(size), self.taken + 1);
        self.memory
            .fetch(self.start.wrapping_add(offset), size, self.lane)
    }

    /// Reads a width or precision from the format, or from the arguments for `*`.
    fn field(&mut self, format: &mut &[u8]) -> Result<i64, LaneFault> {
        if take_while(format, 1, |byte| byte == b'*').len() == 1 {
            return Ok((self.take(4)? as i32).into());
        }
        let digits = take_while(format, usize::MAX, |byte| byte.is_ascii_digit());
        Ok(digits.iter().fold(0, |value: i64, digit| {
            value
                .saturating_mul(10)
                .saturating_add((digit - b'0').into())
        }))
    }
}

fn take_while<'f>(format: &mut &'f [u8], most: usize, wanted: impl Fn(u8) -> bool) -> &'f [u8] {
    let taken;
    (taken, *format) = format.split_at(
        format
            .iter()
            .take(most)
            .take_while(|&&byte| wanted(byte))
            .count(),
    );
    taken
}

struct Spec<'f> {
    flags: &'f [u8],
    left: bool,
    width: usize,
    precision: Option<usize>,
}

/// The text, and how many arguments it used.
pub(super) fn format(
    memory: &mut Memories<'_>,
    lane: usize,
    format: u64,
    start: u64,
) -> Result<(Vec<u8>, u64), LaneFault> {
    let format = read_string(memory, lane, format, None)?;
    let mut arguments = Arguments {
        memory,
        lane,
        start,
        offset: 0,
        taken: 0,
    };
    let (mut rest, mut text) = (&format[..], Vec::new());
    loop {
        text.extend(take_while(&mut rest, usize::MAX, |byte| byte != b'%'));
        let whole = rest;
        if rest.split_off_first().is_none() {
            return Ok((text, arguments.taken));
        }
        let flags = take_while(&mut rest, usize::MAX, |byte| b"-+ #0'".contains(&byte));
        let width = arguments.field(&mut rest)?;
        let dotted = !take_while(&mut rest, 1, |byte| byte == b'.').is_empty();
        let precision = if dotted {
            usize::try_from(arguments.field(&mut rest)?).ok()
        } else {
            None
        };
        let spec = Spec {
            flags,
            left: width < 0 || flags.contains(&b'-'),
            width: (width.unsigned_abs() as usize).min(MAX_FIELD),
            precision,
        };
        let bits = match take_while(&mut rest, 2, |byte| b"hlLjzt".contains(&byte)) {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        match rest.split_off_first().copied() {
            Some(b'%') => text.push(b'%'),
            Some(b'c') => spec.pad(&mut text, "", &[arguments.take(4)? as u8], false),
            Some(b's') => {
                let address = arguments.take(8)?;
                spec.pad(
                    &mut text,
                    "",
                    &read_string(arguments.memory, lane, address, precision)?,
                    false,
                );
            }
            Some(b'p') => match arguments.take(8)? {
                0 => spec.pad(&mut text, "", b"(nil)", false),
                address => spec.integer(&mut text, b'p', address, 64),
            },
            Some(letter @ (b'd' | b'i' | b'u' | b'o' | b'x' | b'X')) => {
                spec.integer(&mut text, letter, arguments.take(bits.max(32) / 8)?, bits);
            }
            Some(letter) if b"aefg".contains(&letter.to_ascii_lowercase()) => {
                spec.float(&mut text, letter, f64::from_bits(arguments.take(8)?));
            }
            _ => text.extend(&whole[..whole.len() - rest.len()]),
        }
    }
}

impl Spec<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn digits(&self) -> Option<usize> {
        self.precision.map(|precision| precision.min(MAX_FIELD))
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn pad(&self, text: &mut Vec<u8>, prefix: &str, body: &[u8], may_use_zeros: bool) {
        let spare = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match () {
            () if self.left => (0, 0, spare),
            () if may_use_zeros && self.has(b'0') => (0, spare, 0),
            () => (spare, 0, 0),
        };
        let run = |byte, count| std::iter::repeat_n(byte, count);
        text.extend(
            run(b' ', before)
                .chain(prefix.bytes())
                .chain(run(b'0', zeros)),
        );
        text.extend(body.iter().copied().chain(run(b' ', after)));
    }

    fn integer(&self, text: &mut Vec<u8>, letter: u8, raw: u64, bits: u32) {
        let value = Type::unsigned(bits).truncate(raw);
        let signed = (raw << (64 - bits)) as i64 >> (64 - bits);
        let marked = self.has(b'#') && value != 0;
        let (prefix, mut digits) = match letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", value.to_string()),
            b'o' => ("", format!("{value:o}")),
            b'X' => (if marked { "0X" } else { "" }, format!("{value:X}")),
            _ => (
                if marked || letter == b'p' { "0x" } else { "" },
                format!("{value:x}"),
            ),
        };
        if let Some(least) = self.digits() {
            digits = format!("{:0>least$}", digits.trim_start_matches('0'));
        }
        if letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(text, prefix, digits.as_bytes(), self.precision.is_none());
    }

    fn float(&self, text: &mut Vec<u8>, letter: u8, value: f64) {
        let (size, digits) = (value.abs(), self.digits().unwrap_or(6));
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        let (mut body, exponent) = match letter.to_ascii_lowercase() {
            _ if value.is_nan() => ("nan".to_owned(), String::new()),
            _ if value.is_infinite() => ("inf".to_owned(), String::new()),
            b'f' => (format!("{size:.digits$}"), String::new()),
            b'e' => with_exponent(scientific(size, digits)),
            b'g' => self.shortest(size, digits.max(1) - 1),
            _ => {
                prefix += "0x";
                hexadecimal(size, self.digits())
            }
        };
        if self.has(b'#') && value.is_finite() && !body.contains('.') {
            body.push('.');
        }
        body += &exponent;
        if letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            body.make_ascii_uppercase();
        }
        self.pad(text, &prefix, body.as_bytes(), value.is_finite());
    }

    /// `%g`, with that many digits after the first.
    fn shortest(&self, size: f64, digits: usize) -> (String, String) {
        let (body, exponent) = match scientific(size, digits) {
            (_, exponent) if (-4..=digits as i32).contains(&exponent) => (
                format!("{size:.*}", (digits as i32 - exponent) as usize),
                String::new(),
            ),
            parts => with_exponent(parts),
        };
        let trim = !self.has(b'#') && body.contains('.');
        (
            if trim {
                body.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                body
            },
            exponent,
        )
    }
}

fn scientific(size: f64, digits: usize) -> (String, i32) {
    let text = format!("{size:.digits$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

fn with_exponent((mantissa, exponent): (String, i32)) -> (String, String) {
    (mantissa, format!("e{exponent:+03}"))
}

/// `%a`, without its `0x`.
fn hexadecimal(size: f64, digits: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let biased = (size.to_bits() >> 52) as i32;
    let exponent = if size == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mut mantissa = (size.to_bits() & ((1 << 52) - 1)) | u64::from(biased != 0) << 52;
    if let Some(digits @ ..FRACTION_DIGITS) = digits {
        // Round to nearest, with ties to even.
        let dropped = 4 * (FRACTION_DIGITS - digits);
        mantissa =
            (mantissa + (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped << dropped;
    }
    let fraction = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let fraction = format!(
        "{:0<1$}",
        fraction.trim_end_matches('0'),
        digits.unwrap_or(0)
    );
    let point = if fraction.is_empty() { "" } else { "." };
    (
        format!("{}{point}{fraction}", mantissa >> 52),
        format!("p{exponent:+}"),
    )
}
