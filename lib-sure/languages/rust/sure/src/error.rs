use std::ffi::{c_int, CString};
use std::{fmt, io};

/// The errno that `sure.h` gave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(c_int);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub const ENOENT: Self = Self(2);
    pub const EIO: Self = Self(5);
    pub const EAGAIN: Self = Self(11);
    pub const ENOMEM: Self = Self(12);
    pub const EACCES: Self = Self(13);
    pub const EBUSY: Self = Self(16);
    pub const EINVAL: Self = Self(22);
    pub const ENOSPC: Self = Self(28);
    pub const EPIPE: Self = Self(32);
    pub const EDEADLK: Self = Self(35);
    pub const ELOOP: Self = Self(40);
    pub const EMSGSIZE: Self = Self(90);
    pub const ECONNRESET: Self = Self(104);
    pub const ETIMEDOUT: Self = Self(110);
    pub const ECONNREFUSED: Self = Self(111);

    pub fn errno(self) -> i32 {
        self.0
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::from_raw_os_error(error.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&io::Error::from(*self), formatter)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

#[inline]
pub(crate) fn check(result: c_int) -> Result<()> {
    match result {
        0.. => Ok(()),
        _ => Err(Error(-result)),
    }
}

/// `None` for the one error that is an answer.
pub(crate) fn unless<T>(answer: Error, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error == answer => Ok(None),
        other => other.map(Some),
    }
}

#[inline]
pub(crate) fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::EINVAL)
}

/// The standard library counts panics for each thread, out of our reach. If a fiber waited while it
/// unwinds, the others would seem to be panicking, and would poison the mutexes that they hold.
#[inline]
pub(crate) fn may_wait() -> Result<()> {
    if std::thread::panicking() {
        eprintln!("a call that waits was refused during a panic");
        return Err(Error::EDEADLK);
    }
    Ok(())
}
