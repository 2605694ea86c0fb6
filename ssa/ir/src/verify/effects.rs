//! Verifies where effects may appear. A pure function has none, and in a block that ends in `try` none
//! may follow the operation that is caught.

use super::{Checked, Place, Verifier, Violation};
use crate::{Form, Inst, Op};

impl Verifier<'_> {
    pub(super) fn check_handlers(&self) -> Checked {
        let function = self.function;
        for &block in function.cfg().blocks() {
            let Some(caught) = function.caught_in(block) else { continue };
            let (body, state) =
                (function.body(block), function.memory_step(caught).map(|(_, after)| after));
            if let Some(&other) =
                body.iter().find(|&&inst| inst != caught && function.op(inst).is_fragile())
            {
                return Err(self.blame(
                    other,
                    "may trap too, but a block that ends in `try` has one fragile operation",
                ));
            }
            let later: Option<&Inst> = match function.form() {
                Form::Ordered => body
                    .iter()
                    .rev()
                    .take_while(|&&inst| inst != caught)
                    .find(|&&inst| function.op(inst).takes_memory()),
                Form::Graph => body.iter().find(|&&inst| {
                    function.operands(inst).iter().any(|&operand| Some(operand) == state)
                }),
            };
            if let Some(&later) = later {
                return Err(self.blame(
                    later,
                    "follows the operation that is caught, which has to be the block's last effect",
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_purity(&self) -> Checked {
        if !self.function.is_pure {
            return Ok(());
        }
        if self.function.result_types().len() != 1 {
            return Err(Violation(Place::Declaration, "a pure function has one result".to_owned()));
        }
        let effect = self
            .insts
            .iter()
            .find(|row| row.op.takes_memory() && !matches!(row.op, Op::Return | Op::Unreachable));
        effect.map_or(Ok(()), |row| {
            Err(self.blame(row.inst, "has an effect, but the function is pure"))
        })
    }
}
