//! Modules to one program: which definition each name stands for.

mod placed;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::syntax::{Declaration, Function, Linkage, Module, Span};
use crate::types::Space;
pub(crate) use placed::Placed;

/// A function of a linked program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub(crate) u32);

impl FunctionId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A `.global` or `.const` variable, which the device must find room for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// The alignment that it needs.
    pub align: u64,
    /// Whether kernels may only read it.
    pub constant: bool,
    /// Whether the host may use its address too.
    pub managed: bool,
}

/// A function or a variable: the module, and the index among that module's items of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Item {
    pub module: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Symbol {
    /// A function, which may lack a body.
    Function(FunctionId),
    /// An index into the variables.
    Variable(usize),
    Shared(Item),
    /// An `.extern .shared` array with no size.
    DynamicShared,
    /// A variable that no module defines.
    Undefined(Space),
}

type Scope = FxHashMap<Box<str>, Symbol>;

/// Modules whose names are resolved, and whose variables have no addresses yet.
#[derive(Default)]
pub struct Linked {
    modules: Vec<Module>,
    functions: Vec<Item>,
    variables: Vec<Variable>,
    variable_items: Vec<Item>,
    shared: Vec<Item>,
    dynamic_align: u32,
    visible: Scope,
    internal: Vec<Scope>,
}

impl std::fmt::Debug for Linked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Linked").field(&self.modules).finish()
    }
}

#[derive(Clone, Copy)]
struct Definition {
    item: Item,
    name: Span,
    linkage: Linkage,
    /// `None` for a function.
    size: Option<u64>,
}

/// The definitions of all modules, or else what they only declare.
fn definitions(modules: &[Module], defined: bool) -> impl Iterator<Item = Definition> {
    modules.iter().zip(0..).flat_map(move |(text, module)| {
        let functions = (text.items().functions.iter().zip(0..))
            .filter(move |(function, _)| function.body.is_some() == defined)
            .map(|(function, index)| (index, function.name, function.linkage, None));
        let variables = (text.items().variables.iter().zip(0..))
            .filter(move |((linkage, _), _)| (*linkage != Linkage::Extern) == defined)
            .map(|((linkage, declared), index)| {
                (index, declared.name, *linkage, Some(declared.size()))
            });
        functions
            .chain(variables)
            .map(move |(index, name, linkage, size)| Definition {
                item: Item { module, index },
                name,
                linkage,
                size,
            })
    })
}

impl Linked {
    /// Resolves the modules' names. A name that nothing defines is an error only once code reaches it.
    pub fn link(modules: Vec<Module>) -> std::result::Result<Linked, Error> {
        let internal = vec![Scope::default(); modules.len()];
        let mut linked = Linked {
            modules: modules.clone(),
            internal,
            dynamic_align: 1,
            ..Linked::default()
        };
        let name_of = |found: &Definition| {
            modules[found.item.module as usize]
                .source()
                .word(found.name)
        };

        let mut winners = FxHashMap::<&str, Definition>::default();
        for found in definitions(&modules, true).filter(|found| found.linkage != Linkage::Internal)
        {
            let best = winners.entry(name_of(&found)).or_insert(found);
            let rank = |it: &Definition| match it.linkage {
                Linkage::Weak => (0, None),
                Linkage::Common => (1, it.size),
                _ => (2, None),
            };
            if rank(&found) > rank(best) {
                *best = found;
            } else if rank(&found).0 == 2 && !found.is(best) {
                return Err(linked.duplicate(&found, best.item.module));
            }
        }
        for found in definitions(&modules, true) {
            if found.linkage == Linkage::Internal || winners[name_of(&found)].is(&found) {
                let symbol = linked.add(&found, name_of(&found));
                if linked
                    .scope(found.item.module, found.linkage)
                    .insert(name_of(&found).into(), symbol)
                    .is_some()
                {
                    return Err(linked.duplicate(&found, found.item.module));
                }
            }
        }
        for (text, module) in modules.iter().zip(0..) {
            linked.add_aliases(text, module)?;
        }
        for found in definitions(&modules, false) {
            linked.declare(&found, name_of(&found));
        }
        Ok(linked)
    }

