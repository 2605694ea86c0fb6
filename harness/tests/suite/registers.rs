//! Two names of one machine register, in move files.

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
