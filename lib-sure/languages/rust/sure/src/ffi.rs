//! `sure.h` and `sure_language.h`.

use std::ffi::{c_char, c_int, c_uint};

#[repr(C)]
pub struct Msg([u8; 0]);

#[repr(C)]
pub struct Conn([u8; 0]);

#[repr(C)]
pub struct Task {
    pub function: Text,
    pub request: *mut Msg,
    pub timeout_ms: c_uint,
    pub error: c_int,
    pub reply: *mut Msg,
}

pub type Text = *const c_char;

extern "C" {
    pub fn sure_alloc(size: usize) -> *mut Msg;
    pub fn sure_clone(message: *const Msg) -> *mut Msg;
    pub fn sure_free(message: *mut Msg);
    pub fn sure_data(message: *mut Msg) -> *mut u8;
    pub fn sure_size(message: *const Msg) -> usize;
    pub fn sure_resize(message: *mut Msg, size: usize) -> c_int;
    pub fn sure_append(message: *mut Msg, data: *const u8, size: usize) -> c_int;

    pub fn sure_method(message: *const Msg) -> Text;
    pub fn sure_path(message: *const Msg) -> Text;
    pub fn sure_query(message: *const Msg, name: Text) -> Text;
    pub fn sure_header(message: *const Msg, name: Text) -> Text;
    pub fn sure_header_at(message: *const Msg, n: usize, value: *mut Text) -> Text;
    pub fn sure_form(message: *const Msg, name: Text) -> Text;
    pub fn sure_client(message: *const Msg) -> Text;
    pub fn sure_topic(message: *const Msg) -> Text;
    pub fn sure_status(message: *const Msg) -> c_int;
    pub fn sure_set_status(message: *mut Msg, status: c_int) -> c_int;
    pub fn sure_set_header(message: *mut Msg, name: Text, value: Text) -> c_int;
    pub fn sure_add_header(message: *mut Msg, name: Text, value: Text) -> c_int;
    pub fn sure_set_method(message: *mut Msg, method: Text) -> c_int;
    pub fn sure_set_path(message: *mut Msg, path: Text) -> c_int;
    pub fn sure_set_query(message: *mut Msg, name: Text, value: Text) -> c_int;
    pub fn sure_set_retained(event: *mut Msg) -> c_int;

    pub fn sure_call(function: Text, request: *mut Msg, reply: *mut *mut Msg) -> c_int;
    pub fn sure_call_all(tasks: *mut Task, count: usize) -> c_int;
    pub fn sure_publish(topic: Text, event: *mut Msg) -> c_int;
    pub fn sure_sleep_ms(ms: c_uint) -> c_int;

    pub fn sure_listen(port: c_uint, serve: unsafe extern "C" fn(*mut Conn)) -> c_int;
    pub fn sure_connect(function: Text, port: c_uint, connection: *mut *mut Conn) -> c_int;
    pub fn sure_stream(start: *mut Msg, connection: *mut *mut Conn) -> c_int;
    pub fn sure_send(connection: *mut Conn, message: *mut Msg) -> c_int;
    pub fn sure_receive(connection: *mut Conn, message: *mut *mut Msg) -> c_int;
    pub fn sure_close(connection: *mut Conn) -> c_int;

    pub fn sure_store_get(key: Text, value: *mut *mut Msg) -> c_int;
    pub fn sure_store_put(key: Text, value: *mut Msg, ttl_seconds: c_uint) -> c_int;
    pub fn sure_store_delete(key: Text) -> c_int;
    pub fn sure_store_swap(key: Text, expected: *const Msg, value: *mut Msg, ttl: c_uint) -> c_int;
    pub fn sure_store_list(prefix: Text, after: Text, keys: *mut *mut Msg) -> c_int;

    pub fn sure_language_fail();
}
