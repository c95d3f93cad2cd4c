//! Text files that people edit, as lines that remember their bytes.
//!
//! A file is UTF-8, or UTF-16 with a byte-order mark, and its lines end in LF, CRLF or CR. An edit
//! changes only the lines that it names: all others keep their bytes, decodable or not.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The size of the largest work or config file: about 200,000 assignments.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Line {
    /// Without the line end. A byte that does not decode reads as U+FFFD.
    pub text: String,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct TextFile {
    encoding: &'static Encoding,
    mark: Vec<u8>,
    lines: Vec<Line>,
}

/// Characters that carry no meaning between words: white space, and the invisible marks that come
/// with pasted text, joined files and DOS editors.
pub fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || matches!(
            character,
            '\u{1a}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}'
        )
}

/// The dashes that word processors and web pages put in place of `-`.
pub fn is_typographic_dash(character: char) -> bool {
    matches!(character, '\u{2010}'..='\u{2015}' | '\u{2212}')
}

/// `text` made safe and short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const SHOWN: usize = 100;
    let ellipsis = if text.chars().nth(SHOWN).is_some() { "..." } else { "" };
    text.chars().take(SHOWN).map(|c| if c.is_control() { '?' } else { c }).chain(ellipsis.chars()).collect()
}

impl Line {
    /// The text without the blanks around it and the zeros that a power cut left before it.
    /// Zeros after text, or before a number, may stand for a part of the line, so they are an error.
    pub fn content(&self) -> Result<&str, &'static str> {
        let text = self.text.trim_start_matches(|c| c == '\0' || is_blank(c)).trim_end_matches(is_blank);
        let starts_with_digit = text.starts_with(|c: char| c.is_ascii_digit());
        if text.contains('\0') || (starts_with_digit && self.text.contains('\0')) {
            return Err("it holds zero bytes, from a power cut or from UTF-16 text without a byte-order \
                        mark: type it again and save the file as UTF-8");
        }
        Ok(text)
    }
}

impl TextFile {
    /// A missing file reads as an empty one.
    pub fn read(path: &Path) -> io::Result<Self> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::from_bytes(&[])),
            other => other?,
        };
        let mut bytes = Vec::new();
        // The second test is for pipes and devices, which have no length.
        if file.metadata()?.len() > MAX_FILE_BYTES
            || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
        {
            return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        Ok(Self::from_bytes(&bytes))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (mark, mut rest) = bytes.split_at(mark_length);
        let mut file = Self { encoding, mark: mark.to_vec(), lines: Vec::new() };
        let [cr, lf, crlf] = ["\r", "\n", "\r\n"].map(|end| file.encode(end));
        let unit = lf.len();
        while !rest.is_empty() {
            let end = rest.chunks(unit).position(|c| c == cr || c == lf).map_or(rest.len(), |at| at * unit);
            let next = rest.len().min(end + if rest[end..].starts_with(&crlf) { 2 * unit } else { unit });
            let text = encoding.decode_without_bom_handling(&rest[..end]).0.into_owned();
            file.lines.push(Line { text, bytes: rest[..next].to_vec() });
            rest = &rest[next..];
        }
        file
    }

    /// With no lines left this is empty, so that any program can append to it in any encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = if self.lines.is_empty() { Vec::new() } else { self.mark.clone() };
        self.lines.iter().for_each(|line| bytes.extend_from_slice(&line.bytes));
        bytes
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// Removes the lines with these indices, which are in ascending order.
    pub fn remove(&mut self, indices: &[usize]) {
        let mut indices_seen = 0..;
        self.lines.retain(|_| indices_seen.next().is_some_and(|at| indices.binary_search(&at).is_err()));
    }

    pub fn replace(&mut self, index: usize, text: &str) {
        self.lines[index] = self.new_line(text);
    }

    /// Appends a line, and ends the one before it if need be.
    pub fn push(&mut self, text: &str) {
        let (line, end) = (self.new_line(text), self.new_line("").bytes);
        let ends = ["\r", "\n"].map(|end| self.encode(end));
        if let Some(last) = self.lines.last_mut() {
            last.bytes.resize(last.bytes.len().next_multiple_of(ends[0].len()), 0);
            if !ends.iter().any(|end| last.bytes.ends_with(end)) {
                last.bytes.extend(end);
            }
        }
        self.lines.push(line);
    }

    fn new_line(&self, text: &str) -> Line {
        let crlf = self.lines.first().is_some_and(|line| line.bytes.ends_with(&self.encode("\r\n")));
        let end = if crlf { "\r\n" } else { "\n" };
        Line { text: text.to_owned(), bytes: self.encode(&format!("{text}{end}")) }
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return text.as_bytes().to_vec();
        }
        let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        text.encode_utf16().flat_map(order).collect()
    }
}
