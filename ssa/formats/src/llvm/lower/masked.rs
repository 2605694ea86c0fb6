//! Lowers the loads and stores that take a mask: each lane is an access of its own, behind a branch.
//!
//! So a lane that is off touches no memory, and a mask that is poison is undefined.

use phizz_ir::{Op, Type, TypeTag, Value};
use phizz_llvm as llvm;

use super::attributes::alignment;
use super::body::{Body, Values};
use super::memory::Target;
use super::types::{Parts, Ty};
use crate::Parsed;

/// How the address of each lane is found.
#[derive(Clone, Copy, PartialEq)]
enum Addressing {
    /// The lanes lie in a row.
    Row,
    /// Each lane has a pointer of its own.
    Scattered,
    /// Only the lanes that are on lie in a row.
    Compressed,
}

impl<'a> Body<'a, '_> {
    /// `kind` is what follows `llvm.masked.`, and each argument is a list of lanes.
    pub(super) fn masked(
        &mut self,
        kind: &str,
        call: &'a llvm::Call,
        arguments: &[Values],
        tag: Option<&TypeTag>,
    ) -> Parsed<Option<Values>> {
        let addressing = match kind {
            "load" | "store" => Addressing::Row,
            "gather" | "scatter" => Addressing::Scattered,
            "expandload" | "compressstore" => Addressing::Compressed,
            _ => return Ok(None),
        };
        let loads = *call.result_type() != llvm::Type::Void;
        // Up to LLVM 21 the alignment is an argument. Later it is an attribute, which is enforced already.
        let (pointers, stated, mask, data) = match (loads, arguments) {
            (true, [pointers, mask, data]) | (false, [data, pointers, mask]) => {
                (pointers, None, mask, data)
            }
            (true, [pointers, stated, mask, data]) | (false, [data, pointers, stated, mask]) => {
                (pointers, Some(stated[0]), mask, data)
            }
            _ => return Ok(None),
        };
        let ty = self.ty(if loads { call.result_type() } else { &call.arguments[0].operand.ty })?;
        self.check_storable(&ty)?;
        let Parts::Vector { lane, .. } = &ty.parts else { return Ok(None) };
        let pointer_count = if addressing == Addressing::Scattered { data.len() } else { 1 };
        if !self.have_types(mask, vec![Type::I1; data.len()])
            || !self.have_types(pointers, vec![Type::Ptr; pointer_count])
            || !self.have_types(data, ty.lane_types())
            || ty.is_packed()
        {
            return Ok(None);
        }
        let bytes =
            stated.and_then(|bytes| self.code.function.as_int(bytes)).filter(|&bytes| bytes > 0);
        let bytes = alignment(bytes.unwrap_or(1) as u64, self.at)?;

        let (mut next, mut results) = (pointers[0], Values::new());
        for (index, (offset, _)) in ty.members().enumerate() {
            let (base, offset) = match addressing {
                Addressing::Row => (pointers[0], offset),
                Addressing::Scattered => (pointers[index], 0),
                Addressing::Compressed => (next, 0),
            };
            results.extend(self.when(mask[index], loads.then_some(data[index]), |body| {
                body.require_aligned(base, bytes);
                body.access_lane((base, offset), lane, (!loads).then_some(data[index]), tag)
            }));
            if addressing == Addressing::Compressed {
                let moved = self.code.offset(next, lane.size.into());
                next = self.code.select(mask[index], moved, next);
            }
        }
        Ok(Some(results))
    }

    /// Stores `stored`, or loads if there is nothing to store.
    fn access_lane(
        &mut self,
        (base, offset): (Value, u64),
        ty: &Ty,
        stored: Option<Value>,
        tag: Option<&TypeTag>,
    ) -> Option<Value> {
        let start = if offset == 0 { base } else { self.code.offset(base, offset.into()) };
        let target = Target { start, ty: ty.clone(), is_volatile: false, tag: tag.cloned() };
        stored.into_iter().for_each(|value| self.store(&target, &[value]));
        stored.is_none().then(|| self.load(&target)[0])
    }

    /// Runs what `act` emits only if `condition` holds. Gives the value of `act` if so, and else `otherwise`.
    fn when(
        &mut self,
        condition: Value,
        otherwise: Option<Value>,
        act: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        match self.code.function.as_int(condition) {
            Some(0) => return otherwise,
            Some(_) => return act(self),
            None => {}
        }
        let (taken, joined) = (self.continuation(), self.continuation());
        self.code.branch(condition, taken, joined);
        self.code.block = taken;
        let value = act(self);
        self.code.jump(joined);
        self.code.block = joined;
        let (inputs, function) = ([otherwise?, value?], &mut self.code.function);
        let result = function.add_value(function.ty(inputs[0]));
        let phi = function.add_phi(joined, result);
        function.rewrite(phi, Op::Phi, &inputs, &[result]);
        Some(result)
    }
}
