//! A linked program, whose functions are made ready to run as they are needed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashSet;

use super::bind::Code;
use super::interface::{Site, SourceLocation};
use crate::error::Error;
use crate::ir::{self, Kind, Param, Shared, SharedUse};
use crate::link::{FunctionId, Linked, Placed, Symbol, Variable, undefined};

/// An entry point of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its function.
    pub id: FunctionId,
    /// Its name in the PTX.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Param>,
    /// The size of all its parameters together.
    pub param_bytes: usize,
    /// The static shared memory that it can reach. Dynamic shared memory starts here.
    pub shared_bytes: u32,
    /// The most threads that a block may have, from `.maxntid`.
    pub max_threads: Option<u32>,
    /// The size that a block must have, from `.reqntid`.
    pub required_threads: Option<[u32; 3]>,
}

/// Where one kernel keeps its shared variables.
#[derive(Default)]
pub(super) struct SharedLayout {
    /// In the order of the variables.
    offsets: Vec<(Shared, u64)>,
    pub bytes: u32,
}

impl SharedLayout {
    pub fn offset(&self, variable: Shared) -> u64 {
        match self
            .offsets
            .binary_search_by_key(&variable, |&(variable, _)| variable)
        {
            Ok(found) => self.offsets[found].1,
            Err(_) => self.bytes.into(),
        }
    }
}

#[derive(Default)]
struct Lazy {
    code: OnceLock<Result<Box<Code>, Box<Error>>>,
    shared: OnceLock<SharedLayout>,
}

/// Linked modules whose variables have addresses.
pub struct Program {
    /// Tells this program from every other, so that a warp's frames are never used with the wrong code.
    pub(super) serial: u64,
    pub(super) placed: Placed,
    functions: Box<[Lazy]>,
    tuned: bool,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Program").field(&self.placed.linked).finish()
    }
}

impl Linked {
    /// Gives each of [`variables`](Linked::variables) its generic address.
    pub fn place(self, addresses: Vec<u64>) -> Program {
        Program::new(Placed::new(self, addresses), true)
    }
}

impl Program {
    fn new(placed: Placed, tuned: bool) -> Program {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let functions = placed
            .linked
            .function_ids()
            .map(|_| Lazy::default())
            .collect();
        Program {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            placed,
            functions,
            tuned,
        }
    }

    /// The same program, run as it is written and with no vector instructions. Only its speed differs.
    pub fn portable(self) -> Program {
        Program::new(self.placed, false)
    }

    /// Every `.global` and `.const` variable.
    pub fn variables(&self) -> &[Variable] {
        self.placed.linked.variables()
    }

    /// The generic address of a variable.
    pub fn address(&self, variable: usize) -> u64 {
        self.placed.address(variable)
    }

    /// The visible variable of that name, or else the first that a module keeps to itself.
    pub fn find_variable(&self, name: &str) -> Option<usize> {
        self.placed
            .linked
            .candidates(name)
            .find_map(|symbol| match symbol {
                Symbol::Variable(index) => Some(index),
                _ => None,
            })
    }

    /// Writes a variable's initial value into `zeroed`, which has at least the variable's size.
    pub fn initialise(&self, variable: usize, zeroed: &mut [u8]) -> Result<(), Error> {
        self.placed.initialise(variable, zeroed)
    }

    /// The kernel of that name, found like a variable. This parses its body.
    pub fn kernel(&self, name: &str) -> Result<Option<Kernel>, Error> {
        let linked = &self.placed.linked;
        let entry = |symbol| match symbol {
            Symbol::Function(id) => {
                Some((id, linked.function(id).1)).filter(|(_, f)| f.entry && f.body.is_some())
            }
            _ => None,
        };
        let Some((id, header)) = linked.candidates(name).find_map(entry) else {
            return Ok(None);
        };
        let params = self
            .code(id)
            .map_err(Error::clone)?
            .function
            .kernel_params
            .clone();
        Ok(Some(Kernel {
            id,
            name: name.to_owned(),
            param_bytes: params.last().map_or(0, |param| param.offset + param.size),
            params,
            shared_bytes: self.shared_layout(id).bytes,
            max_threads: header
                .max_threads
                .map(|extent| extent.into_iter().fold(1, u32::saturating_mul)),
            required_threads: header.required_threads,
        }))
    }

