//! Lets redundancy decide what a line's numbers are.
//!
//! A module is loaded at a multiple of 64 KiB on Windows and of 4 KiB on Linux, so an address less
//! its offset must be one. That tells addresses from stack pointers, and hexadecimal from decimal.
//! What a line leaves open stays open, as further readings that the build itself decides among.

use super::labels::Label;
use super::parts::{NamedOffset, Parts};
use super::tokens::Number;
use super::{AddressSpec, ModuleQuery, NoAddress, ReportFrame};
use crate::model::address::{ALLOCATION_GRANULARITY, PAGE_BYTES, SectionOffset, Va};

/// No code is loaded below this.
pub(super) const LOWEST_ADDRESS: u64 = 0x1_0000;
/// No module is larger.
pub(super) const LARGEST_MODULE: u64 = 0x4000_0000;
/// In Windows 9x's `0167:0044a093` and in `0023:61001060` the first number is a selector.
const FIRST_SELECTOR: u16 = 0x1b;

/// What the base of a module of this name is a multiple of.
pub(super) fn alignment(module: Option<&str>) -> u64 {
    let is_windows =
        module.is_some_and(|name| name.contains('.') && !name.contains(".so") && !name.ends_with(".dylib"));
    if is_windows { ALLOCATION_GRANULARITY } else { PAGE_BYTES }
}

/// The values that an offset can have, hexadecimal first.
pub(super) fn values(number: Number<'_>) -> Vec<u64> {
    let mut values: Vec<u64> = [Some(number.hex), number.decimal].into_iter().flatten().collect();
    values.dedup();
    values
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Radix {
    Hexadecimal,
    Decimal,
}

/// One code address, as far as the text tells.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    pub line: usize,
    /// How the text spells the first address.
    pub spelling: String,
    pub module: ModuleQuery,
    /// The numbers that may be its absolute address. Mostly there is one or none.
    pub addresses: Vec<u64>,
    /// Nothing shows that the address is not an offset in the module.
    pub may_be_offset: bool,
    /// What its distance from the module's start may be.
    pub offsets: Vec<u64>,
    /// The offsets include the module's preferred base.
    pub is_linked: bool,
    /// A symbol, and what the distance from it may be.
    pub symbol: Option<(String, Vec<u64>)>,
    /// How its producer writes offsets, if the line shows it.
    pub radix: Option<Radix>,
    /// A form that says all by itself.
    pub settled: Option<AddressSpec>,
    /// A word beside the address that may be its module or its function.
    pub name: Option<String>,
}

/// Whether two lines speak of one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Likeness {
    Same,
    Different,
    Unknown,
}

impl Place {
    pub fn absolute(line: usize, address: Number<'_>, module: Option<&str>) -> Self {
        let module = module.map(ModuleQuery::named).unwrap_or_default();
        Self { line, spelling: address.text.to_owned(), module, addresses: vec![address.hex], ..Self::default() }
    }

