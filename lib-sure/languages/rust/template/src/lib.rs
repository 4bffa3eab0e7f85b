use sure::{Message, Reply};

/// Runs once per request, and returns the reply.
fn hello(request: Message<'_>) -> Reply<'_> {
    let name = request.query("name").unwrap_or("world".into());
    Ok(request.context().message(format!("Hello, {name}!\n"))?)
}

sure::function!(hello);
