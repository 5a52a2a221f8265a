//! What a request says beyond its reports: the flags of `resolve` that name no file or server.

use super::failure::Failure;
use crate::model::address::parse_hex;
use crate::model::identity::Machine;
use crate::resolve::ResolveOptions;

pub(super) struct Parameters {
    pub options: ResolveOptions,
    pub new_in: Option<String>,
    /// Asks for the functions of this name, and not about a report.
    pub symbol: Option<String>,
}

impl Parameters {
    /// Adds to the server's own options. A field that was left blank counts as not given.
    pub fn read(pairs: &[(String, String)], options: &ResolveOptions) -> Result<Self, Failure> {
        let mut parameters = Self { options: options.clone(), new_in: None, symbol: None };
        for (name, value) in pairs {
            parameters.set(name, value.trim())?;
        }
        // The earlier releases' reports are what `new-in` compares with.
        if parameters.new_in.is_some() {
            parameters.options.release = None;
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Failure> {
        let options = &mut self.options;
        let text = (!value.is_empty()).then(|| value.to_owned());
        let wrong = |expected: &str| Failure::BadRequest(format!("{name} must be {expected}"));
        let switch = || read_switch(value).ok_or_else(|| wrong("true or false"));
        match name.to_ascii_lowercase().replace('_', "-").as_str() {
            "release" => options.release = text,
            "module" => options.module = text,
            "new-in" => self.new_in = text,
            "symbol" => self.symbol = text,
            "rva" => options.rva = switch()?,
            "all-threads" => options.all_threads = switch()?,
            "verbose" => options.describe_process = switch()?,
            "machine" | "timestamp" | "load-base" | "encoding" | "format" if value.is_empty() => {}
            "machine" => options.machine = Some(Machine::named(value).ok_or_else(|| wrong("x86, x64, arm or arm64"))?),
            "timestamp" => {
                let timestamp = parse_hex(value).and_then(|number| number.try_into().ok());
                options.timestamp = Some(timestamp.ok_or_else(|| wrong("at most eight hexadecimal digits"))?);
            }
            "load-base" => {
                options.load_base = Some(parse_hex(value).ok_or_else(|| wrong("hexadecimal, as in 0x60000000"))?);
            }
            "encoding" => {
                let encoding = encoding_rs::Encoding::for_label_no_replacement(value.as_bytes());
                options.encoding = encoding.ok_or_else(|| wrong("a label such as windows-1252"))?;
            }
            "format" if value.eq_ignore_ascii_case("json") => {}
            "format" => return Err(wrong("json")),
            _ => return Err(Failure::BadRequest(format!("{name} is not a parameter; they are {NAMES}"))),
        }
        Ok(())
    }
}

const NAMES: &str =
    "release, module, machine, timestamp, load-base, rva, all-threads, new-in, symbol, encoding and verbose";

/// A name without a value switches on, as a flag does.
fn read_switch(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "" | "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
