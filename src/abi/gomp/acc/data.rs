//! The data routines, in C and in their three Fortran forms.

use std::ffi::c_int;

use super::{ASYNC_SYNC, current, fortran::Descriptor, meet, on_host, when};
use crate::{
    abi::gomp::outcome::sure,
    device::Extent,
    runtime::{
        fatal,
        offload::{
            self, Clause, Construct, Copy, Data, Error, Missing, Model, Place, Pointer, Presence,
            Release, Result, Session, Update,
        },
        warn,
    },
};

fn routine<R>(kind: &str, queue: c_int, body: impl FnOnce(&mut Session) -> Result<R>) -> Option<R> {
    meet(Construct::Routine, || {
        let Some(on) = current() else {
            on_host(kind, when(queue), || ());
            return None;
        };
        Some(sure(on.session(kind, when(queue), body)))
    })
}

fn enter(host: Extent, queue: c_int, to: Copy) -> u64 {
    if host.start == 0 || host.len == 0 {
        fatal(format_args!("{host} is a bad range"));
    }
    let data = Data {
        host,
        align: 1,
        to,
        from: Copy::Never,
        presence: Presence::Create,
        bytes: None,
    };
    let words = routine("enter data", queue, |s| {
        s.acquire(Model::OpenAcc, &[Clause::Data(data)])
    });
    words.map_or(host.start, |words| words[0])
}

fn exit(host: Extent, queue: c_int, from: Copy, finalise: bool) {
    if host.len > 0 {
        routine("exit data", queue, |s| {
            s.release(
                Model::OpenAcc,
                &[Release::Data {
                    host,
                    from,
                    finalise,
                }],
            )
        });
    }
}

fn update(host: Extent, queue: c_int, to_device: bool) {
    if host.start != 0 {
        routine("update", queue, |session| match host.len {
            0 => Err(Error::NotMapped(host)),
            _ => session.update(
                Model::OpenAcc,
                &[Update {
                    host,
                    to_device,
                    required: true,
                }],
            ),
        });
    }
}

fn is_present(host: Extent) -> c_int {
    let named = host.start != 0 && host.len > 0;
    (named && current().is_none_or(|on| on.device_address(host).is_some())).into()
}

/// # Safety
///
/// `at` must hold a pointer.
unsafe fn attach(at: *const u64, queue: c_int) {
    // SAFETY: our caller's promise.
    let value = unsafe { *at };
    let pointer = Pointer {
        at: at as u64,
        value,
        bias: 0,
        missing: Missing::Unchanged,
    };
    routine("attach", queue, |s| {
        s.acquire(Model::OpenAcc, &[Clause::Attach(pointer)])
    });
}

/// # Safety
///
/// `at` must hold a pointer.
unsafe fn detach(at: *const u64, queue: c_int, finalise: bool) {
    // SAFETY: our caller's promise.
    let value = unsafe { *at };
    let item = Release::Detach {
        at: at as u64,
        value,
        finalise,
    };
    routine("detach", queue, |s| s.release(Model::OpenAcc, &[item]));
}

/// # Safety
///
/// The host range must stay valid until the copy is done.
unsafe fn memcpy(to: u64, from: u64, len: u64, queue: c_int, to_device: bool) {
    meet(Construct::Routine, || {
        let on = current();
        let place = |address, on_device: bool| Place {
            device: on.as_deref().filter(|_| on_device),
            address,
        };
        // SAFETY: our caller's promise.
        sure(unsafe {
            offload::copy_between(
                place(to, to_device),
                place(from, !to_device),
                len,
                when(queue),
            )
        });
    });
}

/// Defines a routine on a host range: for C, and for Fortran with a length of either width or with
/// a whole array. `queue` is there if the routine takes an async argument.
macro_rules! range_routines {
    ($([$c:ident $($narrow:ident $wide:ident $array:ident)?] ($host:ident $(, $queue:ident)?) $(-> $result:ty)? $body:block)*) => {$(
        range_routines!(@c $c ($host $(, $queue)?) ($($result)?) $body);
        range_routines!(@fortran [$($narrow $wide $array)?] ($host $(, $queue)?) ($($result)?) $body);
    )*};
    (@c $c:ident ($host:ident $(, $queue:ident)?) ($($result:ty)?) $body:block) => {
        entry_points! {
            fn $c(start: u64, len: u64 $(, $queue: c_int)?) $(-> $result)? {
                let $host = Extent::new(start, len);
                $body
            }
        }
    };
    (@fortran [] $($rest:tt)*) => {};
    (@fortran [$narrow:ident $wide:ident $array:ident] ($host:ident $(, $queue:ident)?) ($($result:ty)?) $body:block) => {
        entry_points! {
            fn $narrow(start: u64, len: &i32 $(, $queue: &c_int)?) $(-> $result)? {
                let ($host, $($queue)?) = (Extent::new(start, *len as u64), $(*$queue)?);
                $body
            }

            fn $wide(start: u64, len: &u64 $(, $queue: &c_int)?) $(-> $result)? {
                let ($host, $($queue)?) = (Extent::new(start, *len), $(*$queue)?);
                $body
            }

            fn $array(array: *const Descriptor $(, $queue: &c_int)?) $(-> $result)? {
                let ($host, $($queue)?) = (Descriptor::extent(array), $(*$queue)?);
                $body
            }
        }
    };
}

