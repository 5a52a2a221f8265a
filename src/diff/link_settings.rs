//! The settings of a link, as far as its binary and symbols show them.

use super::SettingChange;
use super::shipped::Shipped;
use crate::formats::link::Options;
use crate::model::image_facts::PeSettings;

const OPT_REF: &str = "/OPT:REF";

/// Names and values. A setting that nothing shows is absent.
#[derive(Default)]
pub(super) struct LinkSettings(Vec<(&'static str, String)>);

impl LinkSettings {
    pub fn of(build: &Shipped) -> Self {
        let image = build.image().ok();
        let pe = image.and_then(|image| image.pe.as_ref());
        let facts = build.link_facts().unwrap_or_default();
        let options = build.link_command().map(Options::parse);
        let in_symbols = facts.pdb.as_ref().map(|pdb| pdb.incremental).max(facts.map.map(|map| map.incremental));
        let incremental = in_symbols.max(pe.and_then(|pe| pe.incremental));

        let mut settings = Self::default();
        // An incremental link removes and folds nothing, whatever it was told.
        let in_effect = |asked: Option<bool>| if incremental == Some(true) { Some(false) } else { asked };
        settings.switch(OPT_REF, in_effect(options.as_ref().and_then(Options::opt_ref).map(|found| found.is_on())));
        settings.switch("/OPT:ICF", in_effect(options.as_ref().and_then(Options::opt_icf)));
        settings.switch("/INCREMENTAL", incremental);
        if let Some(options) = options.filter(|options| options.ltcg || !options.is_partial) {
            // link.exe switches it on by itself when an object was compiled with /GL.
            settings.0.push(("/LTCG", if options.ltcg { "on" } else { "not asked for" }.to_owned()));
        }
        settings.switch("ASLR", build.aslr());
        if let Some(pe) = pe {
            settings.add_headers(pe);
        }
        settings.switch("debug runtime library", in_symbols.map(|_| facts.debug_runtime.is_some()));
        if let Some(elf) = image.and_then(|image| image.elf.as_ref()) {
            settings.switch("executable stack", elf.executable_stack);
            settings.switch("RELRO", Some(elf.relro));
        }
        settings
    }

    fn add_headers(&mut self, pe: &PeSettings) {
        self.switch("/FIXED", Some(pe.fixed));
        self.switch("/NXCOMPAT", Some(pe.nx));
        self.switch("/GUARD:CF", Some(pe.cfg));
        self.switch("/CETCOMPAT", Some(pe.cet));
        self.switch("/HIGHENTROPYVA", pe.high_entropy_va);
        self.switch("/LARGEADDRESSAWARE", Some(pe.large_address_aware));
        self.switch("/SAFESEH", pe.safe_seh);
        self.0.push(("/SUBSYSTEM", subsystem_name(pe.subsystem)));
        self.0.extend(pe.stack_reserve.map(|bytes| ("/STACK", bytes.to_string())));
        self.0.push(("linker version", format!("{}.{:02}", pe.linker.0, pe.linker.1)));
        self.switch("debug runtime", Some(pe.debug_runtime));
    }

    fn switch(&mut self, name: &'static str, is_on: Option<bool>) {
        self.0.extend(is_on.map(|is_on| (name, if is_on { "on" } else { "off" }.to_owned())));
    }

    fn value(&self, name: &str) -> Option<&String> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// Whether the other side shows the linker's options, and this one does not.
    pub fn lacks_options_of(&self, other: &Self) -> bool {
        self.value(OPT_REF).is_none() && other.value(OPT_REF).is_some()
    }

    /// `None` if there is no setting that both know.
    pub fn changes_to(&self, new: &Self) -> Option<Vec<SettingChange>> {
        let known = self
            .0
            .iter()
            .filter_map(|(name, old)| Some(SettingChange { name, old: old.clone(), new: new.value(name)?.clone() }));
        let known: Vec<SettingChange> = known.collect();
        (!known.is_empty()).then(|| known.into_iter().filter(|setting| setting.old != setting.new).collect())
    }
}

fn subsystem_name(number: u16) -> String {
    match object::pe::Subsystem(number) {
        object::pe::IMAGE_SUBSYSTEM_NATIVE => "native".to_owned(),
        object::pe::IMAGE_SUBSYSTEM_WINDOWS_GUI => "windows".to_owned(),
        object::pe::IMAGE_SUBSYSTEM_WINDOWS_CUI => "console".to_owned(),
        _ => number.to_string(),
    }
}
