//! The search for x64 epilogues, on forms that the lab's compilers do not write.
//!
//! The instructions are in the encodings of Visual C++ and GCC.

use super::{Scheme, records, x64};

/// `push rbx` and then `sub rsp, 32`.
const PUSH_AND_ALLOCATE: [u8; 6] = [0, 2, 6, 0x32, 2, 0x30];
/// `sub rsp, 128`.
const ALLOCATE: [u8; 4] = [0, 1, 4, 0xf2];

#[test]
fn an_epilogue_is_known_by_its_instructions() {
    type Bytes = &'static [u8];
    let cases: [(&str, Bytes, Bytes, Option<u32>); 8] = [
        ("add; pop; ret", &PUSH_AND_ALLOCATE, &[0x48, 0x83, 0xc4, 32, 0x5b, 0xc3], Some(4)),
        ("mov rsp, r11; pop; rep ret", &PUSH_AND_ALLOCATE, &[0x49, 0x8b, 0xe3, 0x5b, 0xf3, 0xc3], Some(3)),
        ("add; pop; jmp rax", &PUSH_AND_ALLOCATE, &[0x48, 0x83, 0xc4, 32, 0x5b, 0x48, 0xff, 0xe0], Some(4)),
        ("mov al, 0x5b; jmp", &PUSH_AND_ALLOCATE, &[0xb0, 0x5b, 0xeb, 2], None),
        ("cut short", &PUSH_AND_ALLOCATE, &[0x48, 0x83, 0xc4, 32, 0x5b], None),
        ("sub rsp, -128; ret", &ALLOCATE, &[0x48, 0x83, 0xec, 0x80, 0xc3], Some(4)),
        ("add; jmp", &ALLOCATE, &[0x48, 0x81, 0xc4, 128, 0, 0, 0, 0xe9, 0, 0, 0, 0], Some(7)),
        ("mov ebx, eax", &ALLOCATE, &[0x89, 0xc3], None),
    ];
    for (text, program, code, start) in cases {
        let mut starts = Vec::new();
        x64::EpilogueSearch::new(program).unwrap().find(code, &mut starts);
        assert_eq!(starts, Vec::from_iter(start), "{text}");
    }
}

#[test]
fn code_after_an_epilogue_has_the_whole_frame() {
    let rest = records(Scheme::X64, &(0x20..0x30), &x64::program_from(&PUSH_AND_ALLOCATE, 0x20));
    assert_eq!(rest, "STACK CFI INIT 20 10 .cfa: $rsp 48 + .ra: $rsp 40 + ^ $rbx: $rsp 32 + ^\n");
}
