use sure::{Message, Reply};

fn copy(request: Message<'_>) -> Reply<'_> {
    let body = request.body().to_vec();
    Ok(request.context().message(body)?)
}

sure::function!(copy);
