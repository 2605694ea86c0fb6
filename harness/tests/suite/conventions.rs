//! What is demanded of a back end's code, shown on assembly that is written out.

use crate::back_ends::can_run;
use crate::scratch::Scratch;

const IDENTITY: &str = "; run: @f(5)\nexport func @f(%x: i64) -> i64 {\nreturn %x\n}";
const WIDEN: &str =
    "; run: @f(5)\nexport func @f(%x: i8) -> i64 {\n%y: i64 = zext %x\nreturn %y\n}";
const NARROW: &str =
    "; run: @f(4294967291)\nexport func @f(%x: i64) -> i32 {\n%y: i32 = trunc %x\nreturn %y\n}";
const FLOAT: &str = "; run: @f(1.5)\nexport func @f(%x: f32) -> f32 {\nreturn %x\n}";
const NAN: &str = "; run: @f(0xffc00005)\nexport func @f(%x: f32) -> f32 {\nreturn %x\n}";
const PRINT: &str =
    "; run: @f(65)\nexport func @f(%x: i64) -> i64 {\n%c: i8 = trunc %x\nputchar %c\nreturn %x\n}";
const STORE: &str =
    "; run: @f(5)\nexport global @g = i64 0\nexport func @f(%x: i64) {\nstore @g, %x\nreturn\n}";
const NINTH: &str = "; run: @f(1, 2, 3, 4, 5, 6, 7, 8, 9)
export func @f(%a: i64, %b: i64, %c: i64, %d: i64, %e: i64, %f: i64, %g: i64, %h: i64, %i: i64) -> i64 {\nreturn %i\n}";

/// Replays each program on a back end that always writes the same instructions for it. Each row ends with what phizz
/// should then say, or with nothing if the code is right.
fn hold(target: &str, rows: &[(&str, &str, &str)]) {
    for (program, code, complaint) in rows.iter().filter(|_| can_run(target)) {
        let data = ".data\n.globl g\n.balign 16\ng: .quad 0\n.size g, 8";
        let assembly =
            format!(".globl f\nf:\n{}\n.size f, .-f\n{data}\n", code.replace("; ", "\n"));
        // The back end is first tried on other programs, which name no `@case`.
        let script = format!(
            "grep -q @case && exec llvm-mc-22 -triple={target} -filetype=obj {} code.s; llc-22 -mtriple={target} -filetype=obj < probe.ll",
            if target == "riscv64" { "-mattr=+d -target-abi=lp64d" } else { "" }
        );
        let program = format!("{program}\nfunc @case() {{\nreturn\n}}");
        let probe = "define i64 @f() { ret i64 0 }";
        let scratch = Scratch::with(&[
            ("f.ssa", &program),
            ("code.s", &assembly),
            ("script", &script),
            ("probe.ll", probe),
        ]);
        let ran =
            scratch.run(&format!("phizz replay f.ssa --backend 'sh script' --target {target}"));
        ran.says(complaint).expect(i32::from(!complaint.is_empty()));
    }
}

#[test]
fn on_x86_64() {
    hold(
        "x86_64",
        &[
            (IDENTITY, "mov %rdi, %rax; ret", ""),
            (IDENTITY, "mov %rdi, %rax; mov %rdi, %r13; ret", "does not preserve a register (r13)"),
            (
                IDENTITY,
                "push $0x7f80; ldmxcsr (%rsp); pop %rax; mov %rdi, %rax; ret",
                "the floating-point mode",
            ),
            (IDENTITY, "mov %rdi, %rax; mov %rdi, 8(%rsp); ret", "writes to its caller's frame"),
            (IDENTITY, "mov (%rdi), %rax; ret", "SIGSEGV from a bad memory access"),
            (IDENTITY, "mov %rdi, %rax; std; ret", "the direction flag"),
            (IDENTITY, "mov %rdi, %rax; fld1; ret", "the floating-point mode or stack"),
            (
                IDENTITY,
                "push $0xf7f; fldcw (%rsp); pop %rax; mov %rdi, %rax; ret",
                "the floating-point mode",
            ),
            (IDENTITY, "jmp f", "runs out of fuel"),
            (IDENTITY, "call f", "runs out of stack"),
            (IDENTITY, "ud2", "SIGILL from a trap"),
            (WIDEN, "movzbl %dil, %eax; ret", ""),
            (WIDEN, "mov %edi, %eax; ret", "returns 5, but"),
            (PRINT, "push %rdi; call putchar; pop %rax; ret", ""),
            (PRINT, "push %rdi; call putchar; mov %rdi, %rax; pop %rdi; ret", "returns 65, but"),
            (PRINT, "push %rdi; 1: mov (%rsp), %rdi; call putchar; jmp 1b", "it prints \"AAAA"),
            (PRINT, "call putchar; mov $65, %eax; ret", "not aligned to 16 bytes"),
            (STORE, "mov %rdi, g(%rip); ret", ""),
            (STORE, "movq %rdi, %xmm0; movups %xmm0, g(%rip); ret", "writes outside a global"),
            (NAN, "push %rax; call __extendsftf2; call __trunctfsf2; pop %rax; ret", ""),
            (NINTH, "mov 24(%rsp), %rax; ret", ""),
        ],
    );
    if cfg!(target_arch = "x86_64") {
        hold(
            "x86_64",
            &[(
                IDENTITY,
                "mov $39, %eax; syscall; mov %rdi, %rax; ret",
                "SIGSYS from a system call",
            )],
        );
    }
}

