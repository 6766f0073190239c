//! An open device, with the program's code loaded on it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock, RwLock},
};

use super::{
    Error, Image, KernelEntry, LoadedKernel, Result, When, locked,
    queues::Queues,
    table::{Index, Piece, Storage, Table},
};
use crate::{
    device::{Device, Extent, Kernel, Module, Properties},
    runtime::event::{Event, in_tool, instant},
};

/// An open device and all that the runtime keeps for it.
pub struct Accelerator {
    pub number: u32,
    pub(super) device: Box<dyn Device>,
    pub(super) table: Mutex<Table>,
    /// A copy of the table's ranges for tools, whose callbacks run while the table is held.
    pub(super) mirror: OnceLock<Arc<Mutex<Index>>>,
    pub(super) queues: Mutex<Queues>,
    /// The allocation just before the address that data of no size has.
    pub(super) nowhere: Mutex<Option<u64>>,
    /// Shared by synchronous compute constructs, and held alone while an async one is queued.
    pub(super) computing: RwLock<()>,
    code: Mutex<Code>,
}

#[derive(Default)]
struct Code {
    /// By image.
    modules: BTreeMap<u64, Module>,
    /// By host address. A kernel is looked up on the device when it is first launched.
    kernels: BTreeMap<u64, (KernelEntry, Module, Option<Kernel>)>,
    /// How many blocks fit the device, by kernel and block size.
    capacities: BTreeMap<(u64, u32), u32>,
}

impl Accelerator {
    pub(super) fn new(number: u32, device: Box<dyn Device>) -> Self {
        Self {
            number,
            device,
            table: Mutex::default(),
            mirror: OnceLock::new(),
            queues: Mutex::default(),
            nowhere: Mutex::default(),
            computing: RwLock::default(),
            code: Mutex::default(),
        }
    }

    pub fn properties(&self) -> &Properties {
        self.device.properties()
    }

    pub fn free_memory(&self) -> Result<u64> {
        Ok(self.device.free_memory()?)
    }

    /// Answers a question about the mapped ranges.
    pub(super) fn look_up<R>(&self, question: impl FnOnce(&Index) -> R) -> R {
        match self.mirror.get().filter(|_| in_tool()) {
            Some(mirror) => question(&locked(mirror)),
            None => question(&locked(&self.table)),
        }
    }

    pub(super) fn mapped(&self, piece: Piece) {
        instant(Event::Map {
            bytes: piece.host.len,
            device: self.number,
            host: piece.host.start,
            address: piece.device(piece.host.start),
        });
    }

    pub(super) fn unmapped(&self, piece: Piece) {
        instant(Event::Unmap {
            bytes: piece.host.len,
            device: self.number,
            host: piece.host.start,
            address: piece.device(piece.host.start),
        });
    }

    /// Frees a block that no queued work uses. `implicit` is as it was for the allocation.
    pub(super) fn release(&self, block: Extent, implicit: bool) -> Result<()> {
        self.device.free(block.start)?;
        let device = self.number;
        instant(Event::Free {
            device,
            block,
            implicit,
        });
        Ok(())
    }

    pub(super) fn load(&self, image: &Image) -> Result<()> {
        let module = self.device.load(&image.texts).map_err(Error::Load)?;
        let mut code = locked(&self.code);
        code.modules.insert(image.key, module);
        code.kernels.extend(
            image
                .kernels
                .iter()
                .map(|&entry| (entry.host, (entry, module, None))),
        );
        drop(code);
        for entry in &image.variables {
            let found = self.device.variable(module, entry.name)?;
            let found = found.filter(|device| entry.link || device.len >= entry.host.len);
            let device = found
                .ok_or_else(|| Error::Variable(entry.name.into()))?
                .start;
            let mut table = locked(&self.table);
            if entry.link {
                table
                    .links
                    .insert(entry.host.start, (entry.host.len, device));
            } else if entry.host.len > 0 && table.find(entry.host).is_none() {
                table.add_fixed(Storage::Declared, entry.host, device);
            }
        }
        self.session("load", When::Now, |session| {
            for (name, bytes) in (image.settings)(self.properties(), self.number) {
                if let Some(variable) = self.device.variable(module, name)? {
                    session.upload_bytes(variable.start, bytes)?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn unload(&self, image: &Image) -> Result<()> {
        let mut code = locked(&self.code);
        let Some(module) = code.modules.remove(&image.key) else {
            return Ok(());
        };
        code.capacities.clear();
        image
            .kernels
            .iter()
            .for_each(|entry| _ = code.kernels.remove(&entry.host));
        drop(code);
        self.drain()?;
        let mut table = locked(&self.table);
        for entry in &image.variables {
            table.links.remove(&entry.host.start);
            let mapping = table.find(entry.host).filter(|_| entry.host.len > 0);
            if let Some(block) = mapping.and_then(|piece| table.remove(piece.mapping)) {
                self.device.free(block.0.start)?;
            }
        }
        Ok(self.device.unload(module)?)
    }

    /// Frees all that the runtime has on the device but the code.
    pub(super) fn empty(&self) -> Result<()> {
        self.close_queues()?;
        let (pieces, blocks) = locked(&self.table).clear();
        pieces.into_iter().for_each(|piece| self.unmapped(piece));
        for block in blocks {
            self.release(block.0, false)?;
        }
        let nowhere = locked(&self.nowhere).take();
        nowhere.map_or(Ok(()), |start| self.release(Extent::new(start, 1), true))
    }

    /// The kernel that the program names by `host`, if some image has one.
    pub fn kernel(&self, host: u64) -> Result<Option<LoadedKernel>> {
        let mut code = locked(&self.code);
        let Some((entry, module, known)) = code.kernels.get_mut(&host) else {
            return Ok(None);
        };
        let kernel = known.map_or_else(|| self.device.kernel(*module, entry.name), Ok);
        let kernel = *known.insert(kernel.map_err(Error::Load)?);
        Ok(Some(LoadedKernel {
            entry: *entry,
            kernel,
        }))
    }

    /// How many of a kernel's blocks of this size the device runs at once. At least one.
    pub fn capacity(&self, kernel: Kernel, threads: u32) -> Result<u32> {
        let capacities = &mut locked(&self.code).capacities;
        if let Some(&known) = capacities.get(&(kernel.handle, threads)) {
            return Ok(known);
        }
        let capacity = self.device.resident_blocks(kernel, threads)?.max(1);
        capacities.insert((kernel.handle, threads), capacity);
        Ok(capacity)
    }
}
