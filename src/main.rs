//! The `dejawarp` command.
//!
//! Its modules belong to the executable alone, so none of them is linked into the shared object
//! that every program loads.

mod cli;
mod report;
mod search;

fn main() {
    std::process::exit(cli::main())
}
