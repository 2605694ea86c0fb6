//! Decodes a *tape* of bytes into a program, for a fuzzer that mutates bytes.
//!
//! The other generators read one long stream, in which changing one byte changes how all later bytes are
//! read. A tape is instead a header followed by records of a fixed size. Each record is one statement
//! over a fixed set of variables. So any bytes are a program, and changing a record changes only that
//! statement.
//!
//! A record that jumps also ends its block, and names its targets by their distance. Backward jumps share
//! one fuel counter, and addresses are masked to stay inside their object, so every program is defined
//! and ends.

mod control;
mod mutate;
mod statements;

use cranelift_entity::EntityRef;
pub use mutate::mutate;
use phizz_ir::{
    Binary, Block, Builder, Datum, Format, FuncId, Function, Global, GlobalId, Linkage, Module, Op,
    Symbol, Type, Value,
};

/// The size of the header, which `decode` skips. The caller uses it to choose a configuration.
pub const HEADER_BYTES: usize = 32;
pub const RECORD_BYTES: usize = 16;
/// Records after this many are ignored.
const MOST_RECORDS: usize = 255;

const VARIABLES: [Type; 16] = {
    use Type as T;
    [
        T::I64,
        T::I64,
        T::I32,
        T::I64,
        T::I32,
        T::I8,
        T::I64,
        T::I16,
        T::I32,
        T::I64,
        T::I8,
        T::I16,
        T::I64,
        T::I32,
        T::I64,
        T::I1,
    ]
};
/// The parameter counts. The helper has more than can be passed in registers.
const MAIN_PARAMS: usize = 4;
const HELPER_PARAMS: usize = 8;
const RESULTS: usize = 2;

const HELPER: usize = 0;
/// An access starts within this many bytes of the one global.
const WINDOW: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Binary,
    Unary,
    Copy,
    Swap,
    Select,
    Divide,
    Check,
    Load,
    Store,
    Print,
    Call,
    Phi,
    Branch,
    Jump,
    Switch,
    Helper,
}

/// A record's first byte picks its kind. Each weight is the number of byte values that give that kind.
const KINDS: [(u8, Kind); 16] = [
    (62, Kind::Binary),
    (10, Kind::Unary),
    (24, Kind::Copy),
    (12, Kind::Swap),
    (14, Kind::Select),
    (8, Kind::Divide),
    (4, Kind::Check),
    (14, Kind::Load),
    (14, Kind::Store),
    (10, Kind::Print),
    (8, Kind::Call),
    (14, Kind::Phi),
    (40, Kind::Branch),
    (8, Kind::Jump),
    (10, Kind::Switch),
    (4, Kind::Helper),
];

#[derive(Clone, Copy)]
struct Record {
    kind: Kind,
    /// Which operation of that kind.
    variant: u8,
    /// The variable that it assigns.
    to: u8,
    operands: [u8; 3],
    /// The bytes that constant operands and jump targets are made from.
    rest: [u8; 10],
}

impl Record {
    fn new(bytes: &[u8]) -> Record {
        let [first, variant, to, a, b, c, rest @ ..]: [u8; RECORD_BYTES] =
            std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        let mut kinds =
            KINDS.iter().flat_map(|&(weight, kind)| std::iter::repeat_n(kind, weight.into()));
        Record {
            kind: kinds.nth(first.into()).expect("the weights add up to 256"),
            variant,
            to,
            operands: [a, b, c],
            rest,
        }
    }
}

struct Writer {
    code: Builder,
    /// Each variable that has been mentioned.
    variables: [Option<Value>; VARIABLES.len()],
    /// One block to start in, one after each record that jumps, and one to return from.
    blocks: Vec<Block>,
    /// How many more times it may jump back.
    fuel: Option<Value>,
    may_call: bool,
}

/// Decodes a whole tape. The records after the first `Helper` form a function that `@main` may call.
pub fn decode(tape: &[u8]) -> Module {
    let records: Vec<Record> = tape
        .get(HEADER_BYTES..)
        .unwrap_or_default()
        .chunks(RECORD_BYTES)
        .take(MOST_RECORDS)
        .map(Record::new)
        .collect();
    let (main, helper) =
        records.split_at(records.iter().take_while(|record| record.kind != Kind::Helper).count());
    let mut module = Module::default();
    let word = |index: u128| {
        Datum::Int(Type::I64, (index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) & Type::I64.mask())
    };
    module.globals.push(Global::new(
        "g",
        Linkage::Exported,
        (0..=WINDOW as u128 / 8).map(word).collect(),
    ));
    module.functions.push(function("helper", HELPER_PARAMS, helper));
    module.functions.push(function("main", MAIN_PARAMS, main));
    let mut module = module.part(module.exported_functions().map(|(id, _)| Symbol::Function(id)));
    module.canonicalize();
    module
}

fn function(name: &str, params: usize, records: &[Record]) -> Function {
    let (mut function, is_main) =
        (Function::new(name, &VARIABLES[..params], &VARIABLES[..RESULTS]), params == MAIN_PARAMS);
    function.linkage = if is_main { Linkage::Exported } else { Linkage::Internal };
    let jumps = records.iter().filter(|record| record.kind.jumps()).count();
    let blocks = (0..jumps + 2).map(|_| function.add_block()).collect();
    let mut writer = Writer {
        code: Builder::new(function),
        variables: Default::default(),
        blocks,
        fuel: None,
        may_call: is_main,
    };
    writer.body(records);
    writer.epilogue();
    writer.code.function
}

impl Writer {
    /// The variable that `byte` names. On first use it is initialized in the entry block, to a parameter,
    /// a parameter plus a number, or a number.
    fn variable(&mut self, byte: u8) -> Value {
        let index = usize::from(byte) % VARIABLES.len();
        *self.variables[index].get_or_insert_with(|| {
            let (code, ty) = (&mut self.code, VARIABLES[index]);
            let (params, entry) = (code.function.params().to_vec(), code.function.cfg().entry());
            let current = std::mem::replace(&mut code.block, entry);
            let first = match params.get(index) {
                Some(&param) => param,
                None if index.is_multiple_of(3) => {
                    let number = code.int(ty, index as i128);
                    code.value(Op::Copy, ty, &[number])
                }
                None => {
                    let param = code.resize(params[index % params.len()], ty, true);
                    code.binary_with(Binary::Add, param, index as i128)
                }
            };
            code.block = current;
            first
        })
    }

    /// Makes every variable observable, by returning the first ones and printing the others.
    fn epilogue(&mut self) {
        let results: [Value; RESULTS] = std::array::from_fn(|index| self.variable(index as u8));
        for &value in self.variables[RESULTS..].iter().flatten() {
            self.code.effect(Op::Output(Format::Line), &[value]);
        }
        self.code.terminate(Op::Return, &results, &[]);
        self.code.block = self.code.function.cfg().entry();
        self.code.jump(self.blocks[0]);
    }

    fn helper(&mut self) -> Value {
        self.code.address_of(Symbol::Function(FuncId::new(HELPER)))
    }

    fn global(&mut self) -> Value {
        self.code.address_of(Symbol::Global(GlobalId::new(0)))
    }
}
