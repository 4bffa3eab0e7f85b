//! Functions for SURE, over `sure.h`. `docs/languages.md` is the reference.
//!
//! The library frees a handler's messages and connections when it returns. So each bears the
//! lifetime `'r` of its request, for every choice of which a handler must compile, and none can
//! reach a static or another request. None is `Send`, since the library has one thread.

mod connection;
mod context;
#[doc(hidden)]
pub mod entry;
mod error;
mod ffi;
mod hash_keys;
mod lookups;
mod message;
mod store;

pub use connection::Connection;
pub use context::{Context, Task};
pub use entry::Setup;
pub use error::{Error, Result};
pub use message::Message;
pub use store::Store;

/// What a handler returns. An error is logged, and gives a 500.
pub type Reply<'r> = Outcome<Message<'r>>;

/// What `init` and a listener return.
pub type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
