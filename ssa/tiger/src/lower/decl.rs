//! Lowers declarations of types, variables and functions.

use phizz_ir::{Datum, Linkage, MAX_OBJECT_BYTES, Op, SourceError, Type, Value};

use super::scope::{Binding, Callee, Place, Ty, Variable};
use super::{Activation, CELL_BYTES, Lowered, Lowering};
use crate::ast::{Decl, Expr, ExprKind, FunctionDecl, Name};

impl<'a> Lowering<'a> {
    pub(super) fn local_decls(&mut self, decls: &'a [Decl]) -> Lowered<()> {
        self.decls(decls, Linkage::Internal)
    }

    pub(super) fn exported_decls(&mut self, decls: &'a [Decl]) -> Lowered<()> {
        self.decls(decls, Linkage::Exported)
    }

    /// Lowers declarations. Consecutive functions may call each other, so their headers come first.
    fn decls(&mut self, decls: &'a [Decl], linkage: Linkage) -> Lowered<()> {
        let is_function = |decl: &Decl| matches!(decl, Decl::Function(_));
        for group in decls.chunk_by(|a, b| is_function(a) && is_function(b)) {
            let mut bodies = Vec::new();
            for decl in group {
                match decl {
                    Decl::Type { name, is_array, of } => self.type_decl(name, *is_array, of)?,
                    Decl::Var { name, ty, init } if linkage == Linkage::Exported => {
                        self.exported_var(name, ty.as_ref(), init)?;
                    }
                    Decl::Var { name, ty, init } => self.local_var(name, ty.as_ref(), init)?,
                    Decl::Function(function) => {
                        bodies.push((function, self.header(function, linkage)?))
                    }
                }
            }
            bodies.into_iter().try_for_each(|(function, callee)| self.body(function, &callee))?;
        }
        Ok(())
    }

    fn type_decl(&mut self, name: &'a Name, is_array: bool, of: &Name) -> Lowered<()> {
        let mut ty = self.scope.types.find(of)?;
        if is_array {
            self.scope.arrays.push((&name.text, ty));
            ty = Ty::Array(self.scope.arrays.len() - 1);
        }
        self.scope.types.bind(&name.text, ty);
        Ok(())
    }

    fn local_var(
        &mut self,
        name: &'a Name,
        declared: Option<&Name>,
        init: &'a Expr,
    ) -> Lowered<()> {
        let (ty, value) = self.value(init)?;
        self.check_declared(declared, ty, init)?;
        self.declare(name, ty, value, true);
        Ok(())
    }

    /// No code runs before an exported function does, so the initial value must be constant.
    fn exported_var(
        &mut self,
        name: &'a Name,
        declared: Option<&Name>,
        init: &Expr,
    ) -> Lowered<()> {
        let cell = |number: i64| Datum::Int(Type::I64, u128::from(number as u64));
        let refuse = || {
            let message = "a top-level variable starts as a number, or as `type[length] of number` \
                           with a constant length; for more, put the program in `let … in … end`";
            SourceError::new(&init.span, message)
        };
        let variable = match &*init.kind {
            ExprKind::Int(number) => {
                let global = self.add_global(name, Linkage::Exported, vec![cell(*number)]);
                Variable { ty: Ty::Int, place: Place::Global(global), assignable: true }
            }
            ExprKind::NewArray { ty, length, fill } => {
                let (ty, element) = self.array_type(ty)?;
                let (&ExprKind::Int(length), &ExprKind::Int(fill)) = (&*length.kind, &*fill.kind)
                else {
                    return Err(refuse());
                };
                if element != Ty::Int
                    || !(0..i64::from(MAX_OBJECT_BYTES / CELL_BYTES)).contains(&length)
                {
                    return Err(refuse());
                }
                let mut data = vec![cell(length)];
                match fill {
                    0 => data.push(Datum::Zero(length as u32 * CELL_BYTES)),
                    _ => data.extend(std::iter::repeat_n(cell(fill), length as usize)),
                }
                let global = self.add_global(name, Linkage::Exported, data);
                Variable { ty, place: Place::Array(global), assignable: false }
            }
            _ => return Err(refuse()),
        };
        self.check_declared(declared, variable.ty, init)?;
        self.scope.values.bind(&name.text, Binding::Variable(variable));
        Ok(())
    }

    fn check_declared(&self, declared: Option<&Name>, found: Ty, init: &Expr) -> Lowered<()> {
        declared.map_or(Ok(()), |name| self.check(init, found, self.scope.types.find(name)?))
    }

    /// Binds a new variable that starts as `value`.
    pub(super) fn declare(
        &mut self,
        name: &'a Name,
        ty: Ty,
        value: Value,
        assignable: bool,
    ) -> Place {
        let place = self.place_in_memory(name).unwrap_or_else(|| {
            let variable = self.code().function.add_value(ty.stored());
            self.code().function.name_value(variable, &name.text);
            Place::Local(variable)
        });
        self.current.write(place, value);
        self.scope.values.bind(&name.text, Binding::Variable(Variable { ty, place, assignable }));
        place
    }

    fn place_in_memory(&mut self, name: &Name) -> Option<Place> {
        let cell = self.escapes.cell(name)?;
        Some(match self.current.level {
            0 => Place::Global(self.add_global(
                name,
                Linkage::Internal,
                vec![Datum::Unset(CELL_BYTES)],
            )),
            level => Place::Frame { level, cell },
        })
    }

    fn header(&mut self, function: &'a FunctionDecl, linkage: Linkage) -> Lowered<Callee> {
        let types = &self.scope.types;
        let params: Vec<Ty> =
            function.params.iter().map(|(_, ty)| types.find(ty)).collect::<Lowered<_>>()?;
        let result = function.result.as_ref().map_or(Ok(Ty::Unit), |ty| types.find(ty))?;
        let level = self.current.level;
        let link = (level > 0).then_some(Type::Ptr);
        let param_types: Vec<Type> =
            link.into_iter().chain(params.iter().map(|ty| ty.stored())).collect();
        let linkage = if param_types.contains(&Type::Ptr) { Linkage::Internal } else { linkage };
        let id = self.add_function(&function.name.text, &param_types, result, linkage);
        let callee = Callee { id, params, result, level };
        self.scope.values.bind(&function.name.text, Binding::Function(callee.clone()));
        Ok(callee)
    }

    fn body(&mut self, function: &'a FunctionDecl, callee: &Callee) -> Lowered<()> {
        let header = self.module.functions[callee.id].clone();
        let values = header.params()[usize::from(callee.level > 0)..].to_vec();
        let inner =
            Activation::new(header, callee.level + 1, self.escapes.frame_cells(&function.name));
        let outer = std::mem::replace(&mut self.current, inner);
        let mark = self.scope.mark();
        for (((name, _), &ty), value) in function.params.iter().zip(&callee.params).zip(values) {
            self.code().function.name_value(value, &name.text);
            if self.escapes.cell(name).is_some() {
                self.declare(name, ty, value, true);
            } else {
                let variable = Variable { ty, place: Place::Local(value), assignable: true };
                self.scope.values.bind(&name.text, Binding::Variable(variable));
            }
        }
        let result = self.expr(&function.body)?;
        self.check(&function.body, result.ty, callee.result)?;
        self.code().terminate(Op::Return, result.value.as_slice(), &[]);
        self.scope.restore(mark);
        self.module.functions[callee.id] =
            std::mem::replace(&mut self.current, outer).code.function;
        Ok(())
    }
}
