//! Defects of the program, as data. Rendering them is the command's job.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A defect seen during a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of defect it is.
    pub kind: FindingKind,
    /// What happened, in one sentence that stands alone.
    pub message: String,
    /// The places involved, the guilty one first.
    pub locations: Vec<Location>,
}

/// The sorts of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    /// An access outside every allocation, or a write to constant memory.
    OutOfBounds,
    /// An access to memory that has been freed.
    UseAfterFree,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// A barrier or warp collective used against the rules of PTX.
    Barrier,
    /// Actors that wait for each other for ever.
    Deadlock,
    /// A run that goes on for ever, or past the step limit.
    Hang,
    /// Events that reach a tool against the rules of its interface.
    ToolProtocol,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A place in the program, and who was there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    /// Who did what here, such as `thread 1 waits for a mutex that main thread holds`.
    pub label: String,
    /// The source file, or the PTX module where there is no line information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in `file`, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The column in that line, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The text of the line, when `file` is a PTX module, which may exist only in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The function around the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The kernel, for a place on the GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// The block's index in the grid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<[u32; 3]>,
    /// The thread's index in the block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<[u32; 3]>,
    /// A host stack, innermost first. The command turns it into `file`, `line` and `function`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
}

/// A place in host code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The path of the executable or shared object.
    pub object: String,
    /// An address inside the instruction, as the object's own symbols and line tables count.
    pub address: u64,
}
