//! What `include/devreg/route/nvrtc.c` calls around NVRTC's functions.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use super::arguments::{null, optional_text, pointer};
use super::guard::guard;
use crate::compile::{HostNvrtc, Request, RoutedProgram};
use crate::error::{Result, ensure, ensure_room, error};

/// One of NVRTC's outputs. The `devreg_route_` functions are for `devreg/route/nvrtc.c`, which
/// `devreg_route_nvrtc` compiles into a target. Each `program` is an `nvrtcProgram`. A function that returns true has
/// stored NVRTC's result code in `result`. After false or 0, for any reason, the caller calls NVRTC itself.
pub type DevregNvrtcOutput = u32;
/// An output of a routed compile: the log, with its NUL.
pub const DEVREG_NVRTC_LOG: DevregNvrtcOutput = 0;
/// An output of a routed compile: the cubin.
pub const DEVREG_NVRTC_CUBIN: DevregNvrtcOutput = 1;
/// An output of a routed compile: the PTX, with its NUL.
pub const DEVREG_NVRTC_PTX: DevregNvrtcOutput = 2;
/// An output of a routed compile: the LTO-IR.
pub const DEVREG_NVRTC_LTO_IR: DevregNvrtcOutput = 3;
/// An output of a routed compile: the OptiX IR.
pub const DEVREG_NVRTC_OPTIX_IR: DevregNvrtcOutput = 4;
/// An output of a routed compile: the Tile IR.
pub const DEVREG_NVRTC_TILE_IR: DevregNvrtcOutput = 5;

/// Runs `body` if devreg knows `program`. NVRTC gets the program if that fails, as it does for a bad argument.
fn with_program<T>(
    program: *mut c_void,
    body: impl FnOnce(&RoutedProgram) -> Result<Option<T>>,
) -> Option<T> {
    let mut answer = None;
    guard(|| {
        ensure!(!program.is_null(), InvalidArgument, "program is null");
        let Some(program) = RoutedProgram::find(program.addr()) else { return Ok(()) };
        answer = body(program).inspect_err(|_| program.hand_over())?;
        Ok(())
    });
    answer
}

unsafe fn with_result(
    program: *mut c_void,
    result: *mut c_int,
    body: impl FnOnce(&RoutedProgram) -> Result<Option<c_int>>,
) -> bool {
    let answer = with_program(program, |program| {
        ensure!(!result.is_null(), InvalidArgument, "result is null");
        body(program)
    });
    // SAFETY: the header's conventions, and there is an answer only if `result` is not null.
    answer.map(|code| unsafe { result.write(code) }).is_some()
}

unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: the header's conventions.
    unsafe { optional_text(text) }.ok_or_else(|| null(name))
}

unsafe fn copy_texts(texts: *const *const c_char, count: c_int, name: &str) -> Result<Vec<CString>> {
    let count = usize::try_from(count).map_err(|_| error!(InvalidArgument, "{name} has {count} items"))?;
    ensure!(count == 0 || !texts.is_null(), InvalidArgument, "{name} is null");
    // SAFETY: the header's conventions.
    let texts =
        (0..count).map(|index| unsafe { text(*texts.add(index), name) }).collect::<Result<Vec<_>>>()?;
    ensure_room(texts.iter().map(|text| text.count_bytes()).sum())?;
    Ok(texts.into_iter().map(CString::from).collect())
}

/// Call this after `nvrtcCreateProgram` has succeeded, with its arguments. `name` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_route_create(
    program: *mut c_void,
    source: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: *const *const c_char,
    header_names: *const *const c_char,
) {
    // A library that is not routed may have destroyed an earlier program at this address.
    devreg_route_destroy(program);
    guard(|| {
        ensure!(!program.is_null(), InvalidArgument, "program is null");
        // SAFETY: the header's conventions.
        let request = unsafe {
            let names = copy_texts(header_names, header_count, "header_names")?;
            Request {
                name: optional_text(name).unwrap_or_default().into(),
                text: copy_texts(&source, 1, "source")?.remove(0),
                headers: names.into_iter().zip(copy_texts(headers, header_count, "headers")?).collect(),
                ..Request::default()
            }
        };
        RoutedProgram::create(program.expose_provenance(), request);
        Ok(())
    });
}

