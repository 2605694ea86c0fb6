//! The names, classes and widths of machine registers, in move files.

use crate::binary::{Ran, phizz_on};

fn prove(file: &str) -> Ran {
    phizz_on("prove moves -", file.replace(';', "\n"))
}

#[test]
fn a_part_of_a_register_is_that_register() {
    for (whole, part) in [
        ("rax", "eax"),
        ("rax", "al"),
        ("%rsi", "SI"),
        ("rsp", "esp"),
        ("r8", "r8d"),
        ("R15", "$r15b"),
        ("x0", "w0"),
        ("sp", "wsp"),
        ("rax", "RAX"),
    ] {
        let spoiled = format!("want a={whole} {part}=7; mov {part}, 7; mov a, {whole}");
        let right = format!("want a={whole} {part}=7; mov a, {whole}; mov {part}, 7");
        prove(&spoiled).expect(1);
        prove(&right).expect(0);
        prove(&format!("want {whole}=a; scratch {part}")).expect(2).says("is also a destination");
        let move_problem = format!("; resolve: want {whole}=a {part}=b\n");
        phizz_on("replay -", move_problem).expect(2).says("two sources");
    }
}

#[test]
fn a_narrow_name_narrows_its_move() {
    let said = prove("want rax=rbx; mov eax, ebx").expect(1).stdout;
    assert!(said.contains("`mov.32 rax, rbx`"), "{said}");
    prove("want [0]=[8]; scratch w1; mov w1, [8]; mov [0], w1").expect(1);
    prove("want eax=ebx ebx=eax; swap rax, rbx").expect(0);
    prove("want [0]=eax [4]=ebx; mov [0], eax; mov [4], ebx").expect(0);
    prove("want x0=0; mov w0, wzr").expect(0);
    prove("want ah=bh; mov ah, bh").expect(0);
    prove("want a=A; mov a, a").expect(1);
    phizz_on("replay -", "; resolve: want eax=ebx rbx=rax; scratch rcx\n").expect(0);
}

#[test]
fn an_overlap_that_a_move_cannot_express_is_refused() {
    for (one, other) in [
        ("rax", "ah"),
        ("al", "ah"),
        ("rsp", "sp"),
        ("xmm3", "ymm3"),
        ("d0", "s0"),
        ("x30", "lr"),
        ("x10", "a0"),
        ("f10", "fa0"),
        ("r14", "lr"),
    ] {
        let both = format!("`{one}` and `{other}` are in one register");
        prove(&format!("want {one}=1 {other}=2")).expect(2).says(&both);
    }
    prove("want rax=ebx").expect(2).says("`ebx` has 32 bits, and this move has 64");
    prove("want a=b; scratch cl; mov rcx, b; mov a, rcx").expect(2).says("only `cl` is scratch");
    prove("want a=b; mov xzr, b").expect(2).says("always 0");
}

#[test]
fn a_vector_needs_a_temporary_of_its_own_width() {
    let swap = |scratch: &str, temporary: &str, width: &str| {
        let steps = format!(
            "mov{width} {temporary}, xmm0; mov.128 xmm0, xmm1; mov{width} xmm1, {temporary}"
        );
        prove(&format!("want.128 xmm0=xmm1 xmm1=xmm0; scratch {scratch}; {steps}"))
    };
    swap("xmm2", "xmm2", ".128").expect(0);
    swap("[0] [8]", "[0]", ".128").expect(0);
    for (temporary, width) in [("rax", ".128"), ("rax", ""), ("xmm2", ""), ("[0]", "")] {
        let said = swap(temporary, temporary, width).expect(1).stdout;
        assert!(
            said.contains("128 bits of the old xmm0, but holds only its low 64 bits"),
            "{said}"
        );
    }
    let said = swap("[0]", "[0]", ".128").expect(1).stdout;
    assert!(said.contains("[8] should hold"), "{said}");
}

#[test]
fn a_scratch_register_frees_only_its_own_class() {
    let through = |temporary: &str| {
        prove(&format!("want [0]=[8]; scratch r11; mov {temporary}, [8]; mov [0], {temporary}"))
    };
    through("r11").expect(0);
    let said = through("xmm11").expect(1).stdout;
    assert!(said.contains("xmm11 should hold the old xmm11"), "{said}");
}

#[test]
fn upper_halves_count_once_a_move_has_128_bits() {
    let borrow = "scratch [0]; mov [0], xmm0; mov xmm0, [8]; mov [16], xmm0; mov xmm0, [0]";
    prove(&format!("want [16]=[8]; {borrow}")).expect(0);
    prove(&format!("want [16]=[8] xmm1.128=xmm1; {borrow}")).expect(1);
    prove("want q0.128=0; xor.128 q0, q0").expect(0);
    prove("want rax.128=xmm0").expect(2).says("holds 128 bits");
    prove("want xmm0.128=-1").expect(2).says("all that a constant holds");
}

#[test]
fn the_resolver_takes_both_classes() {
    let problem = "; resolve: want xmm0=[0] [0].8=rax rax=[8] [8].32=xmm0 xmm1=7; scratch xmm2\n";
    phizz_on("replay -", problem).expect(0);
    phizz_on("replay -", "; resolve: want.128 xmm0=xmm1\n").expect(2).says("up to 64 bits");
}
