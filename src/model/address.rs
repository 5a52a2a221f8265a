//! The three kinds of address. Each conversion asks for the fact it depends on, and can fail.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The smallest page on any machine. Every module is loaded at a multiple of it.
pub(crate) const PAGE_BYTES: u64 = 0x1000;
/// Windows loads a module only at a multiple of this.
pub(crate) const ALLOCATION_GRANULARITY: u64 = 0x1_0000;
/// Where the addresses of a 32-bit process end.
pub(crate) const ADDRESS_SPACE_32: u64 = 1 << 32;
/// Where the addresses of a 64-bit process end.
pub(crate) const ADDRESS_SPACE_64: u64 = 1 << 47;

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Va(pub u64);

/// A distance from the start of a module. Rebasing leaves it unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rva(pub u32);

/// A distance from the start of a section. Sections count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SectionOffset {
    pub section: u16,
    pub offset: u32,
}

/// Where one section of a module lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Section {
    pub number: u16,
    pub name: String,
    pub start: Rva,
    pub size: u32,
    pub code: bool,
}

impl Va {
    /// `None` outside the `size` bytes loaded at `base`.
    pub fn within(self, base: Va, size: u32) -> Option<Rva> {
        let distance = u32::try_from(self.0.checked_sub(base.0)?).ok()?;
        (distance < size).then_some(Rva(distance))
    }

    /// Whether Windows can load a module here.
    pub fn is_usable_base(self) -> bool {
        self.0 != 0 && self.0.is_multiple_of(ALLOCATION_GRANULARITY)
    }
}

impl SectionOffset {
    /// `None` if there is no such section, or the offset is past its end.
    pub fn to_rva(self, sections: &[Section]) -> Option<Rva> {
        let section = sections.iter().find(|s| s.number == self.section)?;
        let rva = section.start.0.checked_add(self.offset)?;
        (self.offset < section.size).then_some(Rva(rva))
    }
}

impl Section {
    pub fn end(&self) -> Rva {
        Rva(self.start.0.saturating_add(self.size))
    }

    pub fn contains(&self, rva: Rva) -> bool {
        (self.start..self.end()).contains(&rva)
    }
}

/// Reads hexadecimal with or without `0x`, and with WinDbg's backtick between the halves.
pub(crate) fn parse_hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    if let Some(number) = hex_digits(digits.as_bytes()) {
        return Some(number);
    }
    match digits.split_once('`') {
        Some((high, low)) if low.len() == 8 && high.len() <= 8 => {
            Some(hex_digits(high.as_bytes())? << 32 | hex_digits(low.as_bytes())?)
        }
        _ => None,
    }
}

const NO_DIGIT: u8 = 0xff;

/// Each byte's value as a hexadecimal digit. Telling letters from numbers by a branch would be mispredicted.
static DIGIT_VALUES: [u8; 256] = {
    let (mut values, mut byte) = ([NO_DIGIT; 256], 0);
    while byte < 256 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u8;
        }
        byte += 1;
    }
    values
};

/// Reads one to sixteen hexadecimal digits, and nothing else.
#[inline]
pub(crate) fn hex_digits(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > 16 {
        return None;
    }
    let (mut number, mut all_bits) = (0, 0);
    for &digit in digits {
        let value = DIGIT_VALUES[usize::from(digit)];
        number = number << 4 | u64::from(value);
        all_bits |= value;
    }
    (all_bits != NO_DIGIT).then_some(number)
}

/// Spells an address type as `0x4a093`, in text and in JSON.
macro_rules! spelt_in_hex {
    ($type:ident) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                parse_hex(&text)
                    .and_then(|value| value.try_into().ok())
                    .map($type)
                    .ok_or_else(|| serde::de::Error::custom(format!("{text:?} is not an address")))
            }
        }
    };
}
spelt_in_hex!(Va);
spelt_in_hex!(Rva);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_an_rva_only_inside_its_module() {
        for (address, expected) in [
            (0x3f_ffff, None),
            (0x40_0000, Some(0)),
            (0x40_4fff, Some(0x4fff)),
            (0x40_5000, None),
            (0x1_0040_0000, None),
        ] {
            assert_eq!(Va(address).within(Va(0x40_0000), 0x5000), expected.map(Rva), "{address:#x}");
        }
    }

    #[test]
    fn an_offset_has_an_rva_only_inside_its_section() {
        let section =
            |number, start| Section { number, name: String::new(), start: Rva(start), size: 0x200, code: true };
        let sections = [section(1, 0x1000), section(3, 0xffff_ff00)];
        for (section, offset, expected) in [
            (1, 0, Some(0x1000)),
            (1, 0x1ff, Some(0x11ff)),
            (1, 0x200, None),
            (0, 0, None),
            (2, 0, None),
            (3, 0x100, None),
        ] {
            assert_eq!(SectionOffset { section, offset }.to_rva(&sections), expected.map(Rva), "{section}:{offset:x}");
        }
    }

    #[test]
    fn hexadecimal_is_read_strictly() {
        for (text, expected) in [
            ("4a093", Some(0x4a093)),
            ("0X4A093", Some(0x4a093)),
            ("00007ff6`0000a093", Some(0x7ff6_0000_a093)),
            ("0xffffffffffffffff", Some(u64::MAX)),
            ("10000000000000000", None),
            ("7ff6`a093", None),
            ("0x", None),
            ("+1", None),
            ("1g", None),
        ] {
            assert_eq!(parse_hex(text), expected, "{text}");
        }
    }

    #[test]
    fn json_holds_addresses_as_hexadecimal_text() {
        assert_eq!(serde_json::to_value(Rva(0x4a093)).unwrap(), "0x4a093");
        for (json, expected) in [(r#""0x4a093""#, Some(Rva(0x4a093))), (r#""0x100000000""#, None), ("16", None)] {
            assert_eq!(serde_json::from_str(json).ok(), expected, "{json}");
        }
    }
}
