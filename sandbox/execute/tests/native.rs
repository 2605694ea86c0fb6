//! Tests that the sandbox notices each way in which machine code can misbehave.

use std::time::Duration;

use phizz_execute::{Call, CallResult, Exit, Image, Resource, Runner};
use phizz_ir::runtime::{Executable, Service};
use phizz_ir::{Format, TrapKind};

const RET: u8 = 0xC3;

fn run(runner: &mut Runner, code: impl Fn(&Image) -> Vec<u8>) -> CallResult {
    let module = phizz_ir::text::parse(
        "export global @g = i32 7\nexport func @f(%x: i8) -> i64 {\nreturn 0\n}",
    )
    .unwrap();
    let image = Image::new(&module);
    let executable = Executable { code: code(&image), ..Executable::default() };
    let call = Call { function: module.function_named("f").unwrap(), arguments: &[5] };
    runner
        .run(&module, &image, &executable, &[call], Duration::from_millis(500), 100)
        .unwrap()
        .remove(0)
}

/// Runs `code` and returns how it ended, after checking that the runner still works.
fn exit(code: impl Fn(&Image) -> Vec<u8>) -> Exit {
    let mut runner = Runner::default();
    let exit = run(&mut runner, code).exit;
    assert_eq!(run(&mut runner, |_| vec![0xB8, 42, 0, 0, 0, RET]).exit, Exit::Returned(vec![42]));
    exit
}

/// `mov rax, address`, and then `rest`.
fn with_rax(address: u64, rest: &[u8]) -> Vec<u8> {
    [&[0x48, 0xB8][..], &address.to_le_bytes(), rest].concat()
}

fn global(image: &Image) -> u64 {
    *image.addresses.globals.values().next().unwrap()
}

#[track_caller]
fn assert_crashed(exit: Exit, what: &str) {
    assert_eq!(exit, Exit::Crashed(what.to_owned()));
}

#[track_caller]
fn assert_corrupted(exit: Exit, what: &str) {
    assert_eq!(exit, Exit::Corrupted(what.to_owned()));
}

#[test]
fn faults_are_crashes() {
    // mov byte [rax], 1
    assert_crashed(
        exit(|_| with_rax(0, &[0xC6, 0x00, 1])),
        "SIGSEGV from a bad memory access at code offset 0xa",
    );
    assert_crashed(
        exit(|image| with_rax(image.addresses.code, &[0xC6, 0x00, 1])),
        "SIGSEGV from a bad memory access at code offset 0xa",
    );
    // xor esp, esp; ret
    assert_crashed(
        exit(|_| vec![0x31, 0xE4, RET]),
        "SIGSEGV from a bad memory access at code offset 0x2",
    );
    // xor ecx, ecx; div ecx
    assert_crashed(
        exit(|_| vec![0x31, 0xC9, 0xF7, 0xF1]),
        "SIGFPE from a division fault at code offset 0x2",
    );
    assert_crashed(
        exit(|_| vec![0x0F, 0x0B]),
        "SIGILL from an invalid instruction at code offset 0x0",
    );
}

#[test]
fn code_that_sets_the_trap_flag_crashes_at_once() {
    // pushfq; or qword [rsp], 0x40100; popfq; nop
    let code = [0x9C, 0x48, 0x81, 0x0C, 0x24, 0x00, 0x01, 0x04, 0x00, 0x9D, 0x90, RET];
    assert!(matches!(exit(|_| code.to_vec()), Exit::Crashed(what) if what.contains("SIGTRAP")));
}

#[test]
fn a_system_call_is_refused() {
    let getpid = 39;
    assert_crashed(
        exit(|_| with_rax(getpid, &[0x0F, 0x05, RET])),
        "SIGSYS from a system call at code offset 0xc",
    );
}

#[test]
fn an_endless_loop_is_stopped() {
    assert_eq!(exit(|_| vec![0xEB, 0xFE]), Exit::Exhausted(Resource::Time));
}

#[test]
fn a_stack_overflow_is_a_limit() {
    // sub rsp, 0x1000000; push rax; and again
    assert_eq!(
        exit(|_| vec![0x48, 0x81, 0xEC, 0, 0, 0, 1, 0x50, 0xEB, 0xF6]),
        Exit::Exhausted(Resource::Stack)
    );
}

#[test]
fn stray_writes_are_noticed() {
    for offset in [-1, 4] {
        assert_corrupted(
            exit(|image| {
                with_rax(global(image).wrapping_add_signed(offset), &[0xC6, 0x00, 1, RET])
            }),
            "writes outside a global",
        );
    }
    // mov byte [rsp + 16], 1
    assert_corrupted(exit(|_| vec![0xC6, 0x44, 0x24, 16, 1, RET]), "writes to its caller's frame");
    // mov edi, 3; push rax; call rax; pop rcx; mov byte [rax + 3], 1
    let overrun = [0xBF, 3, 0, 0, 0, 0x50, 0xFF, 0xD0, 0x59, 0xC6, 0x40, 3, 1, RET];
    assert_corrupted(
        exit(|image| with_rax(image.addresses.service(Service::Alloc), &overrun)),
        "writes outside a heap object",
    );
}

