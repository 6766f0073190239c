//! Yields planted in the program's code, as breakpoints.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use crate::{
    host::{objects, pages},
    journal::Yield,
};

const BREAKPOINT: u8 = 0xcc;
/// How many bytes of code identify a site.
const SIGNATURE: usize = 4;

#[derive(Default)]
pub struct Sites {
    /// Yields whose object is not loaded.
    waiting: Vec<Yield>,
    /// The byte that each breakpoint replaces.
    planted: BTreeMap<usize, u8>,
    /// Whether the code is as the program has it, for now.
    is_lifted: bool,
    /// Yields reached since any thread passed a scheduling point of the program's own.
    pub hits: u32,
    /// The code of the idempotent loops seen so far.
    pub loops: BTreeSet<usize>,
}

fn signature(address: usize) -> String {
    // SAFETY: the callers know that there is code here.
    let bytes = unsafe { *(address as *const [u8; SIGNATURE]) };
    format!("{:08x}", u32::from_be_bytes(bytes))
}

impl Sites {
    pub fn new(waiting: Vec<Yield>) -> Self {
        Self {
            waiting,
            ..Self::default()
        }
    }

    /// Names the instruction at `address` for a later run, unless it was generated at run time.
    pub fn describe(&mut self, address: usize) -> Option<Yield> {
        let frame = objects::locate(&objects::loaded(), address)?;
        self.lift();
        Some(Yield {
            object: Path::new(&frame.object).file_name()?.to_str()?.into(),
            address: frame.address,
            code: signature(address),
        })
    }

    /// Plants the yields whose objects are now loaded. One whose code differs was made for another
    /// build, and is left out.
    pub fn plant_loaded(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let objects = objects::loaded();
        self.lift();
        for site in std::mem::take(&mut self.waiting) {
            let named = objects
                .iter()
                .filter(|o| Path::new(&o.path).ends_with(&site.object));
            let mut addresses = named.filter_map(|object| {
                let address = object.bias.checked_add(site.address as usize)?;
                let is_code = object.holds(address) && object.holds(address + SIGNATURE - 1);
                (is_code && signature(address) == site.code).then_some(address)
            });
            match addresses.next() {
                Some(address) => self.add(address),
                None => self.waiting.push(site),
            }
        }
        self.replant();
    }

    /// Adds a site at the start of an instruction. It is planted with the others.
    pub fn add(&mut self, address: usize) {
        self.lift();
        let everything = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: this takes no access away, and there is code at the address.
        unsafe {
            if pages::protect(address..address + 1, everything) {
                self.planted.insert(address, *(address as *const u8));
            }
        }
    }

    pub fn unmapped(&mut self, range: Range<usize>) {
        self.planted.retain(|address, _| !range.contains(address));
    }

    pub fn contains(&self, address: usize) -> bool {
        self.planted.contains_key(&address)
    }

    pub fn is_planted(&self, address: usize) -> bool {
        !self.is_lifted && self.contains(address)
    }

    pub fn lift(&mut self) {
        self.set_lifted(true);
    }

    pub fn replant(&mut self) {
        self.set_lifted(false);
    }

    /// Called at each of the program's own scheduling points.
    #[inline]
    pub fn refresh(&mut self) {
        self.hits = 0;
        self.replant();
    }

    #[inline]
    fn set_lifted(&mut self, lifted: bool) {
        if std::mem::replace(&mut self.is_lifted, lifted) != lifted {
            for (&address, &byte) in &self.planted {
                // SAFETY: `add` made it writable, and no other thread of the program is running.
                unsafe { *(address as *mut u8) = if lifted { byte } else { BREAKPOINT } };
            }
        }
    }
}
