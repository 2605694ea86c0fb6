//! Translates the functions, blocks and `run` lines of a Cranelift file.
//!
//! `cranelift-reader` parses the file, and Cranelift's verifier checks it first.

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, InstructionData, Opcode, TrapCode};
use cranelift_codegen::settings;
use cranelift_codegen::traversals::Dfs;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use cranelift_reader::{Comparison, Details, ParseOptions, RunCommand};
use phizz_ir::{
    Acts, Block, Builder, Foreign, FuncId, Function, Linkage, Module, Omission, Op, Semantics,
    SourceError, Span, Symbol, TrapKind, Type, Unmodelled, Value,
};
use rustc_hash::FxHashMap;

use super::screen::{screen_code, screen_run};
use super::types::{split, type_of};
use crate::legalize::substitute;
use crate::names::symbol_name;
use crate::{Imported, Parsed, Reading, Stated, StatedRun, span_of, tallied};

/// Blanks the `target` and `set` lines, which may name targets that are not compiled in. Also rejects what the
/// parser cannot be given.
fn without_settings(text: &str) -> Parsed<String> {
    screen_code(text)?;
    let is_setting = |line: &str| matches!(line.split_whitespace().next(), Some("target" | "set"));
    Ok(text.lines().flat_map(|line| [if is_setting(line) { "" } else { line }, "\n"]).collect())
}

fn line_span(text: &str, number: usize) -> Span {
    let line = text.lines().nth(number.saturating_sub(1)).or(text.lines().last());
    line.map_or(0..0, |line| span_of(text, line.trim()))
}

fn parse_file<'a>(text: &str, blanked: &'a str) -> Parsed<Vec<(clif::Function, Details<'a>)>> {
    let file = cranelift_reader::parse_test(blanked, ParseOptions::default());
    let functions = file
        .map_err(|error| {
            SourceError::new(&line_span(text, error.location.line_number), error.message)
        })?
        .functions;
    let flags = settings::Flags::new(settings::builder());
    for (function, details) in &functions {
        if let Err(errors) = cranelift_codegen::verify_function(function, &flags) {
            let error = &errors.0[0];
            let line = details.map.location(error.location).unwrap_or(details.location).line_number;
            return Err(SourceError::new(
                &line_span(text, line),
                format!("Cranelift's verifier says: {}", error.message),
            ));
        }
    }
    Ok(functions)
}

/// Parses and verifies the functions, and returns them in Cranelift's own representation.
pub fn parse(text: &str) -> Parsed<Vec<clif::Function>> {
    Ok(parse_file(text, &without_settings(text)?)?
        .into_iter()
        .map(|(function, _)| function)
        .collect())
}

pub fn read(text: &str, reading: Reading) -> Parsed<Imported> {
    let blanked = without_settings(text)?;
    let functions = parse_file(text, &blanked)?;
    let (mut imported, mut ids) = (Imported::default(), FxHashMap::default());
    let mut uses: FxHashMap<String, u32> = FxHashMap::default();
    for (function, details) in &functions {
        let name = function.name.to_string();
        // Cranelift's tests may reuse a name. Their names have no dot, so the suffix cannot clash.
        let earlier = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        let suffix = if earlier == 0 { String::new() } else { format!(".{earlier}") };
        let id = imported.declare(
            &(symbol_name(name.trim_start_matches('%').as_bytes()) + &suffix),
            &types(&function.signature.params),
            &types(&function.signature.returns),
        );
        imported.module.functions[id].linkage = Linkage::Exported;
        if reading == Reading::Exact {
            imported.module.semantics = Semantics::Cranelift;
            let notes = &mut *imported.module.functions[id].notes;
            (notes.line, notes.alignment) = (details.location.line_number, Some(1));
            notes.interface = vec![function.signature.to_string()];
        }
        ids.entry(name).or_insert(id);
    }
    if reading == Reading::Exact {
        for (function, details) in &functions {
            declare_callees(function, details.location.line_number, &mut imported, &mut ids);
        }
    }
    let other_target = other_target(text);
    for (id, (function, details)) in imported.module.functions.keys().zip(&functions) {
        let reader = Reader {
            source: function,
            is_exact: reading == Reading::Exact,
            other_target,
            text,
            details,
            module: &imported.module,
            ids: &ids,
            code: Builder::new(imported.module.functions[id].clone()),
            values: SecondaryMap::new(),
            forwarded: SecondaryMap::new(),
            blocks: SecondaryMap::new(),
            slots: PrimaryMap::new(),
        };
        let lowered = reader.function();
        let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
        imported.opcodes[id] = insts.map(|inst| function.dfg.insts[inst].opcode()).fold(0, tallied);
        if lowered.is_ok() {
            imported.runs.extend(stated_runs(text, &blanked, function, details, id)?);
        }
        // Cranelift has verified the function, so no error is expected that would need a span.
        imported.define(id, lowered, &(0..0))?;
    }
    if reading == Reading::Exact {
        imported.module.functions.values_mut().for_each(Function::split_vectors);
    }
    Ok(imported)
}