#[rustfmt::skip]
range_routines! {
    [acc_copyin acc_copyin_32_h_ acc_copyin_64_h_ acc_copyin_array_h_]
        (host) -> u64 { enter(host, ASYNC_SYNC, Copy::AtEdge) }
    [acc_copyin_async acc_copyin_async_32_h_ acc_copyin_async_64_h_ acc_copyin_async_array_h_]
        (host, queue) -> u64 { enter(host, queue, Copy::AtEdge) }
    [acc_create acc_create_32_h_ acc_create_64_h_ acc_create_array_h_]
        (host) -> u64 { enter(host, ASYNC_SYNC, Copy::Never) }
    [acc_create_async acc_create_async_32_h_ acc_create_async_64_h_ acc_create_async_array_h_]
        (host, queue) -> u64 { enter(host, queue, Copy::Never) }
    [acc_copyout acc_copyout_32_h_ acc_copyout_64_h_ acc_copyout_array_h_]
        (host) { exit(host, ASYNC_SYNC, Copy::AtEdge, false) }
    [acc_copyout_async acc_copyout_async_32_h_ acc_copyout_async_64_h_ acc_copyout_async_array_h_]
        (host, queue) { exit(host, queue, Copy::AtEdge, false) }
    [acc_copyout_finalize acc_copyout_finalize_32_h_ acc_copyout_finalize_64_h_ acc_copyout_finalize_array_h_]
        (host) { exit(host, ASYNC_SYNC, Copy::AtEdge, true) }
    [acc_copyout_finalize_async]
        (host, queue) { exit(host, queue, Copy::AtEdge, true) }
    [acc_delete acc_delete_32_h_ acc_delete_64_h_ acc_delete_array_h_]
        (host) { exit(host, ASYNC_SYNC, Copy::Never, false) }
    [acc_delete_async acc_delete_async_32_h_ acc_delete_async_64_h_ acc_delete_async_array_h_]
        (host, queue) { exit(host, queue, Copy::Never, false) }
    [acc_delete_finalize acc_delete_finalize_32_h_ acc_delete_finalize_64_h_ acc_delete_finalize_array_h_]
        (host) { exit(host, ASYNC_SYNC, Copy::Never, true) }
    [acc_delete_finalize_async]
        (host, queue) { exit(host, queue, Copy::Never, true) }
    [acc_update_device acc_update_device_32_h_ acc_update_device_64_h_ acc_update_device_array_h_]
        (host) { update(host, ASYNC_SYNC, true) }
    [acc_update_device_async acc_update_device_async_32_h_ acc_update_device_async_64_h_ acc_update_device_async_array_h_]
        (host, queue) { update(host, queue, true) }
    [acc_update_self acc_update_self_32_h_ acc_update_self_64_h_ acc_update_self_array_h_]
        (host) { update(host, ASYNC_SYNC, false) }
    [acc_update_self_async acc_update_self_async_32_h_ acc_update_self_async_64_h_ acc_update_self_async_array_h_]
        (host, queue) { update(host, queue, false) }
    [acc_is_present acc_is_present_32_h_ acc_is_present_64_h_ acc_is_present_array_h_]
        (host) -> c_int { is_present(host) }
}

/// Defines a routine and its twin that takes an async argument.
macro_rules! with_async {
    ($($now:ident $queued:ident ($($argument:ident: $type:ty),*) |$queue:ident| $body:expr;)*) => {$(
        entry_points! {
            fn $now($($argument: $type),*) {
                let $queue = ASYNC_SYNC;
                $body
            }

            fn $queued($($argument: $type,)* $queue: c_int) {
                $body
            }
        }
    )*};
}

with_async! {
    acc_attach acc_attach_async (at: *const u64) |queue| attach(at, queue);
    acc_detach acc_detach_async (at: *const u64) |queue| detach(at, queue, false);
    acc_detach_finalize acc_detach_finalize_async (at: *const u64) |queue| detach(at, queue, true);
    acc_memcpy_to_device acc_memcpy_to_device_async (to: u64, from: u64, len: u64)
        |queue| memcpy(to, from, len, queue, true);
    acc_memcpy_from_device acc_memcpy_from_device_async (to: u64, from: u64, len: u64)
        |queue| memcpy(to, from, len, queue, false);
}

entry_points! {
    fn acc_malloc(len: u64) -> u64 {
        meet(Construct::Routine, || sure(offload::malloc(current().as_deref(), len)))
    }

    fn acc_free(address: u64) {
        match meet(Construct::Routine, || offload::free(current().as_deref(), address)) {
            Err(Error::Device(_)) => {
                warn(Error::DeviceAddress);
                fatal("error in freeing device memory in acc_free")
            }
            result => sure(result),
        }
    }

    fn acc_deviceptr(host: u64) -> u64 {
        current().map_or(host, |on| on.device_address(Extent::new(host, 1)).unwrap_or(0))
    }

    fn acc_hostptr(address: u64) -> u64 {
        current().map_or(address, |on| on.host_address(address).unwrap_or(0))
    }

    fn acc_map_data(host: u64, address: u64, len: u64) {
        let host = Extent::new(host, len);
        meet(Construct::Routine, || match current() {
            None if host.start == address => {}
            None => fatal("cannot map data on shared-memory system"),
            Some(_) if [host.start, address, len].contains(&0) => {
                fatal(format_args!("{host}->{} is a bad map", Extent::new(address, len)))
            }
            Some(on) => sure(on.associate(host, address)),
        });
    }

    fn acc_unmap_data(host: u64) {
        meet(Construct::Routine, || current().iter().for_each(|on| sure(on.disassociate(host))));
    }
}
