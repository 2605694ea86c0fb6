//! Replaces instructions by sequences of others, which may span new blocks, in one sweep over a function.

use smallvec::SmallVec;

use crate::{Block, Builder, Function, Inst, Op, Operation, Type, Value};

impl Function {
    /// Calls `lower` with the operation, the operands and the first result type of each body instruction.
    /// `None` keeps the instruction. To replace it, `lower` emits other code and returns the new result,
    /// or any value if there is no result. It may end the block and continue in a new one.
    pub fn lower(
        &mut self,
        mut lower: impl FnMut(&mut Builder, Operation, &[Value], Type) -> Option<Value>,
    ) {
        self.rebuild_bodies(|code, inst| code.lower_inst(inst, &mut lower));
    }

    /// Empties each body and calls `write` on each old instruction, which it may [keep](Builder::keep) or
    /// replace.
    pub(crate) fn rebuild_bodies(&mut self, mut write: impl FnMut(&mut Builder, Inst)) {
        let watched = self.watched_in_place();
        let mut code = Builder::new(std::mem::replace(self, Function::new("", &[], &[])));
        let mut layout: Vec<Block> = Vec::with_capacity(code.function.cfg.blocks().len());
        let (mut body, mut edges) = (Vec::new(), Vec::new());
        for block in code.function.cfg.blocks().to_vec() {
            let function = &mut code.function;
            function.body(block).clone_into(&mut body);
            function.cfg.out_edges(block).clone_into(&mut edges);
            let terminator = function.terminator(block);
            function.contents[block].body.clear(&mut function.inst_lists);
            function.contents[block].terminator = None.into();
            function.cfg.set_out_edges(block, &[]);

            let known_blocks = function.cfg.blocks().len();
            code.block = block;
            for &inst in &body {
                code.function.insts[inst].block = None.into();
                write(&mut code, inst);
            }

            let function = &mut code.function;
            function.insts[terminator].block = code.block.into();
            function.contents[code.block].terminator = terminator.into();
            function.cfg.set_out_edges(code.block, &edges);
            layout.push(block);
            layout.extend(&function.cfg.blocks()[known_blocks..]);
        }
        code.function.cfg.set_layout(layout);
        *self = code.function;
        self.tell_if_gone(watched);
    }
}

impl Builder {
    /// Puts `inst`, which is in no block, at the end of the current one.
    pub(crate) fn keep(&mut self, inst: Inst) {
        let function = &mut self.function;
        function.insts[inst].block = self.block.into();
        function.contents[self.block].body.push(inst, &mut function.inst_lists);
    }

    fn lower_inst(
        &mut self,
        inst: Inst,
        lower: &mut impl FnMut(&mut Builder, Operation, &[Value], Type) -> Option<Value>,
    ) {
        let function = &self.function;
        let (op, result) = (function.operation(inst), function.results(inst).first().copied());
        let operands: SmallVec<[Value; 4]> = function.operands(inst).into();
        let ty = result.map_or(Type::Mem, |result| function.ty(result));
        let first_new = function.inst_capacity();

        let Some(value) = lower(self, op, &operands, ty) else {
            return self.keep(inst);
        };
        let Some(result) = result else { return };
        // If the last new instruction computes the value, it can assign the result without a copy.
        let last = self.function.block_insts(self.block).next_back();
        match self.function.definition(value) {
            Some(source)
                if Some(source) == last
                    && source.as_u32() as usize >= first_new
                    && !operands.contains(&value) =>
            {
                self.function.set_result(source, 0, result)
            }
            _ => self.assign(result, Op::Copy, &[value]),
        }
    }
}
