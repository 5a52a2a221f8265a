//! Chooses among the names at one address.
//!
//! Debug information names a function as the source does, and the linker's tables name it
//! decorated. With /OPT:ICF many functions share an address, so the two spellings have to be
//! matched up: otherwise one function's name would be shown with another's lines.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Name, PublicSymbol, Symbols};
use crate::model::names;

/// How many functions a thread names at a time.
const CHUNK: usize = 1024;
/// Up to this many names are compared with each other, which is quicker than hashing them.
const FEW_NAMES: usize = 8;

impl Symbols {
    /// Gives each function the name that its publics call for, and returns the aliases. Both are in address order.
    pub(super) fn name_described(&self, functions: &mut [Function], publics: &[PublicSymbol]) -> Vec<PublicSymbol> {
        let name_chunk = |functions: &mut [Function]| {
            let mut aliases = Vec::new();
            let mut rest = &publics[publics.partition_point(|public| public.address < functions[0].entry)..];
            for function in functions {
                rest = &rest[rest.iter().take_while(|public| public.address < function.entry).count()..];
                let own = &rest[..rest.iter().take_while(|public| public.address == function.entry).count()];
                function.name = self.choose_name(Some(function.name), own, &mut aliases);
            }
            aliases
        };
        functions.par_chunks_mut(CHUNK).map(name_chunk).collect::<Vec<_>>().concat()
    }

    /// Returns the name for the function at the publics' address, and adds the others to `aliases`.
    /// `described` is the name that came with the function's lines. The result is empty if there is no real name.
    pub(super) fn choose_name(
        &self,
        described: Option<Name>,
        publics: &[PublicSymbol],
        aliases: &mut Vec<PublicSymbol>,
    ) -> Name {
        let described = described.filter(|&name| self.is_real(name));
        if publics.iter().all(|public| self.is_real(public.name)) {
            return self.choose_real_name(described, publics, aliases);
        }
        let real: Vec<PublicSymbol> = publics.iter().copied().filter(|public| self.is_real(public.name)).collect();
        self.choose_real_name(described, &real, aliases)
    }

    fn is_real(&self, name: Name) -> bool {
        let text = self.text(name);
        !text.is_empty() && !names::is_placeholder(text)
    }

    fn choose_real_name(
        &self,
        described: Option<Name>,
        publics: &[PublicSymbol],
        aliases: &mut Vec<PublicSymbol>,
    ) -> Name {
        match (described, publics) {
            (None, []) => return Name::default(),
            (Some(name), []) => return name,
            (None, [only]) => return only.name,
            (Some(name), [only]) if only.name.decorated => {
                let (public, own) = (self.text(only.name), self.text(name));
                if (name.decorated && public == own) || names::may_decorate(public, own) {
                    return only.name;
                }
            }
            _ => {}
        }

        let mut names: Vec<Name> = described.into_iter().chain(publics.iter().map(|public| public.name)).collect();
        self.drop_repeats(&mut names);
        if names.iter().any(|name| !name.decorated) {
            self.prefer_decorated(&mut names);
        }
        let address = publics[0].address;
        aliases.extend(names[1..].iter().map(|&name| PublicSymbol { address, name, size: 0 }));
        names[0]
    }

    /// Keeps the first of the names that read the same.
    fn drop_repeats(&self, names: &mut Vec<Name>) {
        // Each unit that has an inline function names it, at one place in the file.
        names.dedup();
        if names.len() > FEW_NAMES {
            let mut seen = FxHashSet::with_capacity_and_hasher(names.len(), Default::default());
            names.retain(|&name| seen.insert(self.text(name)));
            return;
        }
        for place in (1..names.len()).rev() {
            let text = self.text(names[place]);
            if names[..place].iter().any(|&earlier| self.text(earlier) == text) {
                names.remove(place);
            }
        }
    }

    /// Where a function is listed in both spellings, keeps only the decorated one, in the earlier place.
    fn prefer_decorated(&self, names: &mut Vec<Name>) {
        // Overloads share a source name. They are listed backwards, so that `pop` gives the first.
        let mut by_source_name: FxHashMap<String, Vec<Name>> = FxHashMap::default();
        for &name in names.iter().rev().filter(|name| name.decorated) {
            for key in names::source_spellings(self.text(name)) {
                by_source_name.entry(key).or_default().push(name);
            }
        }
        for name in names.iter_mut().filter(|name| !name.decorated) {
            if let Some(decorated) = by_source_name.get_mut(&names::comparable(self.text(*name))).and_then(Vec::pop) {
                *name = decorated;
            }
        }
        let mut seen = FxHashSet::default();
        names.retain(|&name| seen.insert(name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_names_win_over_placeholders_and_empty_names() {
        for (described, publics, expected) in [
            ("", &["_draw"][..], "_draw"),
            ("", &[], ""),
            ("$$$00001", &["__chkstk"], "__chkstk"),
            ("", &["$$$00001", "__chkstk"], "__chkstk"),
            ("", &["$$$00001"], ""),
            ("draw", &["$$000000"], "draw"),
        ] {
            let mut symbols = Symbols::default();
            let described = symbols.plain_name(described.as_bytes()).unwrap();
            let mut public = |name: &&str| PublicSymbol {
                address: 0x1000,
                name: symbols.linker_name(name.as_bytes()).unwrap(),
                size: 0,
            };
            let publics: Vec<_> = publics.iter().map(&mut public).collect();
            let mut aliases = Vec::new();
            let name = symbols.choose_name(Some(described), &publics, &mut aliases);
            assert_eq!((symbols.text(name), aliases.len()), (expected.as_bytes(), 0));
        }
    }
}