    /// `numbers` are those of the line that may be code addresses. `None` if the line gives no place.
    pub fn of(line: usize, parts: &Parts<'_>, numbers: &[Number<'_>]) -> Option<Self> {
        let mut place = Self { line, name: parts.name.map(str::to_owned), ..Self::default() };
        let mut module = parts.module;
        let mut offset = parts.offset;
        let joined = [parts.offset, parts.distance, parts.named_offset.map(|named| named.offset)];
        place.radix = joined.iter().flatten().any(|offset| offset.decimal.is_none()).then_some(Radix::Hexadecimal);
        let mut addresses: Vec<Number<'_>> = numbers.iter().copied().filter(Number::is_wide).collect();

        // Beside a module, `address+distance` may count from that.
        let from_module = parts.distance.filter(|&distance| {
            module.is_some() && distance.hex >= PAGE_BYTES && place.fit(distance, &addresses).is_some()
        });
        offset = offset.or(from_module);
        match (parts.named_offset, parts.distance.filter(|_| from_module.is_none()).zip(parts.name)) {
            (Some(named), _) if module.is_none() && offset.is_none() && names_module(named, &addresses) => {
                (module, offset) = (Some(named.name), Some(named.offset));
            }
            (Some(named), _) => place.symbol = Some((named.name.to_owned(), values(named.offset))),
            (None, Some((distance, name))) => place.symbol = Some((name.to_owned(), values(distance))),
            (None, None) => {}
        }
        let has_base = matches!(addresses[..], [address, base] if base.hex % ALLOCATION_GRANULARITY == 0 && base.hex != 0 && address.hex.wrapping_sub(base.hex) < LARGEST_MODULE / 4);
        if parts.base.is_some() || has_base && place.symbol.is_none() || parts.labelled(Label::Offset).is_some() {
            module = module.or(parts.name);
        }
        place.module = module.map(ModuleQuery::named).unwrap_or_default();
        if let Some(number) = parts.after_module {
            if addresses.iter().any(|address| address.hex == number.hex) || number.hex >= LARGEST_MODULE {
                addresses = vec![number];
            } else if number.hex < LOWEST_ADDRESS || !addresses.is_empty() && place.fit(number, &addresses).is_some() {
                offset = Some(Number { decimal: None, ..number });
            } else {
                addresses = vec![number];
                place.may_be_offset = true;
            }
        } else {
            place.may_be_offset = module.is_some();
        }
        match parts.pair {
            Some((text, FIRST_SELECTOR.., address)) => {
                addresses = vec![Number { text: text.split_once(':')?.1, hex: address, decimal: None }];
                place.may_be_offset = false;
            }
            Some((_, section @ 1.., offset)) => {
                place.settled = Some(AddressSpec::Section(SectionOffset { section, offset: offset.try_into().ok()? }));
            }
            _ => {}
        }
        place.spelling = addresses.first().map(|address| address.text.to_owned()).unwrap_or_default();
        place.addresses = addresses.iter().map(|address| address.hex).collect();
        if module.is_some() {
            place.settle_offset(offset, parts, &addresses);
        } else if let Some((base, offset)) = parts.base.zip(offset).filter(|_| addresses.is_empty()) {
            place.addresses = values(offset).iter().filter_map(|&offset| base.hex.checked_add(offset)).collect();
        }
        place.addresses.dedup();
        let is_known = !place.addresses.is_empty() || !place.offsets.is_empty() || place.settled.is_some();
        (is_known || place.symbol.is_some() && module.is_some()).then_some(place)
    }

    fn alignment(&self) -> u64 {
        alignment(self.module.name.as_deref())
    }

    /// The address that goes with an offset, and the offset's value.
    fn fit(&self, offset: Number<'_>, addresses: &[Number<'_>]) -> Option<(u64, u64)> {
        let mut fits =
            addresses.iter().flat_map(|address| values(offset).into_iter().map(|value| (address.hex, value)));
        fits.find(|&(address, value)| address > value && (address - value) % self.alignment() == 0)
    }

    fn settle_offset(&mut self, joined: Option<Number<'_>>, parts: &Parts<'_>, addresses: &[Number<'_>]) {
        // Beside a function, "offset" may count from that.
        let labelled = parts.labelled(Label::Offset).filter(|_| parts.function.is_none());
        // An address above the line's own base says more than whatever is added to that.
        if let (Some(base), &[address]) = (parts.base, addresses)
            && let Some(offset) = address.hex.checked_sub(base.hex).filter(|&offset| offset < LARGEST_MODULE)
        {
            self.offsets = vec![offset];
        } else if let Some(offset) = joined.or(labelled.filter(|_| addresses.is_empty())) {
            // Some step the offset back into the call, and leave the address as it is.
            let one_on = Number { hex: offset.hex.wrapping_add(1), decimal: None, ..offset };
            let fit = self
                .fit(offset, addresses)
                .or_else(|| self.fit(one_on, addresses).filter(|_| addresses.len() == 1 && offset.has_prefix()));
            if let Some((_, value)) = fit.filter(|_| values(offset).len() > 1) {
                self.radix = Some(if value == offset.hex { Radix::Hexadecimal } else { Radix::Decimal });
            }
            self.offsets = fit.map_or_else(|| values(offset), |(_, value)| vec![value]);
            self.addresses = fit.map(|(address, _)| address).into_iter().collect();
            if let (Some(base), &[value], None) = (parts.base, &self.offsets[..], fit) {
                self.addresses.extend(base.hex.checked_add(value));
            }
        } else if let Some((address, offset)) = self.unjoined_offset(parts, addresses) {
            (self.addresses, self.offsets) = (vec![address], vec![offset]);
        } else if let Some(offset) = lone_offset(parts, addresses, self.alignment()).filter(|_| self.symbol.is_none()) {
            (self.addresses, self.offsets) = (Vec::new(), values(offset));
        }
    }

    /// An address, and its offset by another number of the line: its base, or the offset itself.
    fn unjoined_offset(&self, parts: &Parts<'_>, addresses: &[Number<'_>]) -> Option<(u64, u64)> {
        // In a row of arguments, a base or a small offset can stand by chance.
        let is_crowded = addresses.len() > 3;
        if addresses.len() > 1 && self.symbol.is_some() {
            return None;
        }
        let is_usable = |label| matches!(label, Label::None | Label::Offset | Label::Base | Label::At);
        for other in parts.numbers.iter().filter(|other| is_usable(other.label)).map(|other| other.number) {
            let is_base = other.hex >= LOWEST_ADDRESS && other.hex % self.alignment() == 0;
            let mut distances = addresses.iter().filter_map(|at| Some((at.hex, at.hex.checked_sub(other.hex)?)));
            let found = if is_crowded {
                self.fit(other, addresses).filter(|&(_, offset)| offset >= PAGE_BYTES && !is_base)
            } else if is_base {
                distances.find(|&(_, distance)| distance > 0 && distance < LARGEST_MODULE / 4)
            } else if other.text.len() < 3 {
                None
            } else {
                let in_code =
                    distances.find(|&(_, distance)| distance % ALLOCATION_GRANULARITY == PAGE_BYTES && other.is_wide());
                // Delphi's reporters count from the code section, which is a page into the module.
                self.fit(other, addresses).or(in_code.map(|(address, _)| (address, other.hex + PAGE_BYTES)))
            };
            if let Some(found) = found.filter(|&(_, offset)| offset < LARGEST_MODULE) {
                return Some(found);
            }
        }
        None
    }

    /// Keeps one value of each offset that has two.
    pub fn read_as(&mut self, radix: Radix) {
        for values in
            [Some(&mut self.offsets), self.symbol.as_mut().map(|(_, distances)| distances)].into_iter().flatten()
        {
            if let [hexadecimal, decimal] = values[..] {
                *values = vec![if radix == Radix::Decimal { decimal } else { hexadecimal }];
            }
        }
    }

    pub fn address(&self) -> Option<u64> {
        if let [only] = self.addresses[..] { Some(only) } else { None }
    }

    /// Whether it is where a call through a null pointer leads.
    pub fn is_null(&self) -> bool {
        self.offsets.is_empty() && self.settled.is_none() && self.address().is_some_and(|address| address < PAGE_BYTES)
    }

    /// The place of the next byte.
    pub fn one_byte_on(&self) -> Self {
        let next = |values: &[u64]| values.iter().map(|value| value.wrapping_add(1)).collect();
        let symbol = self.symbol.as_ref().map(|(name, distances)| (name.clone(), next(distances)));
        Self {
            addresses: next(&self.addresses),
            offsets: next(&self.offsets),
            symbol,
            spelling: String::new(),
            ..self.clone()
        }
    }

    /// Where the module was loaded, if the line has both an address and its offset.
    pub fn base(&self) -> Option<u64> {
        let [offset] = self.offsets[..] else { return None };
        self.address()?.checked_sub(offset)
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        let verdict = |is_same| if is_same { Likeness::Same } else { Likeness::Different };
        let shares = |a: &[u64], b: &[u64]| a.iter().any(|value| b.contains(value));
        // Of several numbers in a row, the later ones are arguments.
        let has = |place: &Self, address: Option<u64>| place.addresses.iter().take(2).any(|&own| Some(own) == address);
        if has(self, other.address()) || has(other, self.address()) {
            return Likeness::Same;
        }
        if let (Some(a), Some(b)) = (&self.module.name, &other.module.name)
            && super::module_key(a) != super::module_key(b)
        {
            return Likeness::Different;
        }
        if let (Some(a), Some(b)) = (&self.settled, &other.settled)
            && std::mem::discriminant(a) == std::mem::discriminant(b)
        {
            return verdict(a == b);
        }
        let fits = |a: &Self, b: &Self| {
            let alignment = a.alignment().max(b.alignment());
            a.addresses
                .iter()
                .any(|address| b.offsets.iter().any(|offset| address.wrapping_sub(*offset) % alignment == 0))
        };
        match (&self.symbol, &other.symbol) {
            _ if !self.offsets.is_empty() && !other.offsets.is_empty() => {
                verdict(shares(&self.offsets, &other.offsets))
            }
            _ if fits(self, other) || fits(other, self) => Likeness::Same,
            (Some((a, from_a)), Some((b, from_b))) => verdict(a == b && shares(from_a, from_b)),
            _ if self.has_number() && other.has_number() => Likeness::Different,
            _ => Likeness::Unknown,
        }
    }

    fn has_number(&self) -> bool {
        !self.addresses.is_empty() || !self.offsets.is_empty()
    }

    /// Takes in what another line says of the same place.
    pub fn learn_from(&mut self, other: &Self) {
        self.module.learn_from(&other.module);
        if self.address().is_none() && other.address().is_some() {
            self.addresses.clone_from(&other.addresses);
            self.spelling.clone_from(&other.spelling);
        }
        self.may_be_offset &= other.may_be_offset || other.addresses.is_empty();
        if self.offsets.len() != 1 && !other.offsets.is_empty() {
            self.offsets.clone_from(&other.offsets);
        }
        if let Some(address) = self.address() {
            let alignment = self.alignment();
            let fitting = self.offsets.iter().find(|&&offset| address.wrapping_sub(offset) % alignment == 0);
            self.offsets = fitting.map_or_else(|| self.offsets.clone(), |&offset| vec![offset]);
        }
        if other.symbol.is_some() && self.symbol.as_ref().is_none_or(|(_, distances)| distances.len() > 1) {
            self.symbol.clone_from(&other.symbol);
        }
        self.settled = self.settled.take().or(other.settled.clone());
    }

    /// Every way to read it that is left, the likeliest first.
    fn readings(&self) -> Vec<AddressSpec> {
        if let Some(settled) = &self.settled {
            return vec![settled.clone()];
        }
        if let Some(address) = self.address().filter(|_| self.is_null()) {
            return vec![AddressSpec::Nowhere(NoAddress::NullCall(Va(address)))];
        }
        if !self.offsets.is_empty() {
            let reading = if self.is_linked { AddressSpec::Linked } else { AddressSpec::Relative };
            return self.offsets.iter().copied().map(reading).collect();
        }
        let mut readings = Vec::new();
        if let Some((name, distances)) = &self.symbol {
            let distances = distances.iter().filter_map(|&distance| u32::try_from(distance).ok());
            readings.extend(distances.map(|offset| AddressSpec::Symbol { name: name.clone(), offset }));
        }
        if readings.is_empty() || self.address().is_some() {
            readings.extend(self.addresses.iter().map(|&address| AddressSpec::Absolute(Va(address))));
        }
        if let Some(offset) = self.address().filter(|&number| self.may_be_offset && number < LARGEST_MODULE) {
            readings.push(AddressSpec::Relative(offset));
        }
        readings
    }

    pub fn frame(&self) -> Option<ReportFrame> {
        let mut readings = self.readings().into_iter();
        let address = readings.next()?;
        let module = self.module.name.as_deref().unwrap_or_default();
        let other_readings: Vec<AddressSpec> = readings.collect();
        // Digits that may be decimal are given back as they stand.
        let is_open = other_readings
            .first()
            .is_some_and(|other| std::mem::discriminant(other) == std::mem::discriminant(&address));
        let prefix = if is_open { "" } else { "0x" };
        let text = match &address {
            AddressSpec::Relative(offset)
            | AddressSpec::Linked(offset)
            | AddressSpec::TombstonePc { pc: offset, .. }
                if self.spelling.is_empty() || !self.addresses.is_empty() =>
            {
                format!("{module}+{prefix}{offset:x}")
            }
            AddressSpec::Symbol { name, offset } if !module.is_empty() => format!("{module}!{name}+{prefix}{offset:x}"),
            AddressSpec::Symbol { name, offset } if self.spelling.is_empty() => format!("{name}+{prefix}{offset:x}"),
            AddressSpec::Section(place) => format!("{:04x}:{:08x}", place.section, place.offset),
            AddressSpec::Absolute(address) if self.spelling.is_empty() => address.to_string(),
            _ => self.spelling.clone(),
        };
        let is_witnessed =
            matches!(address, AddressSpec::Relative(_) | AddressSpec::Symbol { .. } | AddressSpec::Section(_));
        Some(ReportFrame {
            other_readings,
            loaded_at: self.address().filter(|_| is_witnessed).map(Va),
            ..ReportFrame::new(&text, self.line, address, self.module.clone())
        })
    }
}