fn types(params: &[clif::AbiParam]) -> Vec<Type> {
    params.iter().filter_map(|param| type_of(param.value_type)).collect()
}

/// Leaves to the world each function that `caller` names and the file does not define. Cranelift knows
/// what its library calls do, so those stay unsupported.
fn declare_callees(
    caller: &clif::Function,
    line: usize,
    imported: &mut Imported,
    ids: &mut FxHashMap<String, FuncId>,
) {
    for callee in caller.dfg.ext_funcs.values() {
        // The reader fills a gap in the numbers of the callees with one that has no signature.
        let Some(signature) = caller.dfg.signatures.get(callee.signature) else { continue };
        let name = callee.name.display(Some(&caller.params)).to_string();
        if ids.contains_key(&name) || matches!(callee.name, clif::ExternalName::LibCall(_)) {
            continue;
        }
        let own = symbol_name(name.trim_start_matches('%').as_bytes());
        let id = imported.declare(&own, &types(&signature.params), &types(&signature.returns));
        let function = &mut imported.module.functions[id];
        function.linkage = Linkage::Internal;
        let notes = &mut *function.notes;
        (notes.is_declared, notes.line, notes.alignment) = (true, line, Some(1));
        notes.interface = vec![signature.to_string()];
        // An exception passes through a plain call unseen, so it is no different from never returning.
        notes.conduct.never = Acts::UNWIND;
        ids.insert(name, id);
    }
}

/// Finds a `target` line for a machine that is big-endian or has 32-bit addresses.
fn other_target(text: &str) -> Option<usize> {
    let is_other = |line: &str| {
        let mut words = line.split_whitespace();
        words.next() == Some("target")
            && words.next().is_some_and(|name| {
                name.starts_with("s390x") || name.contains("32") || name.ends_with("be")
            })
    };
    text.lines().position(is_other).map(|index| index + 1)
}

/// Reads the `run` and `print` lines. As in `clif-util`, each calls the function that it follows.
fn stated_runs(
    text: &str,
    blanked: &str,
    function: &clif::Function,
    details: &Details<'_>,
    id: FuncId,
) -> Parsed<Vec<StatedRun>> {
    let [params, returns] = [&function.signature.params, &function.signature.returns];
    let bits = |values: &[DataValue], params: &[clif::AbiParam]| {
        let lanes = |(value, ty): (&DataValue, Type)| {
            let mut bytes = [0; 16];
            value.write_to_slice_le(&mut bytes);
            split(ty, u128::from_le_bytes(bytes))
        };
        values.iter().zip(types(params)).flat_map(lanes).collect()
    };
    let mut runs = Vec::new();
    for comment in &details.comments {
        let blame = |message: String| {
            let line = blanked[..span_of(blanked, comment.text).start].matches('\n').count() + 1;
            SourceError::new(&line_span(text, line), message)
        };
        screen_run(comment.text, &function.signature).map_err(blame)?;
        let command = cranelift_reader::parse_run_command(comment.text, &function.signature)
            .map_err(|error| blame(error.message));
        let (call, results) = match command? {
            Some(RunCommand::Run(call, Comparison::Equals, results)) => {
                (call, Stated::Equal(bits(&results, returns)))
            }
            Some(RunCommand::Run(call, Comparison::NotEquals, results)) => {
                (call, Stated::NotEqual(bits(&results, returns)))
            }
            Some(RunCommand::Print(call)) => (call, Stated::Nothing),
            None => continue,
        };
        runs.push(StatedRun { function: id, arguments: bits(&call.args, params), results });
    }
    Ok(runs)
}

