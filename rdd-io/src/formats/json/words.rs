//! The numbers and other words of a line that are not in quotes, and the line with others for them.

use memchr::memchr2;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    /// The latest key before it.
    pub key: &'a str,
    start: usize,
}

pub(super) fn words(line: &str) -> impl Iterator<Item = Word<'_>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (bytes, mut at, mut string, mut key) = (line.as_bytes(), 0, "", "");
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            match bytes.get(start)? {
                b':' => key = string,
                b'"' => {
                    at += memchr2(b'"', b'\\', &bytes[at..])?;
                    while bytes[at] == b'\\' {
                        at += 2 + memchr2(b'"', b'\\', bytes.get(at + 2..)?)?;
                    }
                    (string, at) = (&line[start + 1..at], at + 1);
                }
                first if is_letter(first) => {
                    at += bytes[at..].iter().take_while(|byte| is_letter(byte)).count();
                    return Some(Word { text: &line[start..at], key, start });
                }
                _ => {}
            }
        }
    })
}

/// The words must be in the order of the line.
pub(super) fn respelled(line: &str, words: &[Word<'_>], spell: fn(&str) -> String) -> String {
    let (mut text, mut from) = (String::new(), 0);
    for word in words {
        text.extend([&line[from..word.start], &spell(word.text)]);
        from = word.start + word.text.len();
    }
    text + &line[from..]
}

pub(super) fn quoted(word: &str) -> String {
    format!("\"{word}\"")
}
