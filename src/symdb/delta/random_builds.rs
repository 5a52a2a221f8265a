//! Random builds, and random edits of them, for the tests.

use fastrand::Rng;

use crate::formats::unwind::{Scheme, UnwindTable};
use crate::model::exports::{Export, ExportTarget};
use crate::model::symbols::{Call, Function, HIDDEN_LINE, NO_LINE, PublicSymbol, Scope, Span, Symbols};
use crate::symdb::{Database, Meta, write};

/// A function or an inlined call. Its file is an index into [`Build::files`].
#[derive(Clone)]
pub(super) struct Site {
    pub name: String,
    pub file: Option<usize>,
    /// The caller's index, and the line of the call.
    pub call: Option<(usize, u32)>,
}

#[derive(Clone)]
pub(super) struct Code {
    pub site: usize,
    pub line: u32,
    pub length: u32,
}

#[derive(Clone, Default)]
pub(super) struct Routine {
    pub sites: Vec<Site>,
    pub code: Vec<Code>,
    /// How many of `code`, at its end, lie apart after all functions.
    pub cold: usize,
    pub padding: u32,
    pub decorated: bool,
    pub end_known: bool,
    pub aliases: Vec<String>,
    pub exports: Vec<Option<String>>,
    /// Each covers the function from a further byte on, so that they nest.
    pub programs: Vec<Vec<u8>>,
}

#[derive(Clone, Default)]
pub(super) struct Build {
    /// Path and checksum.
    pub files: Vec<(String, Vec<u8>)>,
    pub routines: Vec<Routine>,
    /// `None` if the exports are unknown.
    pub forwarders: Option<Vec<String>>,
    pub version: Option<String>,
}

const FILES: usize = 6;

/// Few enough that some are used twice.
fn name(random: &mut Rng) -> String {
    if random.u8(..20) == 0 { String::new() } else { format!("name{}", random.u32(..150)) }
}

fn line(random: &mut Rng) -> u32 {
    match random.u8(..20) {
        0 => NO_LINE,
        1 => HIDDEN_LINE,
        _ => random.u32(1..60),
    }
}

fn checksum(random: &mut Rng) -> Vec<u8> {
    (0..[0, 16, 20, 32][random.usize(..4)]).map(|_| random.u8(..)).collect()
}

impl Routine {
    fn random(random: &mut Rng) -> Self {
        let file = (random.u8(..8) > 0).then(|| random.usize(..FILES));
        let mut routine = Self {
            sites: vec![Site { name: name(random), file, call: None }],
            code: vec![Code { site: 0, line: line(random), length: random.u32(3..9) }],
            padding: random.u32(..3) * 4,
            decorated: random.bool(),
            end_known: random.bool(),
            ..Self::default()
        };
        for _ in 0..random.u8(..30) {
            routine.grow(random);
        }
        routine
    }

    fn grow(&mut self, random: &mut Rng) {
        let mut site = random.usize(..self.sites.len());
        match random.u8(..24) {
            0 => self.aliases.push(name(random)),
            1 => self.exports.push(random.bool().then(|| name(random))),
            2 | 3 if self.programs.len() < 3 => self.programs.push(vec![random.u8(..20); random.usize(..4)]),
            4 => self.cold = random.usize(..self.code.len()),
            choice => {
                if choice < 11 {
                    // Now and then this is more of the function itself, from another file.
                    let call = (choice > 5).then(|| (site, random.u32(..60)));
                    let name = if call.is_some() { name(random) } else { self.sites[0].name.clone() };
                    site = self.sites.len();
                    self.sites.push(Site { name, file: Some(random.usize(..FILES)), call });
                }
                let code = Code { site, line: line(random), length: random.u32(1..5) };
                self.code.insert(random.usize(1..=self.code.len()), code);
            }
        }
    }

    pub fn shift_lines(&mut self, file: usize, from: u32, by: u32) {
        let files: Vec<_> = self.sites.iter().map(|site| site.file).collect();
        let calls = self.sites.iter_mut().filter_map(|site| site.call.as_mut()).map(|(caller, line)| (*caller, line));
        for (site, line) in calls.chain(self.code.iter_mut().map(|code| (code.site, &mut code.line))) {
            if files[site] == Some(file) && (from..HIDDEN_LINE).contains(line) {
                *line += by;
            }
        }
    }
}

