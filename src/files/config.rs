//! `config.txt`: flags as on a command line, any number to a line.
//!
//! A `#` at the start of a word opens a comment. Quotes at the start of a word hold spaces. A
//! backslash, and a quote inside a word, are ordinary characters, so Windows paths need no escapes.

use super::text::{Line, is_blank};

pub const FILE_NAME: &str = "config.txt";

/// The marks that close a quotation which `opening` begins.
fn closing_quotes(opening: char) -> Option<&'static [char]> {
    match opening {
        '"' | '\u{201c}' | '\u{201d}' | '\u{201e}' => Some(&['"', '\u{201c}', '\u{201d}']),
        '\'' | '\u{2018}' => Some(&['\'', '\u{2019}']),
        _ => None,
    }
}

/// The words of a line, without its comment.
pub fn words(line: &Line) -> Result<Vec<String>, &'static str> {
    let mut rest = line.content()?;
    if rest.starts_with(';') || rest.starts_with("//") {
        return Ok(Vec::new());
    }
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
        let (word, after) = match closing_quotes(first) {
            Some(closing) => rest[first.len_utf8()..].split_once(closing).ok_or("a quote is not closed")?,
            None => rest.split_once(is_blank).unwrap_or((rest, "")),
        };
        if word.contains(char::REPLACEMENT_CHARACTER) {
            return Err("it is not UTF-8 text: save the file as UTF-8");
        }
        words.push(word.to_owned());
        rest = after.trim_start_matches(is_blank);
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::tests::{mutated, seeded};
    use crate::files::text::TextFile;
    use proptest::prelude::*;

    fn all_words(bytes: &[u8]) -> Result<Vec<String>, &'static str> {
        let lines: Result<Vec<_>, _> = TextFile::from_bytes(bytes).lines().iter().map(words).collect();
        Ok(lines?.concat())
    }

    #[test]
    fn backslashes_and_inner_marks_are_text() {
        let words = all_words(br#"-tmpDir "C:\my files\" -user o'#1 # "open"#).unwrap();
        assert_eq!(words, ["-tmpDir", r"C:\my files\", "-user", "o'#1"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn quoted_words_come_back(
            expected in prop::collection::vec("[a-zé#'\\\\ =-]{0,9}", 0..8),
            gap in "[ \t\u{a0}]{1,3}|\r\n|\r| # note\n",
        ) {
            let text: String = expected.iter().map(|word| format!("\"{word}\"{gap}")).collect();
            prop_assert_eq!(all_words(text.as_bytes()), Ok(expected));
        }

        #[test]
        fn damaged_text_gives_whole_words_or_an_error(bytes in mutated("-user \"a b\" -device 0 # c\n-wait")) {
            for word in all_words(&bytes).unwrap_or_default() {
                let damage = ['\0', '\n', '\r', char::REPLACEMENT_CHARACTER];
                prop_assert!(!word.contains(damage));
            }
        }
    }
}