    /// Parses every function's body now, and returns the first error.
    pub fn check(&self) -> Result<(), Error> {
        let linked = &self.placed.linked;
        let mut defined = linked
            .function_ids()
            .filter(|&id| linked.function(id).1.body.is_some());
        defined.try_for_each(|id| self.code(id).map(drop).map_err(Error::clone))
    }

    /// Where an instruction of this program came from.
    pub fn locate(&self, site: Site) -> SourceLocation {
        let (module, op) = (self.placed.linked.function(site.function).0, self.op(site));
        let (ptx_line, _, ptx_text) = module.source().place(op.at);
        SourceLocation {
            function: self.placed.linked.function_name(site.function).to_owned(),
            ptx_file: module.source().name.clone(),
            ptx_line,
            ptx_text,
            source: op
                .loc
                .and_then(|loc| Some((module.file(loc.file)?.to_owned(), loc.line, loc.column))),
        }
    }

    #[inline]
    pub(super) fn code(&self, id: FunctionId) -> Result<&Code, &Error> {
        let code = self.functions[id.index()].code.get_or_init(|| {
            let (module, header) = self.placed.linked.function(id);
            let missing = || {
                module.source().error(
                    header.name.start,
                    undefined(module.source().word(header.name)),
                )
            };
            let function = ir::lower(
                &self.placed,
                id,
                header.body.ok_or_else(missing)?,
                self.tuned,
            )?;
            Ok(Box::new(Code::new(function, self.tuned)))
        });
        code.as_deref().map_err(|error| &**error)
    }

    fn op(&self, site: Site) -> &ir::Op {
        &self
            .code(site.function)
            .expect("a warp enters only functions that are ready")
            .function
            .ops[site.pc as usize]
    }

    pub(super) fn undefined_at(&self, site: Site, name: &str) -> Error {
        self.placed
            .linked
            .function(site.function)
            .0
            .source()
            .error(self.op(site).at, undefined(name))
    }

    #[inline]
    pub(super) fn shared_layout(&self, kernel: FunctionId) -> &SharedLayout {
        self.functions[kernel.index()].shared.get_or_init(|| {
            let mut uses = self.reachable_shared(kernel);
            uses.sort_by_key(|used| used.variable);
            uses.dedup_by_key(|used| used.variable);
            // Dynamic shared memory sorts last, so that its alignment pads the static size.
            let mut end = 0u64;
            let place = |used: SharedUse| {
                let offset = end.next_multiple_of(used.align.into());
                end = (offset + used.size).min(u32::MAX.into());
                (used.variable, offset)
            };
            SharedLayout {
                offsets: uses.into_iter().map(place).collect(),
                bytes: end as u32,
            }
        })
    }

    /// The shared variables of a kernel and of all that it may call. A function that does not parse has
    /// none, as it never runs.
    fn reachable_shared(&self, kernel: FunctionId) -> Vec<SharedUse> {
        let mut uses = Vec::new();
        let mut seen = FxHashSet::from_iter([kernel]);
        let mut queue = std::collections::VecDeque::from([kernel]);
        while let Some(id) = queue.pop_front() {
            let Ok(code) = self.code(id) else { continue };
            uses.extend(&code.function.shared);
            for op in &code.function.ops {
                match op.kind {
                    Kind::Call(Some(callee)) if seen.insert(callee) => queue.push_back(callee),
                    Kind::Call(None) => return [uses, self.shared_outside_kernels()].concat(),
                    _ => {}
                }
            }
        }
        uses
    }

    /// What an indirect call may reach, found without parsing most functions.
    fn shared_outside_kernels(&self) -> Vec<SharedUse> {
        let linked = &self.placed.linked;
        let mut uses: Vec<_> = linked
            .shared()
            .iter()
            .map(|&item| SharedUse::of_module(linked, item))
            .collect();
        uses.push(SharedUse::dynamic(linked));
        for id in linked.function_ids() {
            let (module, header) = linked.function(id);
            if !header.entry
                && header
                    .body
                    .is_some_and(|body| module.may_declare_shared(body))
                && let Ok(code) = self.code(id)
            {
                uses.extend(&code.function.shared);
            }
        }
        uses
    }
}
