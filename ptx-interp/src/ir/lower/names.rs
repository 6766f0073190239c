//! What the names inside a function stand for, scope by scope.

use rustc_hash::FxHashMap;

use crate::ir::{Reg, SharedUse};
use crate::types::Class;

/// A register, or the consecutive registers of a vector.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub first: Reg,
    pub count: u32,
}

impl Registers {
    pub fn get(self, index: u32) -> Reg {
        Reg {
            class: self.first.class,
            index: self.first.index + index,
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Reg> {
        (0..self.count).map(move |index| self.get(index))
    }
}

/// A `.param` variable of a call, which is kept in registers.
#[derive(Clone, Copy)]
pub(super) struct CallParam {
    pub words: Registers,
    pub size: u32,
    pub align: u32,
    /// Whether this function receives it.
    pub input: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Binding {
    Registers(Registers),
    CallParam(CallParam),
    KernelParam(u32),
    Local(u32),
    Shared(SharedUse),
}

/// Where a branch goes, before all labels are known.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Op(u32),
    /// A label, as seen from a scope.
    Label(usize, &'a str),
    End,
}

/// `%r<count>`. Its registers are made when they are first named.
#[derive(Clone, Copy)]
struct Family {
    count: u32,
    shape: Shape,
}

/// What a declaration that is kept in registers asks for.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// The class and the length of a vector, or 1.
    Registers(Class, u32),
    CallParam {
        size: u32,
        align: u32,
        input: bool,
    },
}

impl Shape {
    /// Adds its registers to `classes`.
    pub fn allocate(self, classes: &mut Vec<Class>) -> (Registers, Binding) {
        let (class, count) = match self {
            Shape::Registers(class, count) => (class, count),
            Shape::CallParam { size, .. } => (
                if size <= 4 {
                    Class::Narrow
                } else {
                    Class::Wide
                },
                size.div_ceil(8),
            ),
        };
        let words = Registers {
            first: Reg {
                class,
                index: classes.len() as u32,
            },
            count,
        };
        classes.extend(std::iter::repeat_n(class, count as usize));
        match self {
            Shape::Registers(..) => (words, Binding::Registers(words)),
            Shape::CallParam { size, align, input } => (
                words,
                Binding::CallParam(CallParam {
                    words,
                    size,
                    align,
                    input,
                }),
            ),
        }
    }
}

#[derive(Clone, Copy)]
enum Entry {
    One(Binding),
    Family(Family),
}

/// A name, and whether it is the prefix of a family.
type Key<'a> = (&'a str, bool);

struct Declared<'a> {
    key: Key<'a>,
    entry: Entry,
    /// The declaration that this one hides.
    hidden: Option<usize>,
    /// Tells it from one that had the same place in a scope that has closed.
    serial: usize,
}

#[derive(Default)]
pub(super) struct Names<'a> {
    stack: Vec<Declared<'a>>,
    innermost: FxHashMap<Key<'a>, usize>,
    members: FxHashMap<(usize, u32), Binding>,
    serial: usize,
    /// For each scope ever opened: its parent, and the height of `stack` when it opened.
    scopes: Vec<(Option<usize>, usize)>,
    scope: usize,
    labels: FxHashMap<(usize, &'a str), u32>,
    tables: FxHashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Names<'a> {
    pub fn new() -> Self {
        Names {
            scopes: vec![(None, 0)],
            ..Names::default()
        }
    }

    pub fn open(&mut self) {
        self.scopes.push((Some(self.scope), self.stack.len()));
        self.scope = self.scopes.len() - 1;
    }

    pub fn close(&mut self) {
        let (parent, height) = self.scopes[self.scope];
        self.scope = parent.unwrap_or(0);
        for declared in self.stack.drain(height..).rev() {
            match declared.hidden {
                Some(hidden) => self.innermost.insert(declared.key, hidden),
                None => self.innermost.remove(&declared.key),
            };
        }
    }

    fn push(&mut self, key: Key<'a>, entry: Entry) {
        let hidden = self.innermost.insert(key, self.stack.len());
        self.serial += 1;
        self.stack.push(Declared {
            key,
            entry,
            hidden,
            serial: self.serial,
        });
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding) {
        self.push((name, false), Entry::One(binding));
    }

    pub fn bind_family(&mut self, prefix: &'a str, count: u32, shape: Shape) {
        self.push((prefix, true), Entry::Family(Family { count, shape }));
    }

    /// The innermost meaning of `name`. A family's register is added to `classes` on first use.
    pub fn get(&mut self, name: &'a str, classes: &mut Vec<Class>) -> Option<Binding> {
        let mut best = self.innermost.get(&(name, false)).map(|&place| (place, 0));
        let digits = name
            .bytes()
            .rev()
            .take(10)
            .take_while(u8::is_ascii_digit)
            .count();
        for (prefix, number) in (1..=digits).map(|length| name.split_at(name.len() - length)) {
            if let Some(&place) = self.innermost.get(&(prefix, true))
                && let Entry::Family(family) = self.stack[place].entry
                && let Ok(index) = number.parse()
                && index < family.count
                && (number.len() == 1 || !number.starts_with('0'))
            {
                best = best.max(Some((place, index)));
            }
        }
        let (place, index) = best?;
        Some(match self.stack[place].entry {
            Entry::One(binding) => binding,
            Entry::Family(Family { shape, .. }) => {
                let member = self.members.entry((self.stack[place].serial, index));
                *member.or_insert_with(|| shape.allocate(classes).1)
            }
        })
    }

    /// Returns false if this scope has that label already.
    pub fn add_label(&mut self, name: &'a str, pc: u32) -> bool {
        self.labels.insert((self.scope, name), pc).is_none()
    }

    pub fn target(&self, name: &'a str) -> Target<'a> {
        Target::Label(self.scope, name)
    }

    pub fn label(&self, scope: usize, name: &'a str) -> Option<u32> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].0)
            .find_map(|scope| self.labels.get(&(scope, name)).copied())
    }

    pub fn add_table(&mut self, name: &'a str, labels: Vec<&'a str>) {
        self.tables.insert(name, labels);
    }

    pub fn table(&self, name: &str) -> Option<Vec<Target<'a>>> {
        Some(
            self.tables
                .get(name)?
                .iter()
                .map(|label| self.target(label))
                .collect(),
        )
    }
}
