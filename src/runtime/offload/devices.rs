//! The process's devices, which open on first use, and the images that each gets.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{Accelerator, Error, Image, Result, locked};
use crate::{
    device::platform,
    runtime::event::{Event, instant, span, unwatched},
};

struct Devices {
    count: Option<u32>,
    open: BTreeMap<u32, Arc<Accelerator>>,
    /// The device that tools are being told of. Other threads wait for that to end.
    announced: Option<u32>,
    images: Vec<Arc<Image>>,
}

static DEVICES: Mutex<Devices> = Mutex::new(Devices {
    count: None,
    open: BTreeMap::new(),
    announced: None,
    images: vec![],
});
/// Held while a device is opened. Tools run under it, which they may not under `DEVICES`.
static OPENER: Mutex<()> = Mutex::new(());

thread_local! {
    static OPENING: Cell<bool> = const { Cell::new(false) };
}

impl Devices {
    fn count(&mut self) -> Result<u32> {
        let count = self.count.map_or_else(|| platform()?.count(), Ok);
        match count {
            // A program with no device code loses nothing by the lack of a driver.
            Err(_) if self.images.is_empty() => Ok(0),
            count => Ok(*self.count.insert(count.map_err(Error::NoPlatform)?)),
        }
    }
}

/// How many accelerators there are.
pub fn device_count() -> Result<u32> {
    locked(&DEVICES).count()
}

pub(super) fn is_any_open() -> bool {
    !locked(&DEVICES).open.is_empty()
}

/// Whether the calling thread is in the middle of opening a device.
pub fn is_opening() -> bool {
    OPENING.get()
}

pub(super) fn opening<R>(body: impl FnOnce() -> R) -> R {
    let outer = OPENING.replace(true);
    let result = body();
    OPENING.set(outer);
    result
}

/// Opens an accelerator, unless it is open.
pub fn accelerator(number: u32) -> Result<Arc<Accelerator>> {
    let mut devices = locked(&DEVICES);
    match devices.open.get(&number) {
        Some(open) if devices.announced != Some(number) || is_opening() => return Ok(open.clone()),
        _ => {}
    }
    if number >= devices.count()? {
        return Err(Error::NoDevice(number.into()));
    }
    let outer = devices.announced.filter(|_| is_opening());
    drop(devices);
    if outer == Some(number) {
        // A tool has asked about the device that it is being told of.
        return open(number);
    }
    let _opener = outer.is_none().then(|| locked(&OPENER));
    let mut devices = locked(&DEVICES);
    if let Some(open) = devices.open.get(&number) {
        return Ok(open.clone());
    }
    devices.announced = Some(number);
    drop(devices);
    let opened = opening(|| {
        let device = Some(number);
        let accelerator = span(Event::DeviceOpen { device }, || open(number))?;
        let images = locked(&DEVICES).images.clone();
        images.iter().for_each(|image| loaded(number, image));
        Ok(accelerator)
    });
    locked(&DEVICES).announced = outer;
    opened
}

fn open(number: u32) -> Result<Arc<Accelerator>> {
    let mut devices = locked(&DEVICES);
    if let Some(open) = devices.open.get(&number) {
        return Ok(open.clone());
    }
    let accelerator = Arc::new(Accelerator::new(number, platform()?.open(number)?));
    accelerator.device.bind_thread()?;
    let mut images = devices.images.iter();
    unwatched(|| images.try_for_each(|image| accelerator.load(image)))?;
    devices.open.insert(number, accelerator.clone());
    Ok(accelerator)
}

fn loaded(device: u32, image: &Image) {
    instant(Event::Load { device, image });
}

fn all_open() -> Vec<Arc<Accelerator>> {
    locked(&DEVICES).open.values().cloned().collect()
}

/// Waits for the async work of every open accelerator.
pub fn drain_all() -> Result<()> {
    all_open().iter().try_for_each(|open| open.drain())
}

/// Waits for every open accelerator, frees what it holds and closes it.
pub fn close_all() -> Result<()> {
    all_open().into_iter().try_for_each(|accelerator| {
        let device = Some(accelerator.number);
        span(Event::DeviceClose { device }, move || {
            accelerator.empty()?;
            let mut devices = locked(&DEVICES);
            devices.open.remove(&accelerator.number);
            let mut images = devices.images.iter();
            unwatched(|| images.try_for_each(|image| accelerator.unload(image)))
        })
    })
}

/// Adds device code, as an executable or shared object is loaded.
pub fn register(image: Image) -> Result<()> {
    let (image, mut devices) = (Arc::new(image), locked(&DEVICES));
    unwatched(|| devices.open.values().try_for_each(|open| open.load(&image)))?;
    devices.images.push(image.clone());
    let numbers: Vec<_> = devices.open.keys().copied().collect();
    drop(devices);
    numbers.iter().for_each(|&number| loaded(number, &image));
    Ok(())
}

/// Removes device code, once the work in flight has finished.
pub fn unregister(key: u64) -> Result<()> {
    // A tool's queued callback may need the lock below.
    let drained = drain_all();
    let mut devices = locked(&DEVICES);
    let gone: Vec<_> = devices
        .images
        .extract_if(.., |image| image.key == key)
        .collect();
    drained?;
    gone.iter().try_for_each(|image| {
        unwatched(|| {
            devices
                .open
                .values()
                .try_for_each(|open| open.unload(image))
        })
    })
}