    /// Every `.global` and `.const` variable.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn duplicate(&self, found: &Definition, other: u32) -> Error {
        let source = self.module(found.item).source();
        let other = &self.modules[other as usize].source().name;
        source.error(
            found.name.start,
            format!(
                "`{}` is already defined in {other}",
                source.word(found.name)
            ),
        )
    }

    fn scope(&mut self, module: u32, linkage: Linkage) -> &mut Scope {
        if linkage == Linkage::Internal {
            &mut self.internal[module as usize]
        } else {
            &mut self.visible
        }
    }

    fn add(&mut self, found: &Definition, name: &str) -> Symbol {
        let Some(size) = found.size else {
            self.functions.push(found.item);
            return Symbol::Function(FunctionId(self.functions.len() as u32 - 1));
        };
        let &Declaration {
            space,
            align,
            managed,
            ..
        } = self.declaration(found.item);
        if space == Some(Space::Shared) {
            self.shared.push(found.item);
            return Symbol::Shared(found.item);
        }
        let constant = space == Some(Space::Const);
        self.variables.push(Variable {
            name: name.to_owned(),
            size,
            align: align.into(),
            constant,
            managed,
        });
        self.variable_items.push(found.item);
        Symbol::Variable(self.variables.len() - 1)
    }

    fn add_aliases(&mut self, text: &Module, module: u32) -> Result<()> {
        let (source, items) = (text.source(), text.items());
        if items.aliases.is_empty() {
            return Ok(());
        }
        let linkages: FxHashMap<_, _> = items
            .functions
            .iter()
            .map(|f| (source.word(f.name), f.linkage))
            .collect();
        for &(alias, target) in &items.aliases {
            let Some(symbol @ Symbol::Function(_)) = self.symbol(module, source.word(target))
            else {
                let message = format!(
                    "`{}` is not a function that is defined",
                    source.word(target)
                );
                return Err(source.error(target.start, message));
            };
            let linkage = linkages
                .get(source.word(alias))
                .copied()
                .unwrap_or(Linkage::Internal);
            self.scope(module, linkage)
                .entry(source.word(alias).into())
                .or_insert(symbol);
        }
        Ok(())
    }

    /// Gives a name that is declared a meaning, if no definition has.
    fn declare(&mut self, found: &Definition, name: &str) {
        let dynamic =
            found.size == Some(0) && self.declaration(found.item).space == Some(Space::Shared);
        if dynamic {
            self.dynamic_align = self.dynamic_align.max(self.declaration(found.item).align);
        }
        if self.symbol(found.item.module, name).is_none() {
            let symbol = match found.size {
                None => self.add(found, name),
                Some(_) if dynamic => Symbol::DynamicShared,
                Some(_) => {
                    Symbol::Undefined(self.declaration(found.item).space.unwrap_or(Space::Global))
                }
            };
            self.visible.insert(name.into(), symbol);
        }
    }

    /// What `name` means inside a module.
    pub(crate) fn symbol(&self, module: u32, name: &str) -> Option<Symbol> {
        self.internal[module as usize]
            .get(name)
            .or_else(|| self.visible.get(name))
            .copied()
    }

    /// What `name` may mean to the host: the visible symbol, then each module's own.
    pub(crate) fn candidates(&self, name: &str) -> impl Iterator<Item = Symbol> {
        [&self.visible]
            .into_iter()
            .chain(&self.internal)
            .filter_map(move |scope| scope.get(name).copied())
    }

    pub(crate) fn module(&self, item: Item) -> &Module {
        &self.modules[item.module as usize]
    }

    pub(crate) fn declaration(&self, item: Item) -> &Declaration {
        &self.module(item).items().variables[item.index as usize].1
    }

    pub(crate) fn function_ids(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub(crate) fn function_item(&self, id: FunctionId) -> Item {
        self.functions[id.index()]
    }

    pub(crate) fn function(&self, id: FunctionId) -> (&Module, &Function) {
        let item = self.function_item(id);
        let module = self.module(item);
        (module, &module.items().functions[item.index as usize])
    }

    pub(crate) fn function_name(&self, id: FunctionId) -> &str {
        let (module, function) = self.function(id);
        module.source().word(function.name)
    }

    /// The shared variables that are declared outside functions.
    pub(crate) fn shared(&self) -> &[Item] {
        &self.shared
    }

    /// The alignment that dynamic shared memory needs.
    pub(crate) fn dynamic_align(&self) -> u32 {
        self.dynamic_align
    }
}

impl Definition {
    fn is(&self, other: &Definition) -> bool {
        self.item.module == other.item.module && self.name.start == other.name.start
    }
}

/// The complaint about a name that nothing defines.
pub(crate) fn undefined(name: &str) -> String {
    format!("`{name}` is not defined in any module; link the library that has it")
}
