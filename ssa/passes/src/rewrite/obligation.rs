//! Turns a rule into two small programs, one for each side. The rule is sound if the second refines the
//! first, which the edit prover can check.

use phizz_ir::{Binary, Builder, Constant, Conversion, Function, Linkage, Module, Op, Type, Value};
use smallvec::SmallVec;

use super::{Domain, FLOATS, Found, Node, Rule};

/// What a rule's variables may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknowns {
    /// Variables hold only numbers, and each operand is one parameter.
    None,
    /// Variables may also hold unset bits or poison. Each gets two more parameters, which choose those.
    Any,
}

impl Rule<'_> {
    /// Every well-typed way to give the rule's terms types, using the integer `widths`.
    pub fn instances(&self, widths: &[u8]) -> Vec<Vec<Type>> {
        let mut all = vec![Vec::new()];
        for &domain in &self.domains {
            let choices: Vec<Type> = match domain {
                Domain::Only(ty) => vec![ty],
                Domain::Integers => widths.iter().copied().map(Type::Int).collect(),
                Domain::Floats => FLOATS.into(),
            };
            all = all
                .iter()
                .flat_map(|types: &Vec<Type>| {
                    choices.iter().map(|&last| [types, &[last][..]].concat())
                })
                .collect();
        }
        all.retain(|types| self.typed(types).is_well_typed());
        all
    }

    /// The types in an instance that the rule itself does not fix.
    pub fn varying(&self, types: &[Type]) -> Vec<Type> {
        self.domains
            .iter()
            .zip(types)
            .filter(|(domain, _)| domain.only().is_none())
            .map(|(_, &ty)| ty)
            .collect()
    }

    fn typed(&self, types: &[Type]) -> Found<'_, '_> {
        Found {
            rule: self,
            values: SmallVec::new(),
            types: types.iter().copied().map(Some).collect(),
        }
    }

    /// Builds the left and right sides for one instance. The left side is undefined wherever the guard
    /// fails, so nothing has to be proved there.
    pub fn sides(&self, types: &[Type], unknowns: Unknowns) -> [Module; 2] {
        [&self.from, &self.to].map(|term| {
            let (mut code, mut found) =
                (Builder::new(Function::new("rule", &[], &[])), self.typed(types));
            for operand in &self.operands {
                let unknowns = if operand.is_constant { Unknowns::None } else { unknowns };
                found.values.push(Some(parameter(
                    &mut code,
                    operand.name,
                    types[operand.class],
                    unknowns,
                )));
            }
            let is_left = std::ptr::eq(term, &self.from);
            let emit = |code: &mut Builder, term| {
                found.emit(&mut code.function, Some(code.block), term).expect("there is a block")
            };
            if let Some(guard) = self.guard.as_ref().filter(|_| is_left) {
                let (holds, [applies, otherwise]) =
                    (emit(&mut code, guard), [(); 2].map(|()| code.function.add_block()));
                code.branch(holds, applies, otherwise);
                code.function.terminate(otherwise, Op::Unreachable, &[], &[]);
                code.block = applies;
            }
            let result = match &term.node {
                // The rule removes a division at the root, so the proof must show that it cannot trap.
                // A division deeper in the pattern has already run.
                Node::Apply(op @ Op::Divide(_), arguments) => {
                    let operands: Vec<Value> =
                        arguments.iter().map(|argument| emit(&mut code, argument)).collect();
                    code.value(*op, found.ty(term), &operands)
                }
                _ => emit(&mut code, term),
            };
            let result = if code.ty(result) == Type::Ptr {
                code.resize(result, Type::I64, false)
            } else {
                result
            };
            code.function.set_result_types(&[code.ty(result)]);
            code.terminate(Op::Return, &[result], &[]);
            code.function.linkage = Linkage::Exported;
            Module { functions: [code.function].into_iter().collect(), ..Module::default() }
        })
    }
}

fn parameter(code: &mut Builder, name: &str, ty: Type, unknowns: Unknowns) -> Value {
    let mut add = |ty: Type, name: String| {
        let param = code.function.add_param(ty);
        code.function.name_value(param, &name);
        param
    };
    let bits = ty.as_bits();
    let mut value = add(if ty == Type::Ptr { bits } else { ty }, name.to_owned());
    if unknowns == Unknowns::Any {
        let (mask, is_poison) =
            (add(bits, format!("{name}.unset")), add(Type::I1, format!("{name}.poison")));
        let [unset, poison] = [Constant::Unset, Constant::Poison]
            .map(|unknown| code.function.constant(bits, unknown));
        let doubt = code.binary(Binary::And, unset, mask);
        value = code.bitcast(value, bits);
        value = code.binary(Binary::Xor, value, doubt);
        value = code.select(is_poison, poison, value);
    }
    if ty == Type::Ptr {
        code.value(Op::Convert(Conversion::IntToPtr), ty, &[value])
    } else {
        code.bitcast(value, ty)
    }
}
