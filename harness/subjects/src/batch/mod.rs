//! Joins many programs into one module, since starting a tool costs more than its work on each of them.

mod split;

use phizz_case::{CaseFile, Input, Language};
use phizz_ir::{Builder, Format, Function, Linkage, Module, Op, Symbol, Type, Value};
pub(crate) use split::{Examiner, Pace, Verdicts};

/// After the number of a program, a dispatcher takes its integers, and then its floats.
const PASSED: [Type; 2] = [Type::I64, Type::F64];

pub(crate) struct Batch<'a> {
    pub(crate) cases: &'a [&'a CaseFile],
    pub(crate) module: Module,
    /// Bril runs only `@main`, so a batch gets one that picks a program by its first argument.
    pub(crate) has_dispatcher: bool,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(cases: &'a [&'a CaseFile], language: Language) -> Batch<'a> {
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
    pub(crate) fn prefix(&self, index: usize) -> String {
        if self.cases.len() == 1 { String::new() } else { format!("p{index}_") }
    }

    /// The index of the first program that has one of its names in `message`.
    fn program_named_in(message: &str) -> Option<usize> {
        let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.find_map(|word| word.strip_prefix('p')?.split_once('_')?.0.parse().ok())
    }

    /// Turns a call of one program into a call of the whole batch.
    pub(crate) fn input(&self, index: usize, input: &Input) -> Input {
        if !self.has_dispatcher {
            return Input {
                function: format!("{}{}", self.prefix(index), input.function).into(),
                ..input.clone()
            };
        }
        let arguments = |ty: Type| {
            let own = input.arguments.iter().filter(move |own| own.0.is_float() == ty.is_float());
            let numbers = own.map(|&(_, bits)| bits).chain(std::iter::repeat(0));
            numbers.take(self.most_params(ty)).map(move |bits| (ty, bits))
        };
        let all =
            [(Type::I64, index as u128)].into_iter().chain(PASSED.into_iter().flat_map(arguments));
        Input { function: "main".into(), arguments: all.collect() }
    }

    /// The whole batch as one case, for a failure that shows only beside the other programs.
    pub(crate) fn as_case(&self, index: usize) -> CaseFile {
        let runs = self.cases[index]
            .runs
            .iter()
            .map(|(input, _)| (self.input(index, input), None))
            .collect();
        CaseFile { module: self.module.clone(), runs, ..CaseFile::default() }
    }

    /// The most arguments that any program takes as a `ty`, which is one of [`PASSED`].
    fn most_params(&self, ty: Type) -> usize {
        let count = |(input, _): &(Input, _)| {
            input.arguments.iter().filter(|own| own.0.is_float() == ty.is_float()).count()
        };
        self.cases.iter().flat_map(|case| case.runs.first()).map(count).max().unwrap_or(0)
    }

    fn add_dispatcher(&mut self) {
        self.module.functions.values_mut().for_each(Function::split_vectors);
        let passed = PASSED.map(|ty| vec![ty; self.most_params(ty)]);
        let types = Vec::from_iter([Type::I64].into_iter().chain(passed.concat()));
        let mut code = Builder::new(Function::new("main", &types, &[]));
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
            let (integers, floats) = params[1..].split_at(passed[0].len());
            let (mut integers, mut floats) = (integers.iter(), floats.iter());
            operands.extend(callee.param_types().map_while(|ty| match ty.is_float() {
                true => floats.next().copied(),
                false => Some(code.resize(*integers.next()?, ty, false)),
            }));
            for result in code.values(Op::Call, callee.result_types(), &operands) {
                if code.ty(result).is_float() {
                    let newline = code.int(Type::I8, b'\n'.into());
                    code.effect(Op::Output(Format::Float), &[result]);
                    code.effect(Op::Output(Format::Byte), &[newline]);
                } else {
                    code.effect(Op::Output(Format::Line), &[result]);
                }
            }
            code.jump(done);
        }
        code.function.terminate(entry, Op::Switch, &cases, &targets);
        code.function.terminate(done, Op::Return, &[], &[]);
        self.module.functions.push(code.function);
    }
}