/// Call this before `nvrtcDestroyProgram`. Ignores null.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_route_destroy(program: *mut c_void) {
    if !program.is_null() {
        with_program(program, |program| {
            program.destroy();
            Ok(None::<()>)
        });
    }
}

/// Leaves `program` to NVRTC for good. Call this before `nvrtcSetFlowCallback`.
#[unsafe(no_mangle)]
pub extern "C" fn devreg_route_hand_over(program: *mut c_void) {
    with_program(program, |program| {
        program.hand_over();
        Ok(None::<()>)
    });
}

/// Stands before `nvrtcAddNameExpression`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_route_add_name_expression(
    program: *mut c_void,
    expression: *const c_char,
    result: *mut c_int,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        with_result(program, result, |program| {
            Ok(program.add_name_expression(text(expression, "expression")?))
        })
    }
}

/// Stands before `nvrtcCompileProgram`, which is `compile`; `version` is the same NVRTC's `nvrtcVersion`.
///
/// `static_copy` is null for a shared NVRTC. For a static one, it is the name of a shared object that was linked
/// from the same archives, and lies beside the file that holds `compile`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_route_compile(
    program: *mut c_void,
    option_count: c_int,
    options: *const *const c_char,
    compile: Option<unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int>,
    version: Option<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>,
    static_copy: *const c_char,
    result: *mut c_int,
) -> bool {
    let handle = program.expose_provenance();
    // SAFETY: the header's conventions. The spared compile runs only during a later call on the same program.
    unsafe {
        with_result(program, result, |program| {
            let (compile, version) = compile.zip(version).ok_or_else(|| null("compile or version"))?;
            let static_copy = optional_text(static_copy).map(|name| OsStr::from_bytes(name.to_bytes()));
            let mut nvrtc = HostNvrtc { address: compile as usize, version: (0, 0), static_copy };
            version(&mut nvrtc.version.0, &mut nvrtc.version.1);
            let spared = move |options: &[CString]| {
                let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
                compile(pointer(handle), options.len() as c_int, options.as_ptr());
            };
            Ok(program.compile(&nvrtc, copy_texts(options, option_count, "options")?, Box::new(spared)))
        })
    }
}

/// Stands before `nvrtcGetLoweredName`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_route_get_lowered_name(
    program: *mut c_void,
    expression: *const c_char,
    symbol: *mut *const c_char,
    result: *mut c_int,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        with_result(program, result, |program| {
            ensure!(!symbol.is_null(), InvalidArgument, "symbol is null");
            Ok(program.lowered_name(text(expression, "expression")?, |found| symbol.write(found)))
        })
    }
}

/// Returns the size of an output, and copies it to `bytes` unless that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devreg_route_get_output(
    program: *mut c_void,
    output: DevregNvrtcOutput,
    bytes: *mut c_char,
) -> usize {
    let size = with_program(program, |program| {
        Ok(program.with_outputs(|all| {
            let output: &[u8] = match output {
                DEVREG_NVRTC_LOG => &all.log,
                DEVREG_NVRTC_CUBIN => &all.cubin,
                DEVREG_NVRTC_PTX => &all.ptx,
                DEVREG_NVRTC_LTO_IR => &all.lto_ir,
                DEVREG_NVRTC_OPTIX_IR => &all.optix_ir,
                DEVREG_NVRTC_TILE_IR => &all.tile_ir,
                _ => &[],
            };
            if !bytes.is_null() {
                // SAFETY: as NVRTC requires, the caller's buffer has the size that it was told.
                unsafe { bytes.cast::<u8>().copy_from_nonoverlapping(output.as_ptr(), output.len()) };
            }
            output.len()
        }))
    });
    size.unwrap_or(0)
}
