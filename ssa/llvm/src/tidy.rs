//! Gives a module the names that a person would give it.

use rustc_hash::FxHashMap;

use crate::rules::callee;
use crate::{Function, Instruction, Module, Name, Op, Operand, PartMut, Type, Value, Walk};

/// What a result is called: after its operation, or after the function that gives it.
fn stem(instruction: &Instruction) -> &str {
    match &instruction.op {
        Op::ICmp(..) | Op::FCmp(..) => "cmp",
        Op::Select(_) => "sel",
        Op::GetElementPtr { .. } => "gep",
        Op::Alloca { .. } => "slot",
        Op::ExtractElement(_) | Op::ExtractValue(..) => "ext",
        Op::InsertElement(_) | Op::InsertValue(..) => "ins",
        Op::ShuffleVector(_) => "shuffle",
        op => {
            let intrinsic =
                op.call().and_then(callee).and_then(|it| it.as_str().strip_prefix("llvm."));
            intrinsic.and_then(|name| name.split('.').next()).unwrap_or(op.opcode())
        }
    }
}

impl Function {
    fn tidy_names(&mut self) {
        let (mut counts, mut names) = (FxHashMap::<String, u32>::default(), FxHashMap::default());
        let mut rename = |name: &mut Name, stem: &str| {
            let count = counts.entry(stem.to_owned()).and_modify(|count| *count += 1).or_insert(1);
            let new = if *count == 1 { stem.to_owned() } else { format!("{stem}.{count}") };
            names.insert(std::mem::replace(name, new.as_str().into()), name.clone());
        };
        let (mut numbers, mut pointers) =
            (["x", "y", "z"].iter().cycle(), ["p", "q"].iter().cycle());
        for parameter in &mut self.parameters {
            let is_pointer = matches!(parameter.ty, Type::Pointer { .. });
            let stem = if is_pointer { pointers.next() } else { numbers.next() };
            rename(&mut parameter.name, stem.expect("they go round"));
        }
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let stem_of_block = if index == 0 { "entry".to_owned() } else { format!("bb{index}") };
            rename(&mut block.name, &stem_of_block);
            for instruction in &mut block.instructions {
                let stem = stem(instruction).to_owned();
                instruction.result.iter_mut().for_each(|name| rename(name, &stem));
            }
        }
        self.walk_mut(&mut |part| match part {
            PartMut::Label(name) | PartMut::Operand(Operand { value: Value::Local(name), .. }) => {
                *name = names.get(name).unwrap_or(name).clone()
            }
            _ => {}
        });
    }
}

impl Module {
    /// Renames the local values and blocks, unless the address of a block is taken.
    pub fn tidy_names(&mut self) {
        let mut names_a_block = false;
        self.walk_mut(&mut |part| {
            names_a_block |=
                matches!(part, PartMut::Operand(Operand { value: Value::BlockAddress { .. }, .. }))
        });
        let definitions = self.functions.iter_mut().filter(|function| !function.is_declaration());
        definitions.filter(|_| !names_a_block).for_each(Function::tidy_names);
    }
}
