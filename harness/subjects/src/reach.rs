//! Asks the solver for an input that enters a block which testing has not entered.
//!
//! Each such block is made to print, and the prover is told that this changes nothing. Its counterexample is the input.

use phizz_case::Reference;
use phizz_interpreter::Interpreter;
use phizz_ir::{Format, Op, Type};
use phizz_smt::edit::{self, EditVerdict};

use crate::tally::{EDIT_OPTIONS, load_z3};

pub fn solve_for_an_input(reference: &mut Reference<'_>) -> anyhow::Result<()> {
    let interpreter = Interpreter::new(reference.module, 0);
    let mut unreached = interpreter.blocks_not_reached(&reference.coverage(&interpreter));
    unreached.retain(|&(id, _)| !reference.module.functions[id].is_pure);
    if unreached.is_empty() {
        return Ok(());
    }
    let mut marked = reference.module.clone();
    for (id, block) in unreached {
        let function = &mut marked.functions[id];
        let mark = function.int(Type::I64, 0);
        function.append(block, Op::Output(Format::Line), &[mark], &[]);
        function.permute_body(block, |body| body.rotate_right(1));
    }
    load_z3()?;
    let verdict = edit::prove(reference.module, &marked, &EDIT_OPTIONS).map(|it| it.verdict);
    if let Ok(EditVerdict::Refuted(example)) = verdict {
        reference.offer(example.function, example.world.numbers());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arbitrary::Unstructured;

    use super::*;

    #[test]
    fn it_finds_an_input_that_chance_does_not() {
        let text = "export func @f(%x: i32, %y: i32) -> i32 {
              %m: i32 = mul %y, 977
              %s: i32 = xor %x, %m
              %t: i32 = add %s, %y
              %c: i1 = eq %t, 0x5EED1234
              %d: i1 = ugt %y, 1000
              %both: i1 = and %c, %d
              branch %both, rare, usual
            rare:
              return 1
            usual:
              return 0
            }";
        let module = phizz_ir::text::parse(text).unwrap();
        let mut bytes = [0; 4096];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        let mut reference = Reference::explore(&module, &mut Unstructured::new(&bytes));
        assert_eq!(reference.executed, module.instruction_count() - 1);
        solve_for_an_input(&mut reference).unwrap();
        assert_eq!(reference.executed, module.instruction_count());
    }
}
