//! Joins many programs into one module, since starting a tool costs more than its work on each of them.

use phizz_case::{CaseFile, Input, Language};
use phizz_ir::{Builder, Format, Function, Linkage, Module, Op, Symbol, Type, Value};

pub(super) struct Batch<'a> {
    pub(super) cases: &'a [&'a CaseFile],
    pub(super) module: Module,
    /// Bril runs only `@main`, so a batch gets one that picks a program by its first argument.
    pub(super) has_dispatcher: bool,
}

impl<'a> Batch<'a> {
    pub(super) fn new(cases: &'a [&'a CaseFile], language: Language) -> Batch<'a> {
        let mut batch = Batch {
            cases,
            module: Module::default(),
            has_dispatcher: language.is_bril() && cases.len() > 1,
        };
        for (index, case) in cases.iter().enumerate() {
            batch.module.append(&case.module, &batch.prefix(index));
        }
        if batch.has_dispatcher {
            batch.add_dispatcher();
        }
        batch
    }

    /// The prefix of the names in the program at `index`.
    pub(super) fn prefix(&self, index: usize) -> String {
        if self.cases.len() == 1 { String::new() } else { format!("p{index}_") }
    }

    /// Turns a call of one program into a call of the whole batch.
    pub(super) fn input(&self, index: usize, input: &Input) -> Input {
        if !self.has_dispatcher {
            return Input {
                function: format!("{}{}", self.prefix(index), input.function).into(),
                ..input.clone()
            };
        }
        let numbers = [index as u128].into_iter().chain(input.bits()).chain(std::iter::repeat(0));
        Input {
            function: "main".into(),
            arguments: numbers.take(1 + self.most_params()).map(|bits| (Type::I64, bits)).collect(),
        }
    }

    /// The whole batch as one case, for a failure that shows only beside the other programs.
    pub(super) fn as_case(&self, index: usize) -> CaseFile {
        let runs = self.cases[index]
            .runs
            .iter()
            .map(|(input, _)| (self.input(index, input), None))
            .collect();
        CaseFile { module: self.module.clone(), runs, ..CaseFile::default() }
    }

    fn most_params(&self) -> usize {
        self.cases
            .iter()
            .flat_map(|case| case.runs.first())
            .map(|(input, _)| input.arguments.len())
            .max()
            .unwrap_or(0)
    }

    fn add_dispatcher(&mut self) {
        let mut code =
            Builder::new(Function::new("main", &vec![Type::I64; 1 + self.most_params()], &[]));
        code.function.linkage = Linkage::Exported;
        let (params, entry, done) =
            (code.function.params().to_vec(), code.block, code.function.add_block());
        let (mut cases, mut targets) = (vec![params[0]], vec![done]);
        for index in 0..self.cases.len() {
            let Some(id) = self.module.function_named(&(self.prefix(index) + "main")) else {
                continue;
            };
            let callee = &self.module.functions[id];
            code.block = code.function.add_block();
            cases.push(code.int(Type::I64, index as i128));
            targets.push(code.block);
            let mut operands: Vec<Value> = vec![code.address_of(Symbol::Function(id))];
            operands.extend(
                callee
                    .param_types()
                    .zip(&params[1..])
                    .map(|(ty, &param)| code.resize(param, ty, false)),
            );
            for result in code.values(Op::Call, callee.result_types(), &operands) {
                code.effect(Op::Output(Format::Line), &[result]);
            }
            code.jump(done);
        }
        code.function.terminate(entry, Op::Switch, &cases, &targets);
        code.function.terminate(done, Op::Return, &[], &[]);
        self.module.functions.push(code.function);
    }
}
