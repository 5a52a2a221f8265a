//! Gives Sentry's SymCache library the three commands that the benchmark compares.
//! `third-opinion` asks the pdb-addr2line crate instead. All but `convert` read
//! hexadecimal RVAs from standard input.

use std::io::{self, BufWriter, Write};

use symbolic_common::ByteView;
use symbolic_demangle::{Demangle, DemangleOptions};
use symbolic_symcache::{SymCache, SymCacheConverter};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (Some(command), Some(path)) = (arguments.next(), arguments.next()) else {
        return Err("usage: symcache-driver convert PDB CACHE | print CACHE | time CACHE | third-opinion PDB".into());
    };
    let input = ByteView::open(path)?;
    if command == "convert" {
        let mut converter = SymCacheConverter::new();
        converter.process_object(&symbolic_debuginfo::Object::parse(&input)?)?;
        let mut file = BufWriter::new(std::fs::File::create(arguments.next().ok_or("name the cache")?)?);
        converter.serialize(&mut file)?;
        return Ok(file.flush()?);
    }

    let text = io::read_to_string(io::stdin())?;
    let rvas = text.lines().map(|line| u64::from_str_radix(&line[2..], 16)).collect::<Result<Vec<_>, _>>()?;
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if command == "third-opinion" {
        let pdb = pdb_addr2line::pdb::PDB::open(io::Cursor::new(&input[..]))?;
        let data = pdb_addr2line::ContextPdbData::try_from_pdb(pdb)?;
        let context = data.make_context()?;
        for rva in rvas {
            for frame in context.find_frames(rva as u32).ok().flatten().into_iter().flat_map(|found| found.frames) {
                writeln!(output, "{rva:#x}\t\t{}\t{}", frame.file.unwrap_or_default(), frame.line.unwrap_or(0))?;
            }
        }
        return Ok(output.flush()?);
    }

    let cache = SymCache::parse(&input)?;
    if command == "time" {
        let started = std::time::Instant::now();
        for place in rvas.iter().flat_map(|&rva| cache.lookup(rva)) {
            std::hint::black_box((place.function().name(), place.file(), place.line()));
        }
        writeln!(output, "{}", started.elapsed().as_secs_f64())?;
    } else {
        for rva in rvas {
            for place in cache.lookup(rva) {
                let path = place.file().map_or_else(String::new, |file| file.full_path());
                let name = place.function().name_for_demangling();
                let name = name.try_demangle(DemangleOptions::name_only());
                writeln!(output, "{rva:#x}\t{name}\t{path}\t{}", place.line())?;
            }
        }
    }
    Ok(output.flush()?)
}
