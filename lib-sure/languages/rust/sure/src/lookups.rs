//! The standard library names two look-ups that a static glibc cannot do, and of which the linker
//! would warn in every build. `sure build` has it take these instead.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;

const EAI_FAIL: c_int = -4;

#[unsafe(no_mangle)]
extern "C" fn __wrap_getaddrinfo(
    _host: *const c_char,
    _service: *const c_char,
    _hints: *const c_void,
    _found: *mut *mut c_void,
) -> c_int {
    EAI_FAIL
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_getpwuid_r(
    _user: c_uint,
    _entry: *mut c_void,
    _buffer: *mut c_char,
    _size: usize,
    found: *mut *mut c_void,
) -> c_int {
    *found = ptr::null_mut();
    0
}
