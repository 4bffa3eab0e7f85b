use std::collections::BTreeMap;
use std::io::Write;
use sure::{Message, Reply};

/// Turns lines of words into lines of a word and its count.
fn count(words: Message<'_>) -> Reply<'_> {
    let mut counts = BTreeMap::new();
    for word in String::from_utf8_lossy(words.body()).split_whitespace() {
        *counts.entry(word.to_lowercase()).or_insert(0) += 1;
    }
    let context = words.context();
    let mut table = context.zeros(0)?;
    for (word, count) in counts {
        writeln!(table, "{word} {count}")?;
    }
    Ok(context.call("report", table)?)
}

sure::function!(count);
