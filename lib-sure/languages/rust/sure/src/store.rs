use crate::context::limit_in;
use crate::error::{c_text, check, may_wait, unless};
use crate::{ffi, Context, Error, Message, Result};
use std::ptr;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

/// The app's durable store.
#[derive(Clone, Copy)]
pub struct Store<'r>(pub(crate) Context<'r>);

impl<'r> Store<'r> {
    pub fn get(self, key: &str) -> Result<Option<Message<'r>>> {
        let key = c_text(key)?;
        let get = |value| unsafe { ffi::sure_store_get(key.as_ptr(), value) };
        unless(Error::ENOENT, unsafe { Message::wait_for(self.0, get) })
    }

    /// After `ttl`, the key is gone.
    pub fn put(self, key: &str, value: Message<'r>, ttl: Option<Duration>) -> Result<()> {
        may_wait()?;
        let (key, ttl) = (c_text(key)?, limit_in(SECOND, ttl));
        check(unsafe { ffi::sure_store_put(key.as_ptr(), value.into_raw(), ttl) })
    }

    pub fn delete(self, key: &str) -> Result<()> {
        may_wait()?;
        check(unsafe { ffi::sure_store_delete(c_text(key)?.as_ptr()) })
    }

    /// Returns whether the key held `expected`, and so now holds `value`. `None` is absence.
    pub fn swap(
        self,
        key: &str,
        expected: Option<&Message<'r>>,
        value: Option<Message<'r>>,
        ttl: Option<Duration>,
    ) -> Result<bool> {
        may_wait()?;
        let (key, ttl) = (c_text(key)?, limit_in(SECOND, ttl));
        let expected = expected.map_or(ptr::null_mut(), Message::as_raw);
        let value = value.map_or(ptr::null_mut(), Message::into_raw);
        let result = check(unsafe { ffi::sure_store_swap(key.as_ptr(), expected, value, ttl) });
        Ok(unless(Error::EAGAIN, result)?.is_some())
    }

    /// A page of keys. Go on with the last as `after`, until there are none.
    pub fn list(self, prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
        let (prefix, after) = (c_text(prefix)?, c_text(after.unwrap_or(""))?);
        let list = |keys| unsafe { ffi::sure_store_list(prefix.as_ptr(), after.as_ptr(), keys) };
        let page = unsafe { Message::wait_for(self.0, list) }?;
        let keys = String::from_utf8_lossy(page.body());
        Ok(keys.split_terminator('\0').map(String::from).collect())
    }
}
