//! What a binary offers to other modules. Of an ELF file only the names are kept, with 0 for the ordinal and the address.

/// One name of one entry in an export table. An entry with two names makes two of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Export {
    pub ordinal: u32,
    /// `None` if it is exported by ordinal only. It need not be the function's own name.
    pub name: Option<Vec<u8>>,
    pub target: ExportTarget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ExportTarget {
    /// The RVA of code or data. In an incremental link it is that of a jump to the function.
    Address(u32),
    /// An export of another DLL, such as `other.Name` or `other.#12`.
    Forwarder(Vec<u8>),
}
