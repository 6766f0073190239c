//! Allocation, and questions about pointers.

use std::ffi::{c_uint, c_void};

use sim_device::{
    Allocation, ContextId, GpuError, MemoryKind,
    driver::{Driver, call},
};

use super::{
    types::{Handle, Out, check_flags},
    unsupported,
};

const HOST_ALLOC_FLAGS: u32 = 0x7;
const HOST_REGISTER_FLAGS: u32 = 0xf;

fn allocate(address: Out<u64>, kind: MemoryKind, len: u64) -> Result<(), GpuError> {
    call(|d| {
        let context = d.current()?;
        address.fill(|| match (kind, len) {
            (MemoryKind::Pinned, 0) => Ok(0),
            (kind, _) => d.allocate(context, kind, len),
        })
    })
}

fn free(address: u64, kinds: &[MemoryKind]) -> Result<(), GpuError> {
    call(|d| match (address, d.current()) {
        (0, Ok(_) | Err(GpuError::InvalidContext)) => Ok(()),
        (0, Err(fault)) => Err(fault),
        _ => d.free(address, kinds),
    })
}

fn allocation(driver: &mut Driver, address: u64) -> Result<Allocation, GpuError> {
    driver
        .allocation(address)
        .cloned()
        .ok_or(GpuError::InvalidValue)
}

entry_points! {
    fn cuMemGetInfo_v2(available: Out<u64>, total: Out<u64>) {
        call(|d| {
            let context = d.current()?;
            total.offer(d.config().gpu.memory);
            d.available(context).map(|bytes| available.offer(bytes))
        })
    }

    fn cuMemAlloc_v2(address: Out<u64>, len: u64) {
        allocate(address, MemoryKind::Device, len)
    }

    fn cuMemAllocManaged(address: Out<u64>, len: u64, attach: c_uint) {
        match attach {
            1 | 2 => allocate(address, MemoryKind::Managed, len),
            _ => Err(GpuError::InvalidValue),
        }
    }

    fn cuMemAllocHost_v2(address: Out<u64>, len: u64) {
        allocate(address, MemoryKind::Pinned, len)
    }

    fn cuMemHostAlloc(address: Out<u64>, len: u64, flags: c_uint) {
        check_flags(flags, HOST_ALLOC_FLAGS)?;
        allocate(address, MemoryKind::Pinned, len)
    }

    fn cuMemHostRegister_v2(address: u64, len: u64, flags: c_uint) {
        check_flags(flags, HOST_REGISTER_FLAGS)?;
        call(|d| d.current().and_then(|context| d.register(context, address, len)))
    }

    fn cuMemFree_v2(address: u64) {
        free(address, &[MemoryKind::Device, MemoryKind::Managed])
    }

    fn cuMemFreeHost(address: u64) {
        free(address, &[MemoryKind::Pinned])
    }

    fn cuMemHostUnregister(address: u64) {
        call(|d| match d.allocation(address) {
            Some(_) => d.free(address, &[MemoryKind::Registered]),
            None => Err(GpuError::NotRegistered),
        })
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, len: Out<u64>, address: u64) {
        let found = call(|d| {
            d.current()?;
            allocation(d, address).or(Err(GpuError::NotFound))
        })?;
        start.offer(found.start);
        len.offer(found.len);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(alias: Out<u64>, address: u64, flags: c_uint) {
        check_flags(flags, 0)?;
        let found = call(|d| d.current().and_then(|_| allocation(d, address)))?;
        alias.fill(|| found.kind.on_host().then_some(address).ok_or(GpuError::InvalidValue))
    }

    fn cuPointerGetAttribute(value: Out<c_void>, which: c_uint, address: u64) {
        let Allocation { start, len, kind, owner, .. } = call(|d| allocation(d, address))?;
        let word = |word: u32| value.cast().fill(|| Ok(word));
        let wide = |wide: u64| value.cast().fill(|| Ok(wide));
        let managed = kind == MemoryKind::Managed;
        match which {
            1 => value.cast().fill(|| Ok(Handle::<ContextId>::from(owner.context))),
            2 => word(if kind.on_host() && !managed { 1 } else { 2 }),
            3 => wide(address),
            4 if kind.on_host() => wide(address),
            8 => word(managed.into()),
            9 => word(owner.gpu),
            11 => wide(start),
            12 => wide(len),
            5..=20 => unsupported(&format!("pointer attribute {which}")),
            _ => Err(GpuError::InvalidValue),
        }
    }
}