pub(super) struct Reader<'a> {
    pub(super) source: &'a clif::Function,
    pub(super) is_exact: bool,
    pub(super) other_target: Option<usize>,
    text: &'a str,
    details: &'a Details<'a>,
    pub(super) module: &'a Module,
    ids: &'a FxHashMap<String, FuncId>,
    pub(super) code: Builder,
    values: SecondaryMap<clif::Value, Option<Value>>,
    /// Maps the placeholder of each value that was used before its definition to the real value.
    forwarded: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<clif::Block, Option<Block>>,
    pub(super) slots: PrimaryMap<clif::StackSlot, Value>,
}

impl Reader<'_> {
    pub(super) fn unsupported(
        &self,
        entity: impl Into<AnyEntity>,
        what: impl std::fmt::Display,
    ) -> SourceError {
        SourceError::unsupported(&line_span(self.text, self.line_of(entity)), what)
    }

    pub(super) fn line_of(&self, entity: impl Into<AnyEntity>) -> usize {
        self.details.map.location(entity.into()).unwrap_or(self.details.location).line_number
    }

    pub(super) fn leave_out(&mut self, line: usize, omission: Omission, what: &str) {
        if self.is_exact {
            self.code.function.notes.leave_out(Unmodelled {
                what: what.to_owned(),
                line,
                omission,
            });
        }
    }

    /// The terminator for a trap. In an exact reading, a code with no kind of its own becomes an exit
    /// status, so that different codes stay different.
    pub(super) fn trap(&mut self, code: TrapCode) -> Op {
        let kind = super::ours(&super::TRAPS, code);
        if kind.is_none() && self.is_exact {
            let status = self.code.int(Type::I32, code.as_raw().get().into());
            self.code.effect(Op::Foreign(Foreign::Exit), &[status]);
        }
        Op::Trap(kind.unwrap_or(TrapKind::User))
    }

    fn function(mut self) -> Parsed<Function> {
        let (source, dfg) = (self.source, &self.source.dfg);
        self.check_types()?;
        for (slot, data) in source.sized_stack_slots.iter() {
            if data.size > phizz_ir::MAX_OBJECT_BYTES {
                return Err(self.unsupported(slot, "a slot this large"));
            }
            let ours = self.code.function.add_slot(data.size);
            if self.is_exact {
                let alignment = 1_u64.unbounded_shl(data.align_shift.into()).max(1);
                self.code.function.notes.slot_alignments.insert(ours, alignment);
            }
            self.slots.push(self.code.function.constant(Type::Ptr, phizz_ir::Constant::Slot(ours)));
        }
        if source.stack_limit.is_some() {
            self.leave_out(self.line_of(AnyEntity::StackLimit), Omission::Meaning, "`stack_limit`");
        }
        for (index, block) in source.layout.blocks().enumerate() {
            let function = &mut self.code.function;
            let ours = if index == 0 { function.cfg().entry() } else { function.add_block() };
            function.name_block(ours, &block.to_string());
            self.blocks[block] = Some(ours);
            for (position, &param) in dfg.block_params(block).iter().enumerate() {
                let value = if index == 0 {
                    self.code.function.params()[position]
                } else {
                    let result = self.fresh(param);
                    self.code.function.add_phi(ours, result);
                    result
                };
                self.define(param, value);
            }
        }
        // Definitions come before their uses in this order, whatever the layout.
        let mut seen = EntitySet::new();
        for block in Dfs::new()
            .pre_order_iter(source)
            .chain(source.layout.blocks())
            .filter(|&block| seen.insert(block))
        {
            self.code.block = self.blocks[block].expect("every block is in the layout");
            for inst in source.layout.block_insts(block) {
                let operands: Vec<Value> =
                    dfg.inst_args(inst).iter().map(|&argument| self.value(argument)).collect();
                let results = if dfg.insts[inst].opcode().is_terminator() {
                    self.terminator(inst, &operands).map(|()| Vec::new())?
                } else {
                    self.inst(inst, &operands)?
                };
                for (&result, value) in dfg.inst_results(inst).iter().zip(results) {
                    self.define(result, value);
                }
            }
        }
        substitute(&mut self.code.function, &self.forwarded);
        Ok(self.code.function)
    }

    fn check_types(&self) -> Parsed<()> {
        let (source, dfg) = (self.source, &self.source.dfg);
        let results =
            source.signature.returns.iter().map(|result| (AnyEntity::Function, result.value_type));
        let values = source.layout.blocks().flat_map(|block| {
            let results = source.layout.block_insts(block).flat_map(|inst| dfg.inst_results(inst));
            dfg.block_params(block)
                .iter()
                .chain(results)
                .map(|&value| (value.into(), dfg.value_type(value)))
        });
        match values.chain(results).find(|&(_, ty)| type_of(ty).is_none()) {
            Some((entity, ty)) => Err(self.unsupported(entity, format_args!("`{ty}`"))),
            None if source.layout.entry_block().is_none() => {
                Err(self.unsupported(AnyEntity::Function, "a function with no blocks"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn type_of(&self, value: clif::Value) -> Type {
        type_of(self.source.dfg.value_type(value)).expect("the types have been checked")
    }

    fn fresh(&mut self, like: clif::Value) -> Value {
        self.code.function.add_value(self.type_of(like))
    }

    fn value(&mut self, value: clif::Value) -> Value {
        let value = self.source.dfg.resolve_aliases(value);
        let ours = self.values[value].unwrap_or_else(|| self.fresh(value));
        *self.values[value].insert(ours)
    }

    fn define(&mut self, value: clif::Value, ours: Value) {
        if !self.code.function.is_constant(ours) && self.code.function.label(ours).is_none() {
            self.code.function.name_value(ours, &value.to_string());
        }
        if let Some(stand_in) = self.values[value].replace(ours) {
            self.forwarded[stand_in] = Some(ours);
        }
    }

    pub(super) fn callee(
        &mut self,
        inst: clif::Inst,
        callee: clif::FuncRef,
    ) -> Parsed<(FuncId, Value)> {
        let name =
            self.source.dfg.ext_funcs[callee].name.display(Some(&self.source.params)).to_string();
        let &id = self.ids.get(&name).ok_or_else(|| {
            self.unsupported(inst, format_args!("`{name}`, which is not in the file,"))
        })?;
        Ok((id, self.code.address_of(Symbol::Function(id))))
    }

    fn terminator(&mut self, inst: clif::Inst, operands: &[Value]) -> Parsed<()> {
        let (dfg, data) = (&self.source.dfg, &self.source.dfg.insts[inst]);
        let ways: &[BlockCall] = data.branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        let (op, operands) = match (data.opcode(), data) {
            (Opcode::Jump, _) => (Op::Jump, Vec::new()),
            (Opcode::Brif, _) => (Op::Branch, vec![self.truth(operands[0])]),
            (Opcode::BrTable, _) => {
                let cases = (0..ways.len() - 1).map(|case| self.code.int(Type::I32, case as i128));
                (Op::Switch, operands.iter().copied().chain(cases).collect())
            }
            (Opcode::Return, _) => (Op::Return, operands.to_vec()),
            (Opcode::ReturnCall | Opcode::ReturnCallIndirect, _) => {
                let results = self.code.function.result_types().to_vec();
                (Op::Return, self.call(inst, operands, &results)?)
            }
            (_, &InstructionData::Trap { code, .. }) => (self.trap(code), Vec::new()),
            (other, _) => return Err(self.unsupported(inst, format_args!("`{other}`"))),
        };
        let targets: Vec<Block> =
            ways.iter().filter_map(|way| self.blocks[way.block(&dfg.value_lists)]).collect();
        self.code.terminate(op, &operands, &targets);
        for (index, (way, target)) in ways.iter().zip(targets).enumerate() {
            for (position, argument) in way.args(&dfg.value_lists).enumerate() {
                let BlockArg::Value(argument) = argument else { continue };
                let (input, function) = (self.value(argument), &mut self.code.function);
                function.set_phi_input(
                    function.phis(target)[position],
                    function.cfg().out_edges(self.code.block)[index],
                    input,
                );
            }
        }
        Ok(())
    }
}