#[test]
fn on_aarch64() {
    hold(
        "aarch64",
        &[
            (IDENTITY, "mov v8.d[1], x0; mov x18, x0; ret", ""),
            (IDENTITY, "fmov d8, x0; ret", "does not preserve a register (d8)"),
            (IDENTITY, "mov x29, x0; ret", "does not preserve a register (x29)"),
            (IDENTITY, "sub sp, sp, #16; ret", "does not preserve a register (sp)"),
            (IDENTITY, "ldr x0, [x0]; ret", "SIGSEGV from a bad memory access"),
            (IDENTITY, "nop", "an invalid instruction outside every function"),
            (IDENTITY, "b f", "runs out of fuel"),
            (IDENTITY, "udf #1", "SIGILL from a trap"),
            (WIDEN, "and x0, x0, #255; ret", ""),
            (WIDEN, "ret", "returns 5, but"),
            (PRINT, "stp x0, x30, [sp, #-16]!; bl putchar; ldp x0, x30, [sp], #16; ret", ""),
            (
                PRINT,
                "str x30, [sp, #-16]!; mov x9, x0; bl putchar; mov x0, x9; ldr x30, [sp], #16; ret",
                "returns 65, but",
            ),
            (NINTH, "ldr x0, [sp]; ret", ""),
        ],
    );
}

#[test]
fn on_riscv64() {
    hold(
        "riscv64",
        &[
            (IDENTITY, "mv s1, a0; ret", "does not preserve a register (s1)"),
            (IDENTITY, "fmv.d.x fs2, a0; ret", "does not preserve a register (fs2)"),
            (IDENTITY, "fsrmi 1; ret", "the floating-point mode"),
            (
                IDENTITY,
                ".option arch, +v; vsetivli zero, 2, e64, m2, ta, ma; vadd.vv v1, v1, v1; ret",
                "an invalid instruction at f+0x4",
            ),
            (IDENTITY, "unimp", "SIGILL from a trap"),
            (IDENTITY, "ld a0, 0(a0); ret", "SIGSEGV from a bad memory access"),
            (NARROW, "ret", "with sign extension"),
            (NARROW, "sext.w a0, a0; ret", "with zero extension"),
            (FLOAT, "fmv.s fa0, fa0; ret", ""),
            (FLOAT, "fmv.x.w a0, fa0; fmv.d.x fa0, a0; ret", "with ones"),
            (
                PRINT,
                "addi sp, sp, -16; sd ra, 0(sp); sd s0, 8(sp); mv s0, a0; call putchar; mv a0, s0; ld ra, 0(sp); ld s0, 8(sp); addi sp, sp, 16; ret",
                "",
            ),
            (
                PRINT,
                "addi sp, sp, -16; sd ra, 0(sp); fmv.d.x ft0, a0; call putchar; fmv.x.d a0, ft0; ld ra, 0(sp); addi sp, sp, 16; ret",
                "returns 65, but",
            ),
            (STORE, "sd a0, g, t0; ret", ""),
            (STORE, "sd a0, g, t0; sb zero, g-1, t0; ret", "writes outside a global"),
            (NINTH, "ld a0, 0(sp); ret", ""),
        ],
    );
}
