//! Gives each function that is called from outside a signature that the psABI covers.
//!
//! No psABI says how an `i5`, a `<3 x i16>` or several results are passed. Such a function gets an *entry*, which the
//! back end compiles too. That takes the plain parameters as they are, and a buffer for the rest and for the results.

use std::sync::Arc;

use phizz_case::CaseFile;
use phizz_ir::{Builder, FuncId, Function, Linkage, Module, Op, Symbol, Type, Value};

use crate::dialect::unused_name;

/// How phizz calls one function.
pub(super) struct Entry {
    /// The function's own name, and that of the function which phizz calls.
    pub(super) function: Arc<str>,
    pub(super) name: Arc<str>,
    /// For each lane of the parameters, whether it is in the buffer.
    is_buffered: Vec<bool>,
}

fn is_plain(ty: Type) -> bool {
    matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Ptr | Type::F32 | Type::F64)
}

/// A vector of whole bytes has its lanes one after another, as the buffer does. Any other goes lane by lane.
fn pieces(ty: Type) -> Vec<Type> {
    if is_plain(ty.lane()) && ty.lane() != Type::I1 { vec![ty] } else { ty.lanes().collect() }
}

/// `case` with the entries that its runs need, and how each of its functions is then called.
pub(super) fn with_entries(case: &CaseFile) -> (CaseFile, Vec<Entry>) {
    let (mut whole, mut entries) = (case.clone(), Vec::<Entry>::new());
    for (input, _) in &case.runs {
        let is_new = entries.iter().all(|entry| entry.function != input.function);
        if let Some(id) = case.module.function_named(&input.function).filter(|_| is_new) {
            entries.push(Entry::add(&mut whole.module, id));
        }
    }
    (whole, entries)
}

impl Entry {
    fn add(module: &mut Module, id: FuncId) -> Entry {
        module.functions[id].linkage = Linkage::Exported;
        let function = &module.functions[id];
        let (params, results) = (Vec::from_iter(function.param_types()), function.result_types());
        let is_buffered =
            params.iter().flat_map(|&ty| ty.lanes().map(move |_| !is_plain(ty))).collect();
        let mut entry =
            Entry { function: function.name.clone(), name: function.name.clone(), is_buffered };
        if results.len() > 1 || !params.iter().chain(results).copied().all(is_plain) {
            entry.name = unused_name(module, &format!("{}_entry", function.name)).into();
            module.functions.push(adapter(&entry.name, id, &params, results));
        }
        entry
    }

    pub(super) fn is_direct(&self) -> bool {
        self.name == self.function
    }

    /// Splits the lanes of a call's arguments into those that are passed as they are, and the start of the buffer.
    pub(super) fn split(&self, arguments: &[(Type, u128)]) -> (Vec<(Type, u128)>, Vec<u8>) {
        let (mut plain, mut buffer) = (Vec::new(), Vec::new());
        for (&(ty, bits), &is_buffered) in arguments.iter().zip(&self.is_buffered) {
            match is_buffered {
                true => buffer.extend(&bits.to_le_bytes()[..ty.bytes() as usize]),
                false => plain.push((ty, bits)),
            }
        }
        (plain, buffer)
    }
}

/// The lanes of the results, which are at the end of the `buffer`.
pub(super) fn results_in(buffer: &[u8], lanes: &[Type]) -> Vec<u128> {
    let mut rest = &buffer[buffer.len() - bytes_of(lanes)..];
    let read = |ty: &Type| {
        let bytes = rest.split_off(..ty.bytes() as usize).unwrap_or_default();
        bytes.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte)) & ty.mask()
    };
    lanes.iter().map(read).collect()
}

pub(super) fn bytes_of(lanes: &[Type]) -> usize {
    lanes.iter().map(|ty| ty.bytes() as usize).sum()
}

fn adapter(name: &str, callee: FuncId, params: &[Type], results: &[Type]) -> Function {
    let own = Vec::from_iter(params.iter().copied().filter(|&ty| is_plain(ty)).chain([Type::Ptr]));
    let mut code = Builder::new(Function::new(name, &own, &[]));
    let mut plain = code.function.params().to_vec().into_iter();
    let (buffer, mut used) = (plain.next_back().expect("it has the buffer"), 0);
    let mut next = |code: &mut Builder, ty: Type| {
        let address = if used == 0 { buffer } else { code.offset(buffer, used as i128) };
        used += bytes_of(&Vec::from_iter(ty.lanes()));
        address
    };
    let mut operands = vec![code.address_of(Symbol::Function(callee))];
    for &ty in params {
        if is_plain(ty) {
            operands.extend(plain.next());
            continue;
        }
        let load = |piece: Type| {
            let address = next(&mut code, piece);
            code.value(Op::Load, piece, &[address])
        };
        let loaded: Vec<Value> = pieces(ty).into_iter().map(load).collect();
        operands.push(if pieces(ty) == [ty] { loaded[0] } else { code.vector(&loaded) });
    }
    for (result, &ty) in code.values(Op::Call, results, &operands).into_iter().zip(results) {
        for (lane, piece) in pieces(ty).into_iter().enumerate() {
            let value = if piece == ty { result } else { code.extract(result, lane) };
            let address = next(&mut code, piece);
            code.effect(Op::Store, &[address, value]);
        }
    }
    code.terminate(Op::Return, &[], &[]);
    code.function.linkage = Linkage::Exported;
    code.function
}