impl Build {
    pub fn random(random: &mut Rng, routines: usize) -> Self {
        Self {
            files: (0..FILES).map(|file| (format!("/v1/{}/f{}.c", file % 2, file / 3), checksum(random))).collect(),
            routines: (0..routines).map(|_| Routine::random(random)).collect(),
            forwarders: random.bool().then(Vec::new),
            version: None,
        }
    }

    pub fn edit(&mut self, random: &mut Rng) {
        let (count, file) = (self.routines.len(), random.usize(..FILES));
        if count == 0 || random.u8(..8) == 0 {
            self.routines.insert(random.usize(..=count), Routine::random(random));
            return;
        }
        let (index, other) = (random.usize(..count), random.usize(..count));
        let routine = &mut self.routines[index];
        let (site, code) = (random.usize(..routine.sites.len()), random.usize(..routine.code.len()));
        match random.u8(..18) {
            0 => _ = self.routines.remove(index),
            1 => self.routines.swap(index, other),
            2 => self.routines.insert(other, self.routines[index].clone()),
            3 => {
                let (from, by) = (random.u32(1..60), random.u32(1..9));
                for routine in &mut self.routines {
                    routine.shift_lines(file, from, by);
                }
            }
            4 => {
                let folder = format!("/{}", name(random));
                for (path, _) in &mut self.files[file..] {
                    *path = path.replace("/v1", &folder);
                }
            }
            5 => self.files[file].1 = checksum(random),
            6 => routine.sites[site].name = name(random),
            7 => routine.sites[site].file = Some(file),
            8 => routine.code[code].length = random.u32(3..12),
            9 => routine.code[code].line = line(random),
            10 => (routine.padding, routine.end_known) = (random.u32(..9), random.bool()),
            11 => (routine.aliases, routine.exports, routine.programs) = (Vec::new(), Vec::new(), Vec::new()),
            12 => self.forwarders = (random.u8(..4) > 0).then(|| vec![name(random); random.usize(..3)]),
            13 => self.version = Some(name(random)),
            _ => routine.grow(random),
        }
    }

    pub fn database(&self) -> Database {
        let (mut symbols, mut unwind, mut exports) = (Symbols::default(), UnwindTable::new(Scheme::X86), Vec::new());
        let files: Vec<_> =
            self.files.iter().map(|(path, sum)| symbols.add_file(path.as_bytes(), sum).unwrap()).collect();
        let (mut hot, mut cold) = (0x10, 0x10_000);
        for routine in &self.routines {
            let (entry, scopes, spans) = (hot, symbols.scopes.len() as u32, symbols.spans.len() as u32);
            for site in &routine.sites {
                let callee = symbols.plain_name(site.name.as_bytes()).unwrap();
                let call = site.call.map(|(caller, line)| Call { callee, caller: caller as u32, line });
                symbols.scopes.push(Scope { file: site.file.map(|file| files[file]), call });
            }
            for (index, code) in routine.code.iter().enumerate() {
                let at = if index + routine.cold < routine.code.len() { &mut hot } else { &mut cold };
                symbols.spans.push(Span {
                    start: *at,
                    end: *at + code.length,
                    scope: code.site as u32,
                    line: code.line,
                });
                *at += code.length;
            }
            let mut name = symbols.plain_name(routine.sites[0].name.as_bytes()).unwrap();
            name.decorated = routine.decorated;
            let (scopes, spans) = (scopes..symbols.scopes.len() as u32, spans..symbols.spans.len() as u32);
            symbols.functions.push(Function { entry, name, end_known: routine.end_known, kept: true, scopes, spans });
            for alias in &routine.aliases {
                let name = symbols.linker_name(alias.as_bytes()).unwrap();
                symbols.aliases.push(PublicSymbol { address: entry, name, size: 0 });
            }
            for name in &routine.exports {
                exports.push((name.clone().map(String::into_bytes), ExportTarget::Address(entry)));
            }
            for (program, depth) in routine.programs.iter().zip(0..) {
                let number = unwind.intern(program);
                unwind.entries.push((entry + depth..hot - depth / 2, number));
            }
            hot += routine.padding;
        }
        if let Some(forwarders) = &self.forwarders {
            exports.extend(forwarders.iter().map(|text| (None, ExportTarget::Forwarder(text.clone().into_bytes()))));
            let numbered = exports.into_iter().zip(1..);
            symbols.exports =
                Some(numbered.map(|((name, target), ordinal)| Export { ordinal, name, target }).collect());
        }
        let meta = Meta { version: self.version.clone(), ..Meta::default() };
        Database::from_bytes(write(meta, symbols, Some(unwind)).unwrap()).unwrap()
    }
}
