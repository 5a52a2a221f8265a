//! `lookup-time DATABASE`: prints the seconds that looking up the RVAs on standard input takes.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let database = postlink::Database::open(std::env::args_os().nth(1).ok_or("name a .pldb file")?)?;
    let text = std::io::read_to_string(std::io::stdin())?;
    let rvas = text.lines().map(|line| u32::from_str_radix(line.trim_start_matches("0x"), 16));
    let rvas = rvas.collect::<Result<Vec<_>, _>>()?;
    let mut frames = postlink::Frames::default();
    let started = std::time::Instant::now();
    for rva in rvas {
        database.lookup(rva, &mut frames)?;
        frames.iter().for_each(|frame| _ = std::hint::black_box(frame));
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
