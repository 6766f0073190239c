//! Basic blocks, and where the lanes that part at a branch meet again.
//!
//! They meet at the branch's immediate post-dominator. Paths that end in a trap, an exit or an endless
//! loop would push that point to the end of the function, although lanes that take them are never
//! waited for. So blocks are put in tiers: first those that reach the function's proper end, then
//! those that reach only some lesser end, and so on. An edge from one tier to another is ignored.

use smallvec::SmallVec;

use super::{Kind, Op};

const NONE: usize = usize::MAX;

/// The operations that control may pass to from the one at `pc`.
fn successors(ops: &[Op], pc: usize) -> SmallVec<[u32; 2]> {
    let next = pc as u32 + 1;
    match &ops[pc].kind {
        Kind::Branch { target, .. } if ops[pc].guard.is_some() => [*target, next].into(),
        Kind::Branch { target, .. } => SmallVec::from_slice(&[*target]),
        Kind::Table { targets, .. } => SmallVec::from_slice(targets),
        Kind::Return | Kind::Exit | Kind::Trap => SmallVec::new(),
        _ => SmallVec::from_slice(&[next]),
    }
}

/// The basic block of each operation, numbered in order.
pub(super) fn blocks(ops: &[Op]) -> Vec<u32> {
    let mut starts = vec![0; ops.len() + 1];
    for (pc, op) in ops.iter().enumerate() {
        if matches!(
            op.kind,
            Kind::Branch { .. } | Kind::Table { .. } | Kind::Return | Kind::Exit | Kind::Trap
        ) {
            starts[pc + 1] = 1;
            for target in successors(ops, pc) {
                starts[target as usize] = 1;
            }
        }
    }
    starts.pop();
    starts[0] = 0;
    for pc in 1..starts.len() {
        starts[pc] += starts[pc - 1];
    }
    starts
}

/// Whether lanes at `pc` do nothing more than exit.
fn only_exits(ops: &[Op], mut pc: u32) -> bool {
    const HOPS: usize = 4;
    for _ in 0..HOPS {
        match &ops[pc as usize] {
            // Lanes meet where they would if these instructions were still there.
            Op { folded: 1.., .. } => break,
            Op {
                kind: Kind::Exit, ..
            } => return true,
            Op {
                kind: Kind::Branch { target, .. },
                guard: None,
                ..
            } => pc = *target,
            _ => break,
        }
    }
    false
}

/// How good an end of the function a block is, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Proper,
    Exit,
    MayExit,
    Loop,
    Trap,
}

#[derive(Default)]
struct Block {
    first: u32,
    last: usize,
    successors: SmallVec<[usize; 2]>,
    predecessors: SmallVec<[usize; 2]>,
}

fn graph(ops: &[Op], block_of: &[u32]) -> (Vec<Block>, Vec<(End, usize)>) {
    let mut blocks: Vec<Block> = Vec::new();
    for (pc, &block) in block_of.iter().enumerate() {
        if block as usize == blocks.len() {
            blocks.push(Block {
                first: pc as u32,
                ..Block::default()
            });
        }
        blocks[block as usize].last = pc;
    }
    let mut ends = Vec::new();
    for block in (0..blocks.len()).rev() {
        let last = blocks[block].last;
        let mut exits = matches!(ops[last].kind, Kind::Exit);
        for target in successors(ops, last) {
            if only_exits(ops, target) {
                exits = true;
            } else {
                let target = block_of[target as usize] as usize;
                blocks[block].successors.push(target);
                blocks[target].predecessors.push(block);
            }
        }
        let onward = &blocks[block].successors;
        let end = match (exits, onward.is_empty()) {
            _ if matches!(ops[last].kind, Kind::Return) => End::Proper,
            (true, true) => End::Exit,
            (true, false) => End::MayExit,
            (false, true) => End::Trap,
            _ if onward.iter().any(|&target| target <= block) => End::Loop,
            _ => continue,
        };
        ends.push((end, block));
    }
    ends.sort_by_key(|&(end, _)| end);
    (blocks, ends)
}

/// The blocks in post-order of the reversed graph, with their tiers and which of them are ends.
struct Walk {
    order: Vec<usize>,
    tier: Vec<usize>,
    is_end: Vec<bool>,
}

fn walk_back(blocks: &[Block], ends: &[(End, usize)]) -> Walk {
    let mut walk = Walk {
        order: Vec::new(),
        tier: vec![NONE; blocks.len()],
        is_end: vec![false; blocks.len()],
    };
    let mut stack = Vec::new();
    // Dead ends of one kind share a tier. A way out of a loop is taken as an end only if no other serves.
    let tiers = ends.chunk_by(|a, b| a.0 == b.0 && !matches!(a.0, End::MayExit | End::Loop));
    for (tier, ends) in tiers.enumerate() {
        for &(_, end) in ends {
            if walk.tier[end] != NONE {
                continue;
            }
            (walk.tier[end], walk.is_end[end]) = (tier, true);
            stack.push((end, 0));
            while let Some((block, next)) = stack.pop() {
                let Some(&before) = blocks[block].predecessors.get(next) else {
                    walk.order.push(block);
                    continue;
                };
                stack.push((block, next + 1));
                if walk.tier[before] == NONE {
                    walk.tier[before] = tier;
                    stack.push((before, 0));
                }
            }
        }
    }
    walk
}

/// Fills in the `join` of each branch, by the algorithm of Cooper, Harvey and Kennedy ("A Simple, Fast
/// Dominance Algorithm") on the reversed graph.
pub(super) fn find_joins(ops: &mut [Op], block_of: &[u32]) {
    let (mut blocks, ends) = graph(ops, block_of);
    let Walk {
        order,
        tier,
        is_end,
    } = walk_back(&blocks, &ends);
    // From here on a block is known by its place in `order`, and `root` stands for every end.
    let root = order.len();
    let mut place = vec![NONE; blocks.len()];
    for (index, &block) in order.iter().enumerate() {
        place[block] = index;
        blocks[block]
            .successors
            .retain(|target| tier[*target] == tier[block]);
    }
    let mut dominator = vec![NONE; root];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, &block) in order.iter().enumerate().rev() {
            let known = blocks[block].successors.iter().map(|&target| place[target]);
            let common =
                known
                    .filter(|&target| dominator[target] != NONE)
                    .reduce(|mut a, mut b| {
                        while a != b {
                            (a, b) = if a < b {
                                (dominator[a], b)
                            } else {
                                (a, dominator[b])
                            };
                        }
                        a
                    });
            let common = common.filter(|_| !is_end[block]).unwrap_or(root);
            changed |= std::mem::replace(&mut dominator[index], common) != common;
        }
    }
    for (&block, &dominator) in order.iter().zip(&dominator) {
        let block = &blocks[block];
        if let Kind::Branch { join, .. } | Kind::Table { join, .. } = &mut ops[block.last].kind
            && block.successors.len() > 1
        {
            *join = order.get(dominator).map(|&meeting| blocks[meeting].first);
        }
    }
}