#[test]
fn the_calling_convention_is_checked() {
    // xor ebx, ebx
    assert_corrupted(exit(|_| vec![0x31, 0xDB, RET]), "does not preserve rbx");
    // call rax, with nothing pushed
    let print = |image: &Image| {
        with_rax(image.addresses.service(Service::Output(Format::Line)), &[0xFF, 0xD0, RET])
    };
    assert_corrupted(exit(print), "makes a call with the stack not aligned to 16 bytes");
}

#[test]
fn what_code_has_no_right_to_is_junk() {
    // mov rax, rdi
    let Exit::Returned(argument) = exit(|_| vec![0x48, 0x89, 0xF8, RET]) else { panic!() };
    assert!(argument[0] as u8 == 5 && argument[0] >> 8 != 0);
    // mov rax, [rsp - 64]
    assert_ne!(exit(|_| vec![0x48, 0x8B, 0x44, 0x24, 0xC0, RET]), Exit::Returned(vec![0]));
    // xor esi, esi; push rax; call rax; pop rcx; mov rax, rsi
    let across_call = [0x31, 0xF6, 0x50, 0xFF, 0xD0, 0x59, 0x48, 0x89, 0xF0, RET];
    let after = exit(|image| {
        with_rax(image.addresses.service(Service::Output(Format::Byte)), &across_call)
    });
    assert!(matches!(after, Exit::Returned(rsi) if rsi != [0]));
}

#[test]
fn a_trap_keeps_the_globals_so_far() {
    // mov byte [rax], 9; mov edi, kind; push rax; call the trap service
    let code = |image: &Image| {
        let trap = with_rax(image.addresses.service(Service::Trap), &[0xFF, 0xD0]);
        [
            with_rax(global(image), &[0xC6, 0x00, 9, 0xBF, TrapKind::Bounds as u8, 0, 0, 0, 0x50]),
            trap,
        ]
        .concat()
    };
    let outcome = run(&mut Runner::default(), code);
    assert_eq!(
        (outcome.exit, outcome.globals),
        (Exit::Trapped(TrapKind::Bounds), vec![vec![9, 0, 0, 0].into()])
    );
}

/// Runs `code` as a function with this `signature`.
fn call_as(signature: &str, arguments: &[u128], code: &[u8]) -> Exit {
    let text = format!("export func @f{signature} {{\nunreachable\n}}");
    let module = phizz_ir::text::parse(&text).unwrap();
    let executable = Executable { code: code.to_vec(), ..Executable::default() };
    let call = Call { function: module.function_named("f").unwrap(), arguments };
    let time = Duration::from_millis(500);
    let outcomes =
        Runner::default().run(&module, &Image::new(&module), &executable, &[call], time, 0);
    outcomes.unwrap().remove(0).exit
}

#[test]
fn floats_and_integers_are_counted_apart() {
    // mov rax, rdi; movaps xmm0, xmm1
    let code = [0x48, 0x89, 0xF8, 0x0F, 0x28, 0xC1, RET];
    let exit = call_as("(%a: f64, %b: i64, %c: f64) -> i64, f64", &[1, 2, 3], &code);
    assert_eq!(exit, Exit::Returned(vec![2, 3]));
    // The ninth float is on the stack: movsd xmm0, [rsp + 8]
    let code = [0xF2, 0x0F, 0x10, 0x44, 0x24, 8, RET];
    let exit =
        call_as("(%a: f64x8, %b: i8, %c: f64) -> f64x2", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10], &code);
    assert_eq!(exit, Exit::Returned(vec![10, 2]));
}

#[test]
fn xmm_registers_hold_junk() {
    // movq rax, xmm0; movhlps xmm0, xmm0
    let code = [0x66, 0x48, 0x0F, 0x7E, 0xC0, 0x0F, 0x12, 0xC0, RET];
    let Exit::Returned(halves) = call_as("(%x: f32) -> i64, f64", &[5], &code) else { panic!() };
    assert!(halves[0] as u32 == 5 && halves[0] >> 32 != 0 && halves[1] != 0);
    // xorps xmm15, xmm15; push rax; call rax; pop rcx; movq rax, xmm15
    let across_call =
        [0x45, 0x0F, 0x57, 0xFF, 0x50, 0xFF, 0xD0, 0x59, 0x66, 0x4C, 0x0F, 0x7E, 0xF8, RET];
    let after = exit(|image| {
        with_rax(image.addresses.service(Service::Output(Format::Byte)), &across_call)
    });
    assert!(matches!(after, Exit::Returned(xmm15) if xmm15 != [0]));
}

#[test]
fn only_the_status_bits_of_mxcsr_may_change() {
    // push value; ldmxcsr [rsp]; pop rax
    let set = |low: u8, high: u8| vec![0x68, low, high, 0, 0, 0x0F, 0xAE, 0x14, 0x24, 0x58, RET];
    assert_eq!(exit(|_| set(0xA0, 0x1F)), Exit::Returned(vec![0x1FA0]));
    assert_corrupted(exit(|_| set(0x80, 0x9F)), "does not preserve the control bits of MXCSR");
}
