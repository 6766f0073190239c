//! The process's devices, which open on first use, and the images that each gets.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{Accelerator, Error, Image, Result, lock};
use crate::device::platform;

struct Devices {
    count: Option<u32>,
    open: BTreeMap<u32, Arc<Accelerator>>,
    images: Vec<Image>,
}

static DEVICES: Mutex<Devices> = Mutex::new(Devices {
    count: None,
    open: BTreeMap::new(),
    images: vec![],
});

impl Devices {
    fn count(&mut self) -> Result<u32> {
        let count = self.count.map_or_else(|| platform()?.count(), Ok);
        Ok(*self.count.insert(count.map_err(Error::NoPlatform)?))
    }
}

/// How many accelerators there are.
pub fn device_count() -> Result<u32> {
    lock(&DEVICES).count()
}

pub(super) fn is_any_open() -> bool {
    !lock(&DEVICES).open.is_empty()
}

/// Opens an accelerator, unless it is open.
pub fn accelerator(number: u32) -> Result<Arc<Accelerator>> {
    let mut devices = lock(&DEVICES);
    if let Some(open) = devices.open.get(&number) {
        return Ok(open.clone());
    }
    if number >= devices.count()? {
        return Err(Error::NoDevice(number.into()));
    }
    let accelerator = Arc::new(Accelerator::new(number, platform()?.open(number)?));
    accelerator.device.bind_thread()?;
    devices
        .images
        .iter()
        .try_for_each(|image| accelerator.load(image))?;
    devices.open.insert(number, accelerator.clone());
    Ok(accelerator)
}

/// Waits for every open accelerator, frees what it holds and closes it.
pub fn close_all() -> Result<()> {
    let mut devices = lock(&DEVICES);
    while let Some((_, accelerator)) = devices.open.pop_first() {
        accelerator.empty()?;
        devices
            .images
            .iter()
            .try_for_each(|image| accelerator.unload(image))?;
    }
    Ok(())
}

/// Adds device code, as an executable or shared object is loaded.
pub fn register(image: Image) -> Result<()> {
    let mut devices = lock(&DEVICES);
    devices
        .open
        .values()
        .try_for_each(|open| open.load(&image))?;
    devices.images.push(image);
    Ok(())
}

/// Removes device code, once the work in flight has finished.
pub fn unregister(key: u64) -> Result<()> {
    let mut devices = lock(&DEVICES);
    let gone: Vec<_> = devices
        .images
        .extract_if(.., |image| image.key == key)
        .collect();
    gone.iter().try_for_each(|image| {
        devices
            .open
            .values()
            .try_for_each(|open| open.unload(image))
    })
}
