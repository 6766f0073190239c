//! PTX in, warp steps out.
