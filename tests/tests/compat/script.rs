//! Commands written as lines of text.

/// Splits at spaces. `""` is the empty argument, and `\s`, `\r`, `\n` and `\0` are escapes.
pub fn split(line: &str) -> Vec<String> {
    let unescape = |word: &str| match word {
        "\"\"" => String::new(),
        _ => ESCAPES.iter().fold(word.to_owned(), |word, (escape, raw)| word.replace(escape, raw)),
    };
    line.split_whitespace().map(unescape).collect()
}

/// The opposite of [`split`].
pub fn join(command: &[String]) -> String {
    let escape = |word: &String| match word.as_str() {
        "" => "\"\"".to_owned(),
        _ => ESCAPES.iter().fold(word.clone(), |word, (escape, raw)| word.replace(raw, escape)),
    };
    command.iter().map(escape).collect::<Vec<_>>().join(" ")
}

/// Like [`join`], cut to a length that suits a message.
pub fn abridge(command: &[String]) -> String {
    join(command).chars().take(600).collect()
}

const ESCAPES: [(&str, &str); 4] = [("\\s", " "), ("\\r", "\r"), ("\\n", "\n"), ("\\0", "\0")];
