//! CodeView's constants, under the names that they have in Microsoft's `cvinfo.h`.

// Kinds of symbol record. Those that end in `_ST` are from before Visual C++ 7.
pub(super) const S_COMPILE: u16 = 0x0001;
pub(super) const S_THUNK32_ST: u16 = 0x0206;
pub(super) const S_PUB32_ST: u16 = 0x1009;
pub(super) const S_LPROC32_ST: u16 = 0x100a;
pub(super) const S_GPROC32_ST: u16 = 0x100b;
pub(super) const S_COMPILE2_ST: u16 = 0x1013;
/// Kinds below this put a length before their name. The others put a NUL after it.
pub(super) const S_ST_MAX: u16 = 0x1100;
pub(super) const S_THUNK32: u16 = 0x1102;
pub(super) const S_PUB32: u16 = 0x110e;
pub(super) const S_LPROC32: u16 = 0x110f;
pub(super) const S_GPROC32: u16 = 0x1110;
pub(super) const S_COMPILE2: u16 = 0x1116;
pub(super) const S_TRAMPOLINE: u16 = 0x112c;
pub(super) const S_SEPCODE: u16 = 0x1132;
pub(super) const S_COMPILE3: u16 = 0x113c;
pub(super) const S_ENVBLOCK: u16 = 0x113d;
pub(super) const S_LPROC32_ID: u16 = 0x1146;
pub(super) const S_GPROC32_ID: u16 = 0x1147;
pub(super) const S_BUILDINFO: u16 = 0x114c;
pub(super) const S_INLINESITE: u16 = 0x114d;
pub(super) const S_LPROC32_DPC: u16 = 0x1155;
pub(super) const S_LPROC32_DPC_ID: u16 = 0x1156;
pub(super) const S_INLINESITE2: u16 = 0x115d;

// Kinds of record in the type and id streams.
pub(super) const LF_CLASS: u16 = 0x1504;
pub(super) const LF_STRUCTURE: u16 = 0x1505;
pub(super) const LF_UNION: u16 = 0x1506;
pub(super) const LF_ENUM: u16 = 0x1507;
pub(super) const LF_ALIAS: u16 = 0x150a;
pub(super) const LF_INTERFACE: u16 = 0x1519;
pub(super) const LF_FUNC_ID: u16 = 0x1601;
pub(super) const LF_MFUNC_ID: u16 = 0x1602;
pub(super) const LF_BUILDINFO: u16 = 0x1603;
pub(super) const LF_SUBSTR_LIST: u16 = 0x1604;
pub(super) const LF_STRING_ID: u16 = 0x1605;
pub(super) const LF_CLASS2: u16 = 0x1608;
pub(super) const LF_STRUCTURE2: u16 = 0x1609;
pub(super) const LF_UNION2: u16 = 0x160a;
pub(super) const LF_INTERFACE2: u16 = 0x160b;

// A number in such a record is 16 bits below the first of these, or one of these and then its value.
pub(super) const LF_CHAR: u16 = 0x8000;
pub(super) const LF_SHORT: u16 = 0x8001;
pub(super) const LF_USHORT: u16 = 0x8002;
pub(super) const LF_LONG: u16 = 0x8003;
pub(super) const LF_ULONG: u16 = 0x8004;
pub(super) const LF_QUADWORD: u16 = 0x8009;
pub(super) const LF_UQUADWORD: u16 = 0x800a;

/// The language of a compile record that an assembler wrote.
pub(super) const CV_CFL_MASM: u8 = 3;

// The processors of compile records.
pub(super) const CV_CFL_80386: u16 = 0x03;
pub(super) const CV_CFL_PENTIUMIII: u16 = 0x07;
pub(super) const CV_CFL_ARM3: u16 = 0x60;
pub(super) const CV_CFL_ARM7: u16 = 0x68;
pub(super) const CV_CFL_THUMB: u16 = 0x70;
pub(super) const CV_CFL_CEE: u16 = 0x90;
pub(super) const CV_CFL_X64: u16 = 0xd0;
pub(super) const CV_CFL_ARMNT: u16 = 0xf4;
pub(super) const CV_CFL_ARM64: u16 = 0xf6;
pub(super) const CV_CFL_ARM64EC: u16 = 0xf8;
pub(super) const CV_CFL_ARM64X: u16 = 0xf9;

// Kinds of debug subsection.
pub(super) const DEBUG_S_LINES: u32 = 0xf2;
pub(super) const DEBUG_S_FILECHKSMS: u32 = 0xf4;
pub(super) const DEBUG_S_INLINEELINES: u32 = 0xf6;
pub(super) const DEBUG_S_CROSSSCOPEIMPORTS: u32 = 0xf7;
pub(super) const DEBUG_S_CROSSSCOPEEXPORTS: u32 = 0xf8;

/// Starts a table of inlined functions in which each also lists further source files.
pub(super) const CV_INLINEE_SOURCE_LINE_SIGNATURE_EX: u32 = 1;

/// The operations of binary annotations (`BA_OP_CodeOffset` and so on) that bear on code, files and lines.
pub(super) mod annotation {
    /// Pads the end of the record.
    pub const INVALID: u32 = 0;
    pub const CODE_OFFSET: u32 = 1;
    pub const CHANGE_CODE_OFFSET_BASE: u32 = 2;
    pub const CHANGE_CODE_OFFSET: u32 = 3;
    pub const CHANGE_CODE_LENGTH: u32 = 4;
    pub const CHANGE_FILE: u32 = 5;
    pub const CHANGE_LINE_OFFSET: u32 = 6;
    pub const CHANGE_CODE_OFFSET_AND_LINE_OFFSET: u32 = 11;
    pub const CHANGE_CODE_LENGTH_AND_CODE_OFFSET: u32 = 12;
}
