//! Loading and linking modules.
//!
//! Linking only gathers its inputs. Its output is a bundle of named PTX texts, which are parsed
//! and linked when that is loaded.

use std::{
    ffi::{CStr, OsStr, c_char, c_uint},
    os::unix::ffi::OsStrExt,
    slice,
};

use sim_device::{
    GpuError, KernelId, ModuleId,
    driver::{Image, call},
};

use super::{
    types::{Handle, Out, Text},
    unsupported,
};

type Module = Handle<ModuleId>;

/// A bundle is this, then a name and a text for each module, then an empty name. Each ends in NUL.
const BUNDLE: &[u8] = b"dejawarp PTX bundle";
const INPUT_PTX: c_uint = 1;
const INPUT_TYPES: c_uint = 6;

/// A `CUlinkState`.
struct Link {
    bundle: Vec<u8>,
    inputs: usize,
}

impl Link {
    fn add(&mut self, input_type: c_uint, name: &[u8], text: &[u8]) -> Result<(), GpuError> {
        match input_type {
            INPUT_PTX => {}
            ..INPUT_TYPES => unsupported("a linker input other than PTX text"),
            _ => return Err(GpuError::InvalidValue),
        }
        let numbered = Image::numbered(self.inputs, text).name;
        self.inputs += 1;
        let name = if name.is_empty() {
            numbered.as_bytes()
        } else {
            name
        };
        let text = CStr::from_bytes_until_nul(text).map_or(text, CStr::to_bytes);
        self.bundle.pop();
        for part in [name, b"\0", text, b"\0\0"] {
            self.bundle.extend_from_slice(part);
        }
        Ok(())
    }
}

/// Answers the JIT options that are outputs: the logs are empty and no time has passed.
///
/// # Safety
///
/// Both arrays must have `count` elements, and a log buffer must be as long as its option says.
unsafe fn answer_options(count: c_uint, options: *const c_uint, values: *mut usize) {
    const WALL_TIME: c_uint = 2;
    /// The info log and the error log. The next option is each one's size.
    const LOGS: [c_uint; 2] = [3, 5];
    if count == 0 || options.is_null() || values.is_null() {
        return;
    }
    // SAFETY: our caller vouches for the arrays.
    let (options, values) = unsafe {
        (
            slice::from_raw_parts(options, count as usize),
            slice::from_raw_parts_mut(values, count as usize),
        )
    };
    let position = |option| options.iter().position(|&o| o == option);
    for (log, size) in LOGS
        .iter()
        .filter_map(|&log| position(log).zip(position(log + 1)))
    {
        if values[log] != 0 && std::mem::take(&mut values[size]) != 0 {
            // SAFETY: the buffer has at least one byte.
            unsafe { (values[log] as *mut u8).write(0) };
        }
    }
    if let Some(time) = position(WALL_TIME) {
        values[time] = 0;
    }
}

fn load(module: Out<Module>, images: &[Image]) -> Result<(), GpuError> {
    call(|d| {
        let context = d.current()?;
        for Image { name, text } in images {
            if text.starts_with(b"\x7fELF") || text.starts_with(&[0x50, 0xed, 0x55, 0xba]) {
                d.refuse(format!(
                    "{name} is a cubin or a fatbin, and only PTX text can be loaded"
                ));
            }
        }
        module.fill(|| d.load(context, images).map(Handle::from))
    })
}

/// # Safety
///
/// `image` must be null, a C string or a bundle.
unsafe fn load_data(module: Out<Module>, mut image: *const c_char) -> Result<(), GpuError> {
    if image.is_null() {
        return Err(GpuError::InvalidValue);
    }
    // SAFETY: there is a first string, and in a bundle there is another until the empty name.
    let mut next = || unsafe {
        let string = CStr::from_ptr(image).to_bytes();
        image = image.add(string.len() + 1);
        string
    };
    let text = next();
    if text != BUNDLE {
        return load(
            module,
            &[Image {
                name: "PTX module".into(),
                text,
            }],
        );
    }
    let images = std::iter::from_fn(|| {
        let name = String::from_utf8_lossy(next());
        (!name.is_empty()).then(|| Image { name, text: next() })
    });
    load(module, &images.collect::<Vec<_>>())
}

fn read(path: Text) -> Result<Vec<u8>, GpuError> {
    std::fs::read(OsStr::from_bytes(path.bytes()?)).or(Err(GpuError::FileNotFound))
}

entry_points! {
    fn cuModuleLoad(module: Out<Module>, path: Text) {
        load(module, &[Image { name: path.string()?, text: &read(path)? }])
    }

    fn cuModuleLoadData(module: Out<Module>, image: *const c_char) {
        load_data(module, image)
    }

    fn cuModuleLoadDataEx(
        module: Out<Module>,
        image: *const c_char,
        count: c_uint,
        options: *const c_uint,
        values: *mut usize,
    ) {
        answer_options(count, options, values);
        load_data(module, image)
    }

    fn cuModuleUnload(module: Module) {
        call(|d| d.unload(module.id()?))
    }

    fn cuModuleGetFunction(function: Out<Handle<KernelId>>, module: Module, name: Text) {
        call(|d| function.fill(|| d.kernel(module.id()?, &name.string()?).map(Handle::from)))
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, len: Out<u64>, module: Module, name: Text) {
        if address.is_null() && len.is_null() {
            return Err(GpuError::InvalidValue);
        }
        let variable = call(|d| d.variable(module.id()?, &name.string()?))?;
        address.offer(variable.0);
        len.offer(variable.1);
        Ok(())
    }

    fn cuLinkCreate_v2(count: c_uint, options: *const c_uint, values: *mut usize, link: Out<Box<Link>>) {
        call(|d| d.current())?;
        answer_options(count, options, values);
        link.fill(|| Ok(Box::new(Link { bundle: [BUNDLE, b"\0\0"].concat(), inputs: 0 })))
    }

    fn cuLinkAddData_v2(link: Option<&mut Link>, input_type: c_uint, data: *const u8, len: usize, name: Text) {
        let link = link.ok_or(GpuError::InvalidHandle)?;
        if data.is_null() || len == 0 {
            return Err(GpuError::InvalidValue);
        }
        link.add(input_type, name.bytes().unwrap_or_default(), slice::from_raw_parts(data, len))
    }

    fn cuLinkAddFile_v2(link: Option<&mut Link>, input_type: c_uint, path: Text) {
        link.ok_or(GpuError::InvalidHandle)?.add(input_type, path.bytes()?, &read(path)?)
    }

    fn cuLinkComplete(link: Option<&Link>, image: Out<*const u8>, len: Out<usize>) {
        let bundle = &link.ok_or(GpuError::InvalidHandle)?.bundle;
        len.offer(bundle.len());
        image.fill(|| Ok(bundle.as_ptr()))
    }

    fn cuLinkDestroy(link: Option<Box<Link>>) {
        link.map(drop).ok_or(GpuError::InvalidHandle)
    }
}
