//! `link.command.*.tlog`: for each link, a `^` line of inputs and then the command line.

use super::{Options, split};

/// Every link that names its output, oldest first.
pub(crate) fn read(text: &str) -> Vec<Options> {
    let mut links = vec![String::new()];
    for line in text.lines() {
        match links.last_mut().filter(|_| !line.trim_start().starts_with('^')) {
            Some(command) => command.extend([line, "\n"]),
            None => links.push(String::new()),
        }
    }
    links
        .iter()
        .map(|command| Options::from_arguments(split(command)))
        .filter(|options| options.out.is_some())
        .collect()
}
