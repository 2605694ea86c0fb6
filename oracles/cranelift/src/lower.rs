//! Translates a function's variables, control flow and calls to Cranelift IR.
//!
//! Every value is a Cranelift variable, and Φs are assignments on their edges, so all SSA
//! construction here is Cranelift's. An `i1` is an `i8` that holds 0 or 1.
//!
//! The exception is a function with [too many loops](crate::loops), whose values live in stack slots.

use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use cranelift_jit::JITModule;
use cranelift_module::Module as _;
use phizz_formats::clif::numeric::constant;
use phizz_interpreter::Orderer;
use phizz_ir::runtime::{Addresses, OBJECT_ALIGNMENT, RESULT_REGISTERS, Service};
use phizz_ir::{
    Block, Constant, Edge, FuncId, Function, Inst, Op, Slot, Symbol, TrapKind, Type, Value,
    side_table,
};
use smallvec::SmallVec;

pub(super) type Values = SmallVec<[clif::Value; 4]>;

const FIELD_BYTES: usize = 8;

/// Resolves a function's references to other functions, globals and runtime services.
pub(super) struct Linker<'a> {
    pub(super) jit: &'a mut JITModule,
    pub(super) functions: &'a PrimaryMap<FuncId, cranelift_module::FuncId>,
    pub(super) addresses: &'a Addresses,
}

pub(super) fn clif_type(ty: Type) -> clif::Type {
    phizz_formats::clif::clif_type(ty).expect("only register types are lowered")
}

pub(super) fn signature(params: impl Iterator<Item = Type>, results: &[Type]) -> Signature {
    let by_pointer = results.len() > RESULT_REGISTERS;
    let param = |ty| AbiParam::new(clif_type(ty));
    Signature {
        params: by_pointer.then_some(Type::Ptr).into_iter().chain(params).map(param).collect(),
        returns: if by_pointer { &[Type::Ptr] } else { results }
            .iter()
            .copied()
            .map(param)
            .collect(),
        call_conv: CallConv::SystemV,
    }
}

pub(super) fn lower(
    function: &Function,
    linker: Linker<'_>,
    out: &mut clif::Function,
    context: &mut FunctionBuilderContext,
) {
    out.signature = signature(function.param_types(), function.result_types());
    let mut lowering = Lowering {
        function,
        linker,
        builder: FunctionBuilder::new(out, context),
        variables: side_table(function.value_capacity()),
        blocks: side_table(function.cfg().block_capacity()),
        slots: PrimaryMap::new(),
        homes: SecondaryMap::new(),
        traps: Default::default(),
        result_area: None,
    };
    lowering.prologue();
    let mut orderer = Orderer::new(function, 0);
    for &block in function.cfg().blocks() {
        if block != function.cfg().entry() {
            lowering.builder.switch_to_block(lowering.blocks[block].unwrap());
        }
        orderer.body(block).into_iter().for_each(|inst| lowering.inst(inst));
        lowering.terminator(block);
    }
    lowering.trap_blocks();
    lowering.builder.seal_all_blocks();
    lowering.builder.finalize(lowering.linker.jit.target_config());
}

pub(super) struct Lowering<'a> {
    pub(super) function: &'a Function,
    linker: Linker<'a>,
    pub(super) builder: FunctionBuilder<'a>,
    variables: SecondaryMap<Value, PackedOption<Variable>>,
    blocks: SecondaryMap<Block, PackedOption<clif::Block>>,
    slots: PrimaryMap<Slot, clif::StackSlot>,
    /// The slot of each value that is not a variable.
    homes: SecondaryMap<Value, PackedOption<clif::StackSlot>>,
    traps: [Option<clif::Block>; TrapKind::ALL.len()],
    result_area: Option<clif::Value>,
}

