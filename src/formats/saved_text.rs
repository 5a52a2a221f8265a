//! Undoes what saving and copying do to a text: a byte-order mark, UTF-16, no-break spaces.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// Text that was copied from a web page or a mail has these for spaces.
pub(crate) const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

/// The no-break space of every Windows code page that has one byte to a character.
const CODE_PAGE_SPACE: u8 = 0xa0;

/// Without a byte-order mark, and with plain spaces. Other bytes that are not UTF-8 are replaced.
pub(crate) fn plain_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&with_plain_spaces(&without_bom(bytes))).into_owned()
}

/// Text with a byte-order mark becomes UTF-8 without one. Other text stays in its code page.
pub(super) fn without_bom(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        None => Cow::Borrowed(bytes),
        Some((encoding, bom_length)) if encoding == UTF_8 => Cow::Borrowed(&bytes[bom_length..]),
        Some((encoding, _)) => Cow::Owned(encoding.decode(bytes).0.into_owned().into_bytes()),
    }
}

/// `text` is in UTF-8 or in a code page.
pub(super) fn with_plain_spaces(text: &[u8]) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut plain = Vec::with_capacity(text.len());
    for row in text.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
        match str::from_utf8(row) {
            Ok(row) => plain.extend_from_slice(row.replace(NO_BREAK_SPACES, " ").as_bytes()),
            Err(_) => append_code_page_row(row, &mut plain),
        }
    }
    Cow::Owned(plain)
}

/// Beside another byte that is not ASCII, the space's byte may be half of a character, and is kept.
fn append_code_page_row(row: &[u8], plain: &mut Vec<u8>) {
    for run in row.chunk_by(|left, right| left.is_ascii() == right.is_ascii()) {
        if run.iter().all(|&byte| byte == CODE_PAGE_SPACE) {
            plain.resize(plain.len() + run.len(), b' ');
        } else {
            plain.extend_from_slice(run);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_pages_spaces_become_plain_and_its_letters_stay() {
        let (text, ..) = encoding_rs::WINDOWS_1252.encode("\u{a0}0001:0020\u{a0}\u{a0} Größe\u{a0}f\r\n");
        assert_eq!(*with_plain_spaces(&text), *b" 0001:0020   Gr\xf6\xdfe f\r\n");
        for (encoding, name) in
            [(encoding_rs::SHIFT_JIS, " あ.c"), (encoding_rs::GBK, " 狀態.c"), (encoding_rs::UTF_8, " à.c")]
        {
            let (text, ..) = encoding.encode(name);
            assert!(text.contains(&CODE_PAGE_SPACE));
            assert_eq!(with_plain_spaces(&text), text);
        }
    }
}
