//! What test_languages.py asks of every language, and what test_rust.py asks of this one.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use sure::{Connection, Context, Message, Outcome, Reply, Setup, Task};

static INITS: AtomicU32 = AtomicU32::new(0);
static RESEEDS: AtomicU32 = AtomicU32::new(0);
static COUNT: AtomicU32 = AtomicU32::new(0);
static ARRIVED: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static PRICES: HashMap<u32, u32> = (0..100).map(|n| (n, n * 2)).collect();
    static WAIT_ERROR: Cell<i32> = const { Cell::new(0) };
}

const MOMENT: Duration = Duration::from_millis(1);

struct WaitsOnDrop<'r>(Context<'r>);

impl Drop for WaitsOnDrop<'_> {
    fn drop(&mut self) {
        WAIT_ERROR.set(self.0.sleep(MOMENT).map_or_else(|error| error.errno(), |()| 0));
    }
}

mod till {
    #[inline(never)]
    pub fn jam() {
        std::process::abort();
    }
}

fn shout(mut message: Message<'_>) -> Message<'_> {
    message.body_mut().make_ascii_uppercase();
    message
}

fn serve(connection: Connection<'_>) -> Outcome {
    while let Some(word) = connection.receive()? {
        connection.send(shout(word))?;
    }
    Ok(())
}

fn show(request: Message<'_>) -> Reply<'_> {
    let mut reply = request.context().message(&*request.method())?;
    write!(reply, " {} {}", request.query("q").unwrap(), request.header("x-in").unwrap())?;
    reply.set_status(201)?;
    reply.add_header("X-Out", "a")?;
    reply.add_header("X-Out", "b")?;
    Ok(reply)
}

fn call(mut request: Message<'_>) -> Reply<'_> {
    let (context, to) = (request.context(), request.query("to").unwrap().into_owned());
    request.set_path("/shout")?;
    let explain = |error: sure::Error| context.message(format!("error {}", error.errno()));
    Ok(context.call(&to, request).or_else(explain)?)
}

fn call_all(mut request: Message<'_>) -> Reply<'_> {
    request.set_path("/shout")?;
    let task = |(function, request)| Task { function, request, timeout: None };
    let context = request.context();
    let tasks = [("back", request.try_clone()?), ("nobody", request)];
    let mut results = context.call_all(tasks.map(task));
    let mut reply = results.remove(0)?;
    write!(reply, " error {}", results.remove(0).unwrap_err().errno())?;
    Ok(reply)
}

fn store(request: Message<'_>) -> Reply<'_> {
    let context = request.context();
    let store = context.store();
    store.put("k/1", request, None)?;
    let mut old = store.get("k/1")?.unwrap();
    assert!(store.swap("k/1", Some(&old), Some(context.message("new")?), None)?);
    assert!(!store.swap("k/1", Some(&old), Some(context.message("newer")?), None)?);
    let (value, keys) = (store.get("k/1")?.unwrap(), store.list("k/", None)?);
    write!(old, " {} {}", value.text()?, keys.join(","))?;
    store.delete("k/1")?;
    assert!(store.get("k/1")?.is_none());
    Ok(old)
}

fn stream(request: Message<'_>) -> Reply<'_> {
    let context = request.context();
    let parts = context.stream(context.message("a")?)?;
    parts.send(context.message("b")?)?;
    if request.query("fail").is_some() {
        return Err("half way".into());
    }
    parts.send(context.message("c")?)?;
    Ok(request)
}

fn crates(request: Message<'_>) -> Reply<'_> {
    let order: serde_json::Value = serde_json::from_slice(request.body())?;
    let number = regex::Regex::new("[0-9]+")?;
    let numbers = number.find_iter(order["text"].as_str().ok_or("no text")?);
    let mut reply = request.context().zeros(0)?;
    serde_json::to_writer(&mut reply, &numbers.map(|found| found.as_str()).collect::<Vec<_>>())?;
    Ok(reply)
}

fn fields(request: Message<'_>) -> Outcome<String> {
    let mut other = request.context().message("ab")?;
    other.resize(1)?;
    other.set_method("PUT")?;
    other.set_query("q", "&")?;
    other.set_header("X-A", "1")?;
    let (form, client) = (request.form("a").unwrap(), request.client().unwrap());
    let (headers, query) = (other.headers().collect::<Vec<_>>(), other.query("q").unwrap());
    Ok(format!("{form} {client} {} {headers:?} {} {query}", other.text()?, other.method()))
}

fn surroundings() -> Outcome<String> {
    println!("a printed line");
    let (greeting, note) = (std::env::var("GREETING")?, std::fs::read_to_string("note.txt")?);
    Ok(format!("{INITS:?} {RESEEDS:?} {greeting} {note}"))
}

fn handle(mut request: Message<'_>) -> Reply<'_> {
    let context = request.context();
    if let Some(topic) = request.topic().map(String::from) {
        write!(request, " on {topic}")?;
        context.store().put("heard", request, None)?;
        return Ok(context.zeros(0)?);
    }
    let text = match request.path().into_owned().as_str() {
        "/show" => return show(request),
        "/shout" => return Ok(shout(request)),
        "/call" => return call(request),
        "/call_all" => return call_all(request),
        "/store" => return store(request),
        "/stream" => return stream(request),
        "/crates" => return crates(request),
        "/connect" => {
            let connection = context.connect("back", 7)?;
            connection.send(request)?;
            return Ok(connection.receive()?.unwrap());
        }
        "/publish" => {
            context.publish("news/today", request)?;
            return Ok(context.store().get("heard")?.unwrap());
        }
        "/meet" => {
            ARRIVED.fetch_add(1, Relaxed);
            while ARRIVED.load(Relaxed) < 4 {
                context.sleep(MOMENT)?;
            }
            return Ok(request);
        }
        "/fields" => fields(request)?,
        "/surroundings" => surroundings()?,
        "/count" => (COUNT.fetch_add(1, Relaxed) + 1).to_string(),
        "/hash" => format!("{} {}", PRICES.with(|map| map[&21]), RandomState::new().hash_one(0)),
        "/wait_error" => format!("{} {}", WAIT_ERROR.get(), std::thread::panicking()),
        "/crash" => format!("{:?}", till::jam()),
        _ => {
            let _waiter = WaitsOnDrop(context);
            panic!("failed on purpose");
        }
    };
    Ok(context.message(text)?)
}

fn init(setup: &Setup) -> Outcome {
    INITS.fetch_add(1, Relaxed);
    PRICES.with(|map| assert_eq!(map.len(), 100));
    Ok(setup.listen(7, serve)?)
}

fn reseed() {
    RESEEDS.fetch_add(1, Relaxed);
}

sure::function!(handle, init = init, reseed = reseed);
