use crate::error::{check, may_wait, unless};
use crate::{ffi, Context, Error, Message, Result};
use std::mem::ManuallyDrop;

/// A stream or a connection.
pub struct Connection<'r> {
    raw: *mut ffi::Conn,
    context: Context<'r>,
    closes_on_drop: bool,
}

impl<'r> Connection<'r> {
    /// # Safety
    /// `raw` is an open connection of this request that nothing else will use.
    pub(crate) unsafe fn calling(context: Context<'r>, raw: *mut ffi::Conn) -> Self {
        Self { raw, context, closes_on_drop: true }
    }

    /// This end stays open until the handler has returned, since an error has to break it off.
    ///
    /// # Safety
    /// As for `calling`.
    pub(crate) unsafe fn called(context: Context<'r>, raw: *mut ffi::Conn) -> Self {
        Self { raw, context, closes_on_drop: false }
    }

    pub fn context(&self) -> Context<'r> {
        self.context
    }

    /// Waits while the peer is behind. `Error::EPIPE` once it has closed.
    pub fn send(&self, message: Message<'r>) -> Result<()> {
        may_wait()?;
        check(unsafe { ffi::sure_send(self.raw, message.into_raw()) })
    }

    /// `None` once the peer has closed and all has been received.
    pub fn receive(&self) -> Result<Option<Message<'r>>> {
        let receive = |message| unsafe { ffi::sure_receive(self.raw, message) };
        unless(Error::EPIPE, unsafe { Message::wait_for(self.context, receive) })
    }

    /// Waits until what was sent has been taken.
    pub fn close(self) -> Result<()> {
        may_wait()?;
        check(unsafe { ffi::sure_close(ManuallyDrop::new(self).raw) })
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        // Closing waits. The library closes what is left once the handler has returned.
        if self.closes_on_drop && !std::thread::panicking() {
            unsafe { ffi::sure_close(self.raw) };
        }
    }
}
