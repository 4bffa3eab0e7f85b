use crate::error::{c_text, check, may_wait};
use crate::{ffi, Connection, Message, Result, Store};
use std::ffi::c_uint;
use std::marker::PhantomData;
use std::ptr;
use std::time::Duration;

/// Proof that a request's handler is running.
#[derive(Clone, Copy)]
pub struct Context<'r>(PhantomData<*const &'r ()>);

/// One of the calls of `Context::call_all`.
pub struct Task<'a, 'r> {
    pub function: &'a str,
    pub request: Message<'r>,
    pub timeout: Option<Duration>,
}

/// Rounds up, since to the library 0 means no limit.
pub(crate) fn limit_in(unit: Duration, limit: Option<Duration>) -> c_uint {
    let units = limit.map_or(0, |limit| limit.as_nanos().div_ceil(unit.as_nanos()).max(1));
    units.try_into().unwrap_or(c_uint::MAX)
}

const MILLISECOND: Duration = Duration::from_millis(1);

impl<'r> Context<'r> {
    /// # Safety
    /// `'r` ends before the current fiber's handler returns.
    #[inline]
    pub(crate) unsafe fn new() -> Self {
        Self(PhantomData)
    }

    #[inline]
    pub fn zeros(self, size: usize) -> Result<Message<'r>> {
        unsafe { Message::adopt(self, ffi::sure_alloc(size)) }
    }

    /// A message with a copy of `body`.
    pub fn message(self, body: impl AsRef<[u8]>) -> Result<Message<'r>> {
        let body = body.as_ref();
        let mut message = self.zeros(body.len())?;
        message.body_mut().copy_from_slice(body);
        Ok(message)
    }

    /// The reply, whatever its status.
    pub fn call(self, function: &str, request: Message<'r>) -> Result<Message<'r>> {
        let function = c_text(function)?;
        unsafe {
            Message::wait_for(self, |reply| {
                ffi::sure_call(function.as_ptr(), request.into_raw(), reply)
            })
        }
    }

    /// Makes the calls at once, and gives their results in the same order.
    pub fn call_all<'a>(
        self,
        tasks: impl IntoIterator<Item = Task<'a, 'r>>,
    ) -> Vec<Result<Message<'r>>> {
        let tasks = tasks.into_iter();
        if let Err(error) = may_wait() {
            return tasks.map(|_| Err(error)).collect();
        }
        let (_names, mut calls): (Vec<_>, Vec<_>) = tasks
            .map(|task| {
                let name = c_text(task.function).ok();
                let call = ffi::Task {
                    function: name.as_ref().map_or(ptr::null(), |name| name.as_ptr()),
                    request: task.request.into_raw(),
                    timeout_ms: limit_in(MILLISECOND, task.timeout),
                    error: 0,
                    reply: ptr::null_mut(),
                };
                (name, call)
            })
            .unzip();
        unsafe { ffi::sure_call_all(calls.as_mut_ptr(), calls.len()) };
        let result = |call: &ffi::Task| {
            check(call.error)?;
            unsafe { Message::adopt(self, call.reply) }
        };
        calls.iter().map(result).collect()
    }

    /// Returns once every subscriber has handled the event.
    pub fn publish(self, topic: &str, event: Message<'r>) -> Result<()> {
        may_wait()?;
        check(unsafe { ffi::sure_publish(c_text(topic)?.as_ptr(), event.into_raw()) })
    }

    /// Lets other requests run.
    pub fn sleep(self, duration: Duration) -> Result<()> {
        may_wait()?;
        let ms = limit_in(MILLISECOND, Some(duration).filter(|time| !time.is_zero()));
        check(unsafe { ffi::sure_sleep_ms(ms) })
    }

    pub fn connect(self, function: &str, port: u32) -> Result<Connection<'r>> {
        may_wait()?;
        let mut raw = ptr::null_mut();
        check(unsafe { ffi::sure_connect(c_text(function)?.as_ptr(), port, &mut raw) })?;
        Ok(unsafe { Connection::calling(self, raw) })
    }

    /// Replies now with `start`, and goes on with what is sent.
    pub fn stream(self, start: Message<'r>) -> Result<Connection<'r>> {
        let mut raw = ptr::null_mut();
        check(unsafe { ffi::sure_stream(start.into_raw(), &mut raw) })?;
        Ok(unsafe { Connection::called(self, raw) })
    }

    pub fn store(self) -> Store<'r> {
        Store(self)
    }
}