impl Lowering<'_> {
    fn prologue(&mut self) {
        let function = self.function;
        for &block in function.cfg().blocks() {
            self.blocks[block] = self.builder.create_block().into();
        }
        for (_, size) in function.slots() {
            let slot = self.stack_slot(size);
            self.slots.push(slot);
        }
        let entry = self.blocks[function.cfg().entry()].unwrap();
        self.builder.append_block_params_for_function_params(entry);
        self.builder.switch_to_block(entry);
        let mut received = Values::from(self.builder.block_params(entry));
        if function.result_types().len() > RESULT_REGISTERS {
            self.result_area = Some(received.remove(0));
        }
        if crate::has_too_many_loops(function) {
            self.give_values_slots();
        }
        self.assign_all(function.data_params(), &received);
    }

    /// Each slot starts as zero, which is what an unassigned variable holds.
    fn give_values_slots(&mut self) {
        let function = self.function;
        let results = function.insts().flat_map(|inst| function.data_results(inst));
        for &value in function.data_params().iter().chain(results) {
            if self.homes[value].is_none() {
                let ty = function.ty(value);
                let size = clif_type(ty).bytes();
                let data = clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, size, 0);
                self.homes[value] = self.builder.create_sized_stack_slot(data).into();
                let zero = constant(self, ty, 0);
                self.assign_all(&[value], &[zero]);
            }
        }
    }

    fn stack_slot(&mut self, size: u32) -> clif::StackSlot {
        let (kind, alignment) = (clif::StackSlotKind::ExplicitSlot, OBJECT_ALIGNMENT.ilog2() as u8);
        self.builder.create_sized_stack_slot(clif::StackSlotData::new(kind, size.max(1), alignment))
    }

    fn variable(&mut self, value: Value) -> Variable {
        if self.variables[value].is_none() {
            self.variables[value] =
                self.builder.declare_var(clif_type(self.function.ty(value))).into();
        }
        self.variables[value].unwrap()
    }

    pub(super) fn read(&mut self, value: Value) -> clif::Value {
        let (own, ty) = (self.function.ty(value), clif_type(self.function.ty(value)));
        match self.function.as_constant(value) {
            None if let Some(home) = self.homes[value].expand() => {
                let address = self.builder.ins().stack_addr(types::I64, home, 0);
                self.builder.ins().load(ty, MemFlagsData::new(), address, 0)
            }
            None => {
                let variable = self.variable(value);
                self.builder.use_var(variable)
            }
            Some(Constant::Int(bits)) => constant(self, own, bits),
            Some(Constant::Unset | Constant::Poison) => constant(self, own, 0),
            Some(Constant::Slot(slot)) => self.builder.ins().stack_addr(ty, self.slots[slot], 0),
            Some(Constant::Symbol(Symbol::Global(id))) => {
                self.builder.ins().iconst(ty, self.linker.addresses.globals[id] as i64)
            }
            Some(Constant::Symbol(Symbol::Function(id))) => {
                let callee = self.import(id);
                self.builder.ins().func_addr(ty, callee)
            }
        }
    }

    pub(super) fn read_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.read(value)).collect()
    }

    pub(super) fn assign_all(&mut self, targets: &[Value], values: &[clif::Value]) {
        for (&target, &value) in targets.iter().zip(values) {
            if let Some(home) = self.homes[target].expand() {
                let address = self.builder.ins().stack_addr(types::I64, home, 0);
                self.builder.ins().store(MemFlagsData::new(), value, address, 0);
            } else {
                let variable = self.variable(target);
                self.builder.def_var(variable, value);
            }
        }
    }

    fn import(&mut self, id: FuncId) -> clif::FuncRef {
        self.linker.jit.declare_func_in_func(self.linker.functions[id], self.builder.func)
    }

    pub(super) fn call(&mut self, inst: Inst) -> Values {
        let function = self.function;
        let (&callee, arguments) =
            function.data_operands(inst).split_first().expect("a call has a callee");
        let result_types: Vec<Type> =
            function.data_results(inst).iter().map(|&result| function.ty(result)).collect();
        let mut passed = self.read_all(arguments);
        let area = (result_types.len() > RESULT_REGISTERS).then(|| {
            let slot = self.stack_slot((result_types.len() * FIELD_BYTES) as u32);
            self.builder.ins().stack_addr(types::I64, slot, 0)
        });
        passed.insert_many(0, area);
        let call = match (function.op(inst), function.as_constant(callee)) {
            (Op::Call, Some(Constant::Symbol(Symbol::Function(id)))) => {
                let callee = self.import(id);
                self.builder.ins().call(callee, &passed)
            }
            _ => {
                let signature = signature(
                    arguments.iter().map(|&argument| function.ty(argument)),
                    &result_types,
                );
                let (signature, callee) =
                    (self.builder.import_signature(signature), self.read(callee));
                self.builder.ins().call_indirect(signature, callee, &passed)
            }
        };
        let Some(area) = area else { return self.builder.inst_results(call).into() };
        let fields = result_types.iter().zip((0..).step_by(FIELD_BYTES));
        fields
            .map(|(&ty, offset)| {
                self.builder.ins().load(clif_type(ty), MemFlagsData::new(), area, offset)
            })
            .collect()
    }

    /// Calls a runtime service with a 64-bit argument. The 64-bit result is meaningful only for
    /// `Alloc`.
    pub(super) fn call_service(&mut self, service: Service, argument: clif::Value) -> clif::Value {
        let signature =
            self.builder.import_signature(signature([Type::I64].into_iter(), &[Type::I64]));
        let address =
            self.builder.ins().iconst(types::I64, self.linker.addresses.service(service) as i64);
        let call = self.builder.ins().call_indirect(signature, address, &[argument]);
        self.builder.inst_results(call)[0]
    }

    pub(super) fn trap_if(&mut self, condition: clif::Value, kind: TrapKind) {
        let (trap, next) = (self.trap_block(kind), self.builder.create_block());
        self.builder.ins().brif(condition, trap, &[], next, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    fn trap_block(&mut self, kind: TrapKind) -> clif::Block {
        *self.traps[kind as usize].get_or_insert_with(|| self.builder.create_block())
    }

    fn trap_blocks(&mut self) {
        for (kind, block) in (0..).zip(self.traps) {
            let Some(block) = block else { continue };
            self.builder.switch_to_block(block);
            let kind = self.builder.ins().iconst(types::I64, kind);
            self.call_service(Service::Trap, kind);
            self.unreachable();
        }
    }

    fn unreachable(&mut self) {
        self.builder.ins().trap(clif::TrapCode::unwrap_user(1));
    }

    fn terminator(&mut self, block: Block) {
        let function = self.function;
        let (inst, edges) = (function.terminator(block), function.cfg().out_edges(block));
        let operands = function.data_operands(inst);
        match function.op(inst) {
            Op::Jump => self.take_edge(edges[0]),
            Op::Branch | Op::Switch => self.fork(function.op(inst), operands, edges),
            Op::Return => self.give_results(operands),
            Op::Trap(kind) => {
                let trap = self.trap_block(kind);
                self.builder.ins().jump(trap, &[]);
            }
            _ => self.unreachable(),
        }
    }

    /// Lowers a branch or a switch. An edge into a block with Φs gets a new block that assigns them.
    fn fork(&mut self, op: Op, operands: &[Value], edges: &[Edge]) {
        let function = self.function;
        let mut detours: Vec<(Edge, clif::Block)> = Vec::new();
        let mut target = |&edge: &Edge| {
            let target = function.cfg().target(edge);
            if function.phis(target).is_empty() {
                return self.blocks[target].unwrap();
            }
            let detour = self.builder.create_block();
            detours.push((edge, detour));
            detour
        };
        let targets: SmallVec<[clif::Block; 4]> = edges.iter().map(&mut target).collect();
        let selector = self.read(operands[0]);
        if op == Op::Branch {
            self.builder.ins().brif(selector, targets[0], &[], targets[1], &[]);
        } else {
            let mut switch = Switch::new();
            for (&case, &target) in operands.iter().zip(&targets).skip(1) {
                switch.set_entry(function.as_int(case).expect("a case is a number"), target);
            }
            switch.emit(&mut self.builder, selector, targets[0]);
        }
        for (edge, detour) in detours {
            self.builder.seal_block(detour);
            self.builder.switch_to_block(detour);
            self.take_edge(edge);
        }
    }

    fn take_edge(&mut self, edge: Edge) {
        let function = self.function;
        let target = function.cfg().target(edge);
        let phis =
            function.phis(target).iter().filter(|&&phi| !function.data_results(phi).is_empty());
        let (results, inputs): (Vec<Value>, Vec<Value>) =
            phis.map(|&phi| (function.result(phi), function.phi_input(phi, edge))).unzip();
        let inputs = self.read_all(&inputs);
        self.assign_all(&results, &inputs);
        self.builder.ins().jump(self.blocks[target].unwrap(), &[]);
    }

    fn give_results(&mut self, results: &[Value]) {
        let mut values = self.read_all(results);
        if let Some(area) = self.result_area {
            for (value, offset) in values.drain(..).zip((0..).step_by(FIELD_BYTES)) {
                self.builder.ins().store(MemFlagsData::new(), value, area, offset);
            }
            values.push(area);
        }
        self.builder.ins().return_(&values);
    }
}
