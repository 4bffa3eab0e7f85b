use crate::error::{c_text, check, may_wait};
use crate::{ffi, Context, Error, Result};
use std::borrow::Cow;
use std::ffi::{c_int, CStr};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::{fmt, io, slice};

/// A body and its fields. Sending consumes it, and dropping frees it.
///
/// In the text of a field, bytes that are not UTF-8 read as U+FFFD.
pub struct Message<'r> {
    // Always a message that the request's fiber owns, which is all that the calls below require.
    raw: NonNull<ffi::Msg>,
    context: Context<'r>,
}

impl<'r> Message<'r> {
    /// # Safety
    /// `raw` is null, or a message of this request that nothing else will use.
    #[inline]
    pub(crate) unsafe fn adopt(context: Context<'r>, raw: *mut ffi::Msg) -> Result<Self> {
        let raw = NonNull::new(raw).ok_or(Error::ENOMEM)?;
        Ok(Self { raw, context })
    }

    /// # Safety
    /// If `call` succeeds, it has stored what `adopt` requires.
    pub(crate) unsafe fn wait_for(
        context: Context<'r>,
        call: impl FnOnce(*mut *mut ffi::Msg) -> c_int,
    ) -> Result<Self> {
        may_wait()?;
        let mut raw = ptr::null_mut();
        check(call(&mut raw))?;
        Self::adopt(context, raw)
    }

    #[inline]
    pub(crate) fn as_raw(&self) -> *mut ffi::Msg {
        self.raw.as_ptr()
    }

    #[inline]
    pub(crate) fn into_raw(self) -> *mut ffi::Msg {
        ManuallyDrop::new(self).as_raw()
    }

    /// The way to new messages, calls and the store. It outlasts this message.
    #[inline]
    pub fn context(&self) -> Context<'r> {
        self.context
    }

    /// A copy of the body, the status and the fields that were set.
    pub fn try_clone(&self) -> Result<Self> {
        unsafe { Self::adopt(self.context, ffi::sure_clone(self.as_raw())) }
    }

    #[inline]
    pub fn body(&self) -> &[u8] {
        let raw = self.as_raw();
        unsafe { slice::from_raw_parts(ffi::sure_data(raw), ffi::sure_size(raw)) }
    }

    #[inline]
    pub fn body_mut(&mut self) -> &mut [u8] {
        let raw = self.as_raw();
        unsafe { slice::from_raw_parts_mut(ffi::sure_data(raw), ffi::sure_size(raw)) }
    }

    pub fn text(&self) -> std::result::Result<&str, std::str::Utf8Error> {
        std::str::from_utf8(self.body())
    }

    /// Cuts the body, or adds zeros.
    pub fn resize(&mut self, size: usize) -> Result<()> {
        check(unsafe { ffi::sure_resize(self.as_raw(), size) })
    }

    #[inline]
    pub fn append(&mut self, more: impl AsRef<[u8]>) -> Result<()> {
        let more = more.as_ref();
        check(unsafe { ffi::sure_append(self.as_raw(), more.as_ptr(), more.len()) })
    }

    /// The library's strings last until a field is set, which takes `&mut self`.
    #[inline]
    unsafe fn field(&self, text: ffi::Text) -> Option<Cow<'_, str>> {
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
    }

    pub fn method(&self) -> Cow<'_, str> {
        unsafe { self.field(ffi::sure_method(self.as_raw())) }.unwrap_or_default()
    }

    /// Whole, decoded and without the query.
    pub fn path(&self) -> Cow<'_, str> {
        unsafe { self.field(ffi::sure_path(self.as_raw())) }.unwrap_or_default()
    }

    #[inline]
    pub fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        unsafe { self.field(ffi::sure_query(self.as_raw(), c_text(name).ok()?.as_ptr())) }
    }

    /// Like `query`, but from the body.
    pub fn form(&self, name: &str) -> Option<Cow<'_, str>> {
        unsafe { self.field(ffi::sure_form(self.as_raw(), c_text(name).ok()?.as_ptr())) }
    }

    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        unsafe { self.field(ffi::sure_header(self.as_raw(), c_text(name).ok()?.as_ptr())) }
    }

    /// Names and values, in order and with repeats.
    pub fn headers(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> + use<'_, 'r> {
        (0..).map_while(move |n| unsafe {
            let mut value = ptr::null();
            let name = ffi::sure_header_at(self.as_raw(), n, &mut value);
            self.field(name).zip(self.field(value))
        })
    }

    /// An HTTP client's IP address.
    pub fn client(&self) -> Option<Cow<'_, str>> {
        unsafe { self.field(ffi::sure_client(self.as_raw())) }
    }

    /// `None` unless it is an event.
    pub fn topic(&self) -> Option<Cow<'_, str>> {
        unsafe { self.field(ffi::sure_topic(self.as_raw())) }
    }

    pub fn status(&self) -> u16 {
        unsafe { ffi::sure_status(self.as_raw()) as u16 }
    }

    pub fn set_status(&mut self, status: u16) -> Result<()> {
        check(unsafe { ffi::sure_set_status(self.as_raw(), status.into()) })
    }

    pub fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, value) = (c_text(name)?, c_text(value)?);
        check(unsafe { ffi::sure_set_header(self.as_raw(), name.as_ptr(), value.as_ptr()) })
    }

    /// Keeps the others of that name.
    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, value) = (c_text(name)?, c_text(value)?);
        check(unsafe { ffi::sure_add_header(self.as_raw(), name.as_ptr(), value.as_ptr()) })
    }

    pub fn set_method(&mut self, method: &str) -> Result<()> {
        check(unsafe { ffi::sure_set_method(self.as_raw(), c_text(method)?.as_ptr()) })
    }

    pub fn set_path(&mut self, path: &str) -> Result<()> {
        check(unsafe { ffi::sure_set_path(self.as_raw(), c_text(path)?.as_ptr()) })
    }

    pub fn set_query(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, value) = (c_text(name)?, c_text(value)?);
        check(unsafe { ffi::sure_set_query(self.as_raw(), name.as_ptr(), value.as_ptr()) })
    }

    /// Has an event kept for outside subscribers that come later.
    pub fn set_retained(&mut self) -> Result<()> {
        check(unsafe { ffi::sure_set_retained(self.as_raw()) })
    }
}

impl Drop for Message<'_> {
    #[inline]
    fn drop(&mut self) {
        unsafe { ffi::sure_free(self.as_raw()) }
    }
}

/// Appends to the body.
impl io::Write for Message<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (status, size) = (self.status(), self.body().len());
        write!(formatter, "Message(status {status}, {size} bytes)")
    }
}
