//! Works out the type of an operation's result.

use crate::{AddressSpace, Module, Op, Operand, Type, Value};

impl Module {
    /// The type of what `op` yields. It is `None` if `op` yields nothing, or its operands do not fit it.
    pub fn result_type(&self, op: &Op) -> Option<Type> {
        Some(match op {
            _ if !op.has_result() => return None,
            _ if let Some(call) = op.call() => call.result_type().clone(),
            Op::Binary(_, [like, _])
            | Op::FNeg(like)
            | Op::Freeze(like)
            | Op::Select([_, like, _])
            | Op::InsertValue([like, _], _)
            | Op::InsertElement([like, ..])
            | Op::AtomicRmw(_, [_, like], _) => like.ty.clone(),
            Op::Cast(_, _, ty)
            | Op::Phi(ty, _)
            | Op::Load { ty, .. }
            | Op::VaArg(_, ty)
            | Op::LandingPad { ty, .. } => ty.clone(),
            Op::ICmp(_, [left, _]) | Op::FCmp(_, [left, _]) => self.shaped(&left.ty, Type::BOOL),
            Op::ExtractValue(aggregate, indices) => {
                self.member(&aggregate.ty, indices.iter().copied())?.clone()
            }
            Op::ExtractElement([vector, _]) => self.member(&vector.ty, [0])?.clone(),
            Op::ShuffleVector([vector, _, mask]) => {
                self.shaped(&mask.ty, self.member(&vector.ty, [0])?.clone())
            }
            Op::Alloca { ty, space, .. } => Type::Pointer {
                pointee: self.has_typed_pointers.then(|| ty.clone().into()),
                space: space.clone().unwrap_or(AddressSpace::DEFAULT),
            },
            Op::GetElementPtr { ty, pointer, indices, .. } => self.address(ty, pointer, indices)?,
            Op::CmpXchg([_, expected, _], _) => {
                Type::Struct { fields: vec![expected.ty.clone(), Type::BOOL], is_packed: false }
            }
            _ => Type::Token,
        })
    }

    fn member<'a>(&'a self, ty: &'a Type, path: impl IntoIterator<Item = u64>) -> Option<&'a Type> {
        path.into_iter().try_fold(ty, |ty, index| self.resolve(ty).member(index))
    }

    fn shaped(&self, model: &Type, element: Type) -> Type {
        self.resolve(model).with_lane(element)
    }

    fn address(&self, ty: &Type, pointer: &Operand, indices: &[Operand]) -> Option<Type> {
        let base = self.resolve(&pointer.ty);
        let Type::Pointer { pointee, space } = base.member(0).unwrap_or(base) else { return None };
        let path = indices.iter().skip(1).map(|index| field_number(&index.value));
        let pointee = match pointee {
            Some(_) => Some(self.member(ty, path)?.clone().into()),
            None => None,
        };
        let mut types = indices.iter().map(|index| self.resolve(&index.ty));
        let model = types.find(|ty| matches!(ty, Type::Vector { .. })).unwrap_or(base);
        Some(self.shaped(model, Type::Pointer { pointee, space: space.clone() }))
    }
}

/// The field that an index selects. Any number will do for an index that is not constant.
fn field_number(index: &Value) -> u64 {
    match index {
        Value::Int(number) => *number as u64,
        Value::Aggregate(_, lanes) | Value::Applied(_, lanes) if let [first, ..] = &lanes[..] => {
            field_number(&first.value)
        }
        _ => 0,
    }
}
