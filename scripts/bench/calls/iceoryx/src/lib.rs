//! iceoryx2's request and response, for ../iceoryx.c. Any failure ends the program.

use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::request_response;
use std::ffi::{c_char, CStr};
use std::sync::atomic::{AtomicBool, Ordering};

type Words = [u64; 8];
type Echo = request_response::PortFactory<ipc::Service, Words, (), Words, ()>;

/// `ipc::Service` takes no locks, and low limits leave little to scan.
fn open(folder: &CStr) -> Echo {
    set_log_level(LogLevel::Error);
    let mut config = Config::default();
    let root = Path::new(folder.to_bytes()).expect("a path that iceoryx2 takes");
    config.global.set_root_path(&root);
    config.global.prefix = *root.entries().last().expect("a folder with a name");
    let node = NodeBuilder::new()
        .config(&config)
        .signal_handling_mode(SignalHandlingMode::Disabled)
        .create::<ipc::Service>()
        .expect("a node");
    node.service_builder(&"echo".try_into().expect("a valid name"))
        .request_response::<Words, Words>()
        .max_servers(1)
        .max_clients(1)
        .max_active_requests_per_client(2)
        .max_response_buffer_size(1)
        .enable_safe_overflow_for_requests(false)
        .enable_safe_overflow_for_responses(false)
        .open_or_create()
        .expect("a service")
}

/// Replies with what `answer` makes of each request, until `stop` is set.
///
/// # Safety
/// `folder` is a C string.
#[no_mangle]
pub unsafe extern "C" fn iceoryx_serve(
    folder: *const c_char,
    answer: extern "C" fn(&mut Words),
    stop: &AtomicBool,
) {
    let service = open(CStr::from_ptr(folder));
    let server = service.server_builder().create().expect("a server");
    while !stop.load(Ordering::Relaxed) {
        if let Some(request) = server.receive().expect("a request") {
            let mut response = request.loan_uninit().expect("a loan").write_payload(*request);
            answer(&mut response);
            response.send().expect("a sent response");
        }
    }
}

/// Sends `words`, and then what `on_reply` makes of each reply, until that returns false.
///
/// # Safety
/// `folder` is a C string.
#[no_mangle]
pub unsafe extern "C" fn iceoryx_call(
    folder: *const c_char,
    words: &mut Words,
    on_reply: extern "C" fn(&mut Words) -> bool,
) {
    let service = open(CStr::from_ptr(folder));
    let client = service.client_builder().create().expect("a client");
    while service.dynamic_config().number_of_servers() == 0 {
        std::thread::yield_now();
    }
    let mut pending = client.send_copy(*words).expect("a sent request");
    loop {
        // The next loan, and the release of the last call, overlap with the server's work.
        let next = client.loan_uninit().expect("a loan");
        let response = loop {
            if let Some(response) = pending.receive().expect("a response") {
                break response;
            }
        };
        *words = *response;
        if !on_reply(words) {
            return;
        }
        let sent = next.write_payload(*words).send().expect("a sent request");
        drop(response);
        pending = sent;
    }
}
