//! Prints the instructions that are chosen for operations on floats and vectors.

use cranelift_codegen::ir::{self as clif, Opcode};
use phizz_ir::{Inst, Type, Value};

use super::Writer;
use crate::clif::numeric::{Emitter, Instruction};
use crate::clif::types::{literal, type_of};
use crate::names::commas;

impl Writer<'_> {
    /// Whether an operand of `inst` is the address of a global, which cannot be written.
    pub(super) fn has_global(&self, inst: Inst) -> bool {
        let is_global = |&operand: &Value| self.function.as_global(self.origin(operand)).is_some();
        self.function.operands(inst).iter().any(is_global)
    }

    /// Makes `name` the name of `value`. If the text has already used another, that becomes an alias.
    pub(super) fn identify(&mut self, value: Value, name: clif::Value) {
        match self.names[value] {
            Some(used) => self.line(format_args!("{used} -> {name}")),
            None => self.names[value] = Some(name),
        }
    }
}

impl Emitter for Writer<'_> {
    type Value = clif::Value;

    fn operand(&mut self, value: Value) -> clif::Value {
        Writer::operand(self, value).expect("it is no global, and the types have been checked")
    }

    fn emit(
        &mut self,
        instruction: Instruction,
        ty: clif::Type,
        operands: &[clif::Value],
    ) -> clif::Value {
        let list = commas(operands.iter().map(ToString::to_string));
        let (opcode, rest) = match instruction {
            Instruction::Plain(opcode) => (opcode, list),
            Instruction::Constant(bits) => {
                let own = type_of(ty).expect("it was made from one of ours");
                let name = match own {
                    Type::Float(_) => format!("{ty}const"),
                    Type::Vector(..) => format!("vconst.{ty}"),
                    _ => format!("iconst.{ty}"),
                };
                return self.temporary(format_args!("{name} {}", literal(own, bits)));
            }
            Instruction::IntCompare(cond) => (Opcode::Icmp, format!("{cond} {list}")),
            Instruction::FloatCompare(cond) => (Opcode::Fcmp, format!("{cond} {list}")),
            Instruction::Bitcast => (Opcode::Bitcast, format!("little {list}")),
            Instruction::ExtractLane(index) => (Opcode::Extractlane, format!("{list}, {index}")),
            Instruction::InsertLane(index) => (Opcode::Insertlane, format!("{list}, {index}")),
            Instruction::Shuffle(indices) => {
                let indices = indices.map(|index| index.to_string()).join(" ");
                (Opcode::Shuffle, format!("{list}, [{indices}]"))
            }
        };
        let rules = opcode.constraints();
        let is_inferred = !rules.is_polymorphic()
            || rules.use_typevar_operand() && operands.iter().all(|&it| self.defined.contains(it));
        let suffix = if is_inferred { String::new() } else { format!(".{ty}") };
        self.temporary(format_args!("{opcode}{suffix} {rest}"))
    }
}
