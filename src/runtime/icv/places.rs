//! The language of `OMP_PLACES`.

use std::collections::BTreeSet;

use crate::device::host;

type Place = BTreeSet<u32>;

/// No interval is longer than this.
const LONGEST: i64 = 1 << 16;

/// The places that `text` names, less the CPUs that the process may not use. There is at least one.
pub fn parse(text: &str) -> Option<Vec<Vec<u32>>> {
    let text: String = text.split_whitespace().collect();
    let places = if text.starts_with(char::is_alphabetic) {
        let (name, most) = match text.split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')')?.parse().ok()?),
            None => (text.as_str(), usize::MAX),
        };
        let names = ["threads", "cores", "ll_caches", "numa_domains", "sockets"];
        let mut places = names.contains(&name).then(|| units(name))?;
        places.truncate(most);
        places
    } else {
        let is_usable = |cpu: &u32| host().cpus().binary_search(cpu).is_ok();
        let usable = |place: Place| place.into_iter().filter(is_usable).collect();
        let places = explicit(&text)?.into_iter().map(usable);
        places
            .filter(|place: &Vec<u32>| !place.is_empty())
            .collect()
    };
    (!places.is_empty()).then_some(places)
}

/// One place for each `unit` of the machine. A CPU whose unit is not known is a place by itself.
pub fn units(unit: &str) -> Vec<Vec<u32>> {
    let mut left: Place = host().cpus().iter().copied().collect();
    let mut places = Vec::new();
    while let Some(first) = left.pop_first() {
        let neighbours = (unit != "threads").then(|| host().neighbours(first, unit));
        let others = neighbours.flatten().into_iter().flatten();
        places.push(
            [first]
                .into_iter()
                .chain(others.filter(|cpu| left.remove(cpu)))
                .collect(),
        );
    }
    places
}

fn explicit(text: &str) -> Option<Vec<Place>> {
    let mut parser = Parser(text);
    let mut places = Vec::<Place>::new();
    loop {
        if parser.eat('!') {
            let excluded = parser.place()?;
            places.remove(places.iter().position(|place| *place == excluded)?);
        } else {
            let place = parser.place()?;
            for shift in parser.shifts()? {
                places.push(
                    place
                        .iter()
                        .map(|&cpu| shifted(cpu, shift))
                        .collect::<Option<_>>()?,
                );
            }
        }
        if !parser.eat(',') {
            return parser.0.is_empty().then_some(places);
        }
    }
}

fn shifted(cpu: u32, shift: i64) -> Option<u32> {
    (i64::from(cpu) + shift).try_into().ok()
}

struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        self.0
            .strip_prefix(symbol)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let rest = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.0[..self.0.len() - rest.len()];
        self.0 = rest;
        digits.parse().ok()
    }

    /// Reads `[:length[:stride]]`.
    fn shifts(&mut self) -> Option<impl Iterator<Item = i64> + use<>> {
        let (mut length, mut stride) = (1, 1);
        if self.eat(':') {
            length = self
                .number()
                .map(i64::from)
                .filter(|n| (1..=LONGEST).contains(n))?;
            if self.eat(':') {
                stride = if self.eat('-') { -1 } else { 1 } * i64::from(self.number()?);
            }
        }
        Some((0..length).map(move |step| step * stride))
    }

    fn place(&mut self) -> Option<Place> {
        if !self.eat('{') {
            return Some(Place::from([self.number()?]));
        }
        let (mut included, mut excluded) = (Place::new(), Place::new());
        loop {
            if self.eat('!') {
                excluded.insert(self.number()?);
            } else {
                let first = self.number()?;
                for shift in self.shifts()? {
                    included.insert(shifted(first, shift)?);
                }
            }
            if !self.eat(',') {
                return self.eat('}').then(|| &included - &excluded);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lists(text: &str) -> Option<Vec<Vec<u32>>> {
        Some(explicit(text)?.into_iter().map(Vec::from_iter).collect())
    }

    #[test]
    fn intervals_and_exclusions() {
        assert_eq!(lists("{0:2}:2:4"), Some(vec![vec![0, 1], vec![4, 5]]));
        assert_eq!(lists("{9:3:-2,!7},3"), Some(vec![vec![5, 9], vec![3]]));
        assert_eq!(lists("1:3,!{2}"), Some(vec![vec![1], vec![3]]));
    }

    #[test]
    fn bad_lists_are_refused() {
        for bad in [
            "",
            "{",
            "{}",
            "{1},",
            "1:0",
            "0:2:-1",
            "!4",
            "1}",
            "0:99999999",
        ] {
            assert_eq!(lists(bad), None, "{bad}");
        }
    }
}
