//! Where the library calls in. No panic may unwind into it.

use crate::error::check;
use crate::{ffi, hash_keys, Connection, Context, Message, Outcome, Reply, Result};
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

/// Names the handler, and optionally `init = fn(&Setup) -> Outcome` and then `reseed = fn()`.
#[macro_export]
macro_rules! function {
    ($handler:expr $(, init = $init:expr)? $(, reseed = $reseed:expr)? $(,)?) => {
        // In one module, so that the linker takes the optional two along with the first.
        const _: () = {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn sure_handle(request: *mut ::std::ffi::c_void) -> *mut ::std::ffi::c_void {
                let handler: $crate::entry::Handler = $handler;
                unsafe { $crate::entry::handle(handler, request) }
            }
            #[unsafe(no_mangle)]
            unsafe extern "C" fn sure_init() -> ::std::ffi::c_int {
                let inits: &[fn(&$crate::Setup) -> $crate::Outcome] = &[$($init)?];
                unsafe { $crate::entry::init(inits) }
            }
            #[unsafe(no_mangle)]
            unsafe extern "C" fn sure_reseed() {
                let reseeds: &[fn()] = &[$($reseed)?];
                unsafe { $crate::entry::reseed(reseeds) }
            }
        };
    };
}

pub type Handler = for<'r> fn(Message<'r>) -> Reply<'r>;

/// Proof that `init` is running.
pub struct Setup(PhantomData<*mut ()>);

impl Setup {
    /// `serve` runs on a fiber of its own for each connection to the port. The library keeps no
    /// data for it, so it must be a function, or a closure that captures nothing.
    pub fn listen<F>(&self, port: u32, _serve: F) -> Result<()>
    where
        F: for<'r> Fn(Connection<'r>) -> Outcome + Copy + 'static,
    {
        unsafe extern "C" fn accept<F: Fn(Connection<'_>) -> Outcome + Copy>(raw: *mut ffi::Conn) {
            // A type of no size has one value, and `listen` was given it.
            let serve: F = NonNull::dangling().read();
            guard(|| serve(Connection::called(Context::new(), raw)));
        }
        const { assert!(size_of::<F>() == 0, "a listener cannot capture variables") };
        check(unsafe { ffi::sure_listen(port, accept::<F>) })
    }
}

#[cold]
fn report(error: &dyn std::error::Error) {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let line = causes.fold(format!("failed: {error}"), |line, cause| format!("{line}: {cause}"));
    eprintln!("{line}");
}

/// `None`, after a line in the log, if the code fails or panics.
#[inline]
fn guard<T>(code: impl FnOnce() -> Outcome<T>) -> Option<T> {
    let reported = || code().map_err(|error| report(&*error)).ok();
    let result = panic::catch_unwind(AssertUnwindSafe(reported)).unwrap_or(None);
    if result.is_none() {
        unsafe { ffi::sure_language_fail() };
    }
    result
}

/// # Safety
/// Only for `sure_handle`.
#[inline]
pub unsafe fn handle(handler: Handler, request: *mut c_void) -> *mut c_void {
    guard(|| handler(Message::adopt(Context::new(), request.cast())?))
        .map_or(ptr::null_mut(), |reply| reply.into_raw().cast())
}

/// # Safety
/// Only for `sure_init`.
pub unsafe fn init(inits: &[fn(&Setup) -> Outcome]) -> c_int {
    // The default speaks of threads, and of a variable that has no effect here.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{}", panic.to_string().replacen(":\n", ": ", 1));
    }));
    hash_keys::find();
    let done = guard(|| inits.iter().try_for_each(|init| init(&Setup(PhantomData))));
    done.is_none().into()
}

/// # Safety
/// Only for `sure_reseed`. A panic here ends the instance.
#[inline]
pub unsafe fn reseed(reseeds: &[fn()]) {
    hash_keys::renew();
    reseeds.iter().for_each(|reseed| reseed());
}
