//! Calls into a C library that is opened at run time, so that building needs neither peer.

/// Calls `name` in a `libloading::Library`, declared by the types that its arguments are given.
/// Expands to unsafe operations: the declaration and the arguments must suit the C function.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $type:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name).as_bytes())?($($value),*)
    };
}

/// As [`call`], for a function that returns zero or an error code.
macro_rules! checked {
    ($library:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        let code = $crate::ffi::call!($library, $name($($value => $type),*) -> i32);
        anyhow::ensure!(code == 0, "{} failed with {code}", stringify!($name));
    }};
}

pub(crate) use {call, checked};

/// An opaque object of either API.
pub type Handle = *mut std::ffi::c_void;
