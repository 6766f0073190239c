//! Instructions in which the lanes of a warp exchange values.

use super::atomic::Update;
use crate::types::{LANES, Type, lanes_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collective {
    /// `bar.warp.sync`.
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Update, Type),
}

impl Shuffle {
    /// The lane that `lane` reads, and whether that was in range.
    #[inline(always)]
    pub fn source(self, lane: usize, b: u32, c: u32) -> (usize, bool) {
        let (own, b, segment) = (lane as i32, (b & 31) as i32, (c >> 8 & 31) as i32);
        let bound = (own & segment) | (c as i32 & 31 & !segment);
        let other = match self {
            Shuffle::Up => own - b,
            Shuffle::Down => own + b,
            Shuffle::Butterfly => own ^ b,
            Shuffle::Index => (own & segment) | (b & !segment),
        };
        let in_range = if self == Shuffle::Up {
            other >= bound
        } else {
            other <= bound
        };
        (
            if in_range {
                other as usize % LANES
            } else {
                lane
            },
            in_range,
        )
    }
}

impl Vote {
    #[inline(always)]
    pub fn count(self, members: u32, votes: u32) -> u32 {
        let votes = votes & members;
        match self {
            Vote::All => (votes == members).into(),
            Vote::Any => (votes != 0).into(),
            Vote::Uniform => (votes == 0 || votes == members).into(),
            Vote::Ballot => votes,
        }
    }
}

impl Collective {
    /// Whether all members get the same results.
    pub fn is_common(self) -> bool {
        !matches!(self, Collective::Shuffle(_) | Collective::MatchAny(_))
    }

    /// The value and the predicate that `lane` gets, from the operands of every lane. A shuffle from a
    /// lane that takes no part is undefined, and gives 0.
    pub fn result(self, lane: usize, members: u32, [a, b, c]: &[[u64; LANES]; 3]) -> (u32, bool) {
        let holding = |ty: Type, value| {
            lanes_of(members)
                .filter(|&other| ty.truncate(a[other] ^ value) == 0)
                .fold(0, |mask, other| mask | 1 << other)
        };
        match self {
            Collective::Sync => (0, false),
            Collective::Shuffle(mode) => {
                let (other, in_range) = mode.source(lane, b[lane] as u32, c[lane] as u32);
                (
                    if members >> other & 1 != 0 {
                        a[other] as u32
                    } else {
                        0
                    },
                    in_range,
                )
            }
            Collective::Vote(vote) => (vote.count(members, holding(Type::Pred, 1)), false),
            Collective::MatchAny(ty) => (holding(ty, a[lane]), false),
            Collective::MatchAll(ty) if holding(ty, a[lane]) == members => (members, true),
            Collective::MatchAll(_) => (0, false),
            Collective::Reduce(update, ty) => {
                let total = lanes_of(members)
                    .map(|other| a[other])
                    .reduce(|x, y| update.apply(ty, false, x, y, 0));
                (total.unwrap_or(0) as u32, false)
            }
        }
    }
}