/// In a line without another module, `name+offset` has one unless the address shows that it cannot.
fn names_module(named: NamedOffset<'_>, addresses: &[Number<'_>]) -> bool {
    let fits =
        |address: &Number<'_>| values(named.offset).iter().any(|&at| address.hex.wrapping_sub(at) % PAGE_BYTES == 0);
    let is_borne_out = match addresses {
        [] => true,
        [_, _, ..] if named.offset.hex >= PAGE_BYTES => true,
        _ => addresses.iter().any(fits) && named.offset.hex >= 0x100,
    };
    !named.name.contains("::") && is_borne_out
}

/// The one number beside a module that is too small for an address, where no other can be one.
fn lone_offset<'a>(parts: &Parts<'a>, addresses: &[Number<'_>], alignment: u64) -> Option<Number<'a>> {
    if addresses.iter().any(|address| address.hex >= LOWEST_ADDRESS && address.hex % alignment != 0) {
        return None;
    }
    let unlabelled = parts.numbers.iter().filter(|found| matches!(found.label, Label::None | Label::At | Label::Pc));
    let is_hexadecimal = |number: &Number<'_>| number.has_prefix() || number.is_wide();
    let mut small =
        unlabelled.map(|found| found.number).filter(|n| is_hexadecimal(n) && (1..LOWEST_ADDRESS).contains(&n.hex));
    small.next().filter(|_| small.next().is_none())
}
