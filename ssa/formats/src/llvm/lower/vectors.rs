//! Lowers the instructions and intrinsics that move or join the lanes of vectors.

use phizz_ir::{
    Binary, Cond, Constant, Flags, FloatOp, Omission, Op, Reduction, Type, Value, VectorOp,
};
use phizz_llvm::Operand;
use smallvec::smallvec;

use super::body::{Body, Values};
use super::types::Ty;
use crate::Parsed;
use crate::llvm::reduction_name;

/// Holds the sum of any two indices, so that it cannot wrap.
const WIDE_INDEX: Type = Type::Int(128);

fn reduction_named(kind: &str) -> Option<Reduction> {
    Op::ALL.iter().find_map(|&op| match op {
        Op::Reduce(reduction) if reduction_name(reduction) == kind => Some(reduction),
        _ => None,
    })
}

/// The operation that joins two lanes, in a reduction such as `add` or `fmin`.
pub(super) fn reduction_step(kind: &str) -> Option<Op> {
    match kind {
        "fmin" => Some(Op::Float(FloatOp::MinNum)),
        "fmax" => Some(Op::Float(FloatOp::MaxNum)),
        _ => reduction_named(kind).map(Reduction::step),
    }
}

impl<'a> Body<'a, '_> {
    /// The one value that holds a vector, if it is held whole.
    fn as_whole(&self, values: &[Value]) -> Option<Value> {
        values.first().copied().filter(|&value| self.code.ty(value).is_vector())
    }

    fn vector_operand(&mut self, operand: &'a Operand) -> Parsed<Values> {
        if !self.ty(&operand.ty)?.is_vector() {
            return Err(self
                .at
                .on(&operand.ty)
                .error(format!("expected a vector, found `{}`", operand.ty)));
        }
        self.operand(operand)
    }

    fn index_operand(&mut self, operand: &'a Operand) -> Parsed<Value> {
        let index = self.scalar(operand)?;
        self.code
            .ty(index)
            .is_int()
            .then_some(index)
            .ok_or_else(|| self.at.error("an index must be an integer"))
    }

    /// The lane that `index` names among `count`, if it is a constant in range.
    fn constant_lane(&self, index: Value, count: usize) -> Option<usize> {
        self.code
            .function
            .as_int(index)
            .filter(|&lane| lane < count as u128)
            .map(|lane| lane as usize)
    }

    /// Tests whether `index` is out of range, and then whether it is each of `count` lanes. All of the latter
    /// tests see one value, even if it is `undef`.
    fn decode(&mut self, index: Value, count: usize) -> (Value, Vec<Value>) {
        let ty = Type::Int(self.code.ty(index).width().max(16) as u8);
        let index = self.code.resize(index, ty, false);
        let fixed = self.code.value(Op::Freeze, ty, &[index]);
        let is_outside = self.code.compare_with(Cond::Uge, index, count as i128);
        (
            is_outside,
            (0..count).map(|lane| self.code.compare_with(Cond::Eq, fixed, lane as i128)).collect(),
        )
    }

    pub(super) fn extract_element(
        &mut self,
        vector: &'a Operand,
        index: &'a Operand,
    ) -> Parsed<Values> {
        let (values, index) = (self.vector_operand(vector)?, self.index_operand(index)?);
        if let Some(whole) = self.as_whole(&values)
            && let Some(lane) = self.constant_lane(index, self.code.ty(whole).lane_count())
        {
            return Ok(smallvec![self.code.extract(whole, lane)]);
        }
        let lanes = self.spread(&values);
        if let Some(lane) = self.constant_lane(index, lanes.len()) {
            return Ok(smallvec![lanes[lane]]);
        }
        let (is_outside, tests) = self.decode(index, lanes.len());
        let pairs = tests.into_iter().zip(&lanes).skip(1);
        let chosen =
            pairs.fold(lanes[0], |other, (is_it, &lane)| self.code.select(is_it, lane, other));
        Ok(smallvec![self.code.poison_if(is_outside, chosen)])
    }

    pub(super) fn insert_element(
        &mut self,
        [vector, new, index]: &'a [Operand; 3],
    ) -> Parsed<Values> {
        let (ty, values) = (self.ty(&vector.ty)?, self.vector_operand(vector)?);
        let (new, index) = (self.scalar(new)?, self.index_operand(index)?);
        self.check_types(&[new], [self.code.ty(values[0]).lane()])?;
        if let Some(whole) = self.as_whole(&values)
            && let Some(lane) = self.constant_lane(index, self.code.ty(whole).lane_count())
        {
            let operands = [whole, new, self.code.int(Type::I32, lane as i128)];
            return Ok(smallvec![self.code.value(
                Op::Vector(VectorOp::Insert),
                self.code.ty(whole),
                &operands
            )]);
        }
        let mut lanes = self.spread(&values);
        if let Some(lane) = self.constant_lane(index, lanes.len()) {
            lanes[lane] = new;
        } else {
            let (is_outside, tests) = self.decode(index, lanes.len());
            for (lane, is_it) in lanes.iter_mut().zip(tests) {
                let chosen = self.code.select(is_it, new, *lane);
                *lane = self.code.poison_if(is_outside, chosen);
            }
        }
        Ok(self.pack(lanes, &ty))
    }

    pub(super) fn shuffle(
        &mut self,
        [a, b, mask]: &'a [Operand; 3],
        result: &Ty,
    ) -> Parsed<Values> {
        let (a, b, mask) = (self.vector_operand(a)?, self.vector_operand(b)?, self.lanes(mask)?);
        self.check_types(&b, a.iter().map(|&value| self.code.ty(value)))?;
        let count = 2 * self.as_whole(&a).map_or(a.len(), |whole| self.code.ty(whole).lane_count());
        let pick = |&index: &Value| match self.code.function.as_constant(index) {
            Some(Constant::Unset | Constant::Poison) => Some(None),
            _ => self.constant_lane(index, count).map(Some),
        };
        let picks: Option<Vec<Option<usize>>> = mask.iter().map(pick).collect();
        let picks = picks
            .ok_or_else(|| self.at.error("a mask has only the numbers of lanes, and poison"))?;
        if let (Some(_), Some(ty)) = (self.as_whole(&a), result.as_scalar()) {
            let constant = |pick: Option<usize>| {
                pick.map_or(Constant::Poison, |lane| Constant::Int(lane as u128))
            };
            let indices = picks
                .into_iter()
                .map(|pick| self.code.function.constant(Type::I32, constant(pick)));
            let operands = Vec::from_iter([a[0], b[0]].into_iter().chain(indices));
            return Ok(smallvec![self.code.value(Op::Vector(VectorOp::Shuffle), ty, &operands)]);
        }
        let sources = self.spread(&[&a[..], &b[..]].concat());
        let poison = self.code.function.constant(self.code.ty(sources[0]), Constant::Poison);
        let lanes =
            picks.into_iter().map(|pick| pick.map_or(poison, |lane| sources[lane])).collect();
        Ok(self.pack(lanes, result))
    }

    /// Lowers `llvm.vector.reduce.KIND`, whose arguments are a vector and perhaps a start before it.
    pub(super) fn reduce(
        &mut self,
        kind: &str,
        flags: Flags,
        arguments: &[Value],
    ) -> Option<Value> {
        let &last = arguments.last()?;
        let ty = self.code.ty(last);
        if let Some(reduction) = reduction_named(kind).filter(|_| ty.is_vector()) {
            return Some(self.code.value(Op::Reduce(reduction).with(flags), ty.lane(), arguments));
        }
        let (step, lanes) = (reduction_step(kind)?, self.spread(arguments).into_iter());
        lanes.reduce(|so_far, lane| self.code.value(step.with(flags), ty.lane(), &[so_far, lane]))
    }

    /// Lowers an intrinsic that only computes lanes from other lanes. It gets and gives lists of lanes, and
    /// `types` are those of its results.
    pub(super) fn rearrange(
        &mut self,
        name: &str,
        arguments: &[Values],
        types: &[Type],
    ) -> Option<Values> {
        let (ty, count) = (*types.first()?, types.len());
        let number = |values: &Values| {
            let bits = self.code.function.as_int(values[0])?;
            i64::try_from(self.code.ty(values[0]).to_number(bits)).ok()
        };
        let window = |all: &[Value], start: i64| {
            Some(all.get(usize::try_from(start).ok()?..)?.get(..count)?.into())
        };
        match (name, arguments) {
            ("stepvector", []) => {
                Some((0..count).map(|lane| self.code.int(ty, lane as i128)).collect())
            }
            ("vector.reverse", [lanes]) => Some(lanes.iter().rev().copied().collect()),
            ("vector.extract", [lanes, start]) => window(lanes, number(start)?),
            ("vector.insert", [lanes, part, start]) => {
                let (mut lanes, start) = (lanes.clone(), usize::try_from(number(start)?).ok()?);
                lanes.get_mut(start..)?.get_mut(..part.len())?.copy_from_slice(part);
                Some(lanes)
            }
            ("vector.splice" | "vector.splice.left" | "vector.splice.right", [a, b, offset]) => {
                let start = match number(offset)? {
                    offset if name.ends_with("right") => count as i64 - offset,
                    offset if offset < 0 => count as i64 + offset,
                    offset => offset,
                };
                window(&[&a[..], &b[..]].concat(), start)
            }
            (_, [_, _, ..]) if name.starts_with("vector.interleave") => {
                let ways = arguments.len();
                (0..count).map(|lane| arguments[lane % ways].get(lane / ways).copied()).collect()
            }
            (_, [lanes]) if let Some(ways) = name.strip_prefix("vector.deinterleave") => {
                let ways: usize = ways.parse().ok().filter(|&ways| ways > 0)?;
                Some(
                    (0..ways)
                        .flat_map(|way| lanes.iter().skip(way).step_by(ways))
                        .copied()
                        .collect(),
                )
            }
            ("get.active.lane.mask", [base, limit]) if self.code.ty(base[0]).width() < 128 => {
                let [base, limit] =
                    [base[0], limit[0]].map(|value| self.code.resize(value, WIDE_INDEX, false));
                let is_active = |lane: usize| {
                    let index = self.code.binary_with(Binary::Add, base, lane as i128);
                    self.code.compare(Cond::Ult, index, limit)
                };
                Some((0..count).map(is_active).collect())
            }
            ("cttz.elts", [lanes, is_zero_poison]) => {
                let none = match number(is_zero_poison)? {
                    0 => self.code.int(ty, lanes.len() as i128),
                    _ => self.code.function.constant(ty, Constant::Poison),
                };
                let first = lanes.iter().enumerate().rfold(none, |later, (index, &lane)| {
                    let (is_set, index) = (
                        self.code.compare_with(Cond::Ne, lane, 0),
                        self.code.int(ty, index as i128),
                    );
                    self.code.select(is_set, index, later)
                });
                Some(smallvec![first])
            }
            ("vector.extract.last.active", [lanes, mask, otherwise]) => {
                let pairs = mask.iter().zip(lanes);
                Some(smallvec![pairs.fold(otherwise[0], |earlier, (&is_on, &lane)| {
                    self.code.select(is_on, lane, earlier)
                })])
            }
            ("vector.partial.reduce.add", [sums, terms]) => {
                let what = "which lanes a partial reduction adds together";
                self.scope.leave_out(self.at, Omission::Proof, what);
                let mut sums = sums.clone();
                for (lane, &term) in (0..sums.len()).cycle().zip(terms) {
                    sums[lane] = self.code.binary(Binary::Add, sums[lane], term);
                }
                Some(sums)
            }
            _ => None,
        }
    }
}
