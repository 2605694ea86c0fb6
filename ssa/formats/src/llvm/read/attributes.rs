//! Attributes and metadata. Those that say something of one value are kept, and the rest are passed over.

use phizz_ir::{Binary, Builder, Cond, Constant, Derived, Op, Type, Value};

use super::constants::{self, Const};
use super::tokens::{Cursor, Kind};
use super::types::{Ty, is_type_keyword};
use super::{Scope, instructions};
use crate::Parsed;

#[derive(Clone, Default)]
pub(super) struct Attributes {
    pub(super) is_internal: bool,
    /// The callee gets a copy of what the argument points to.
    pub(super) by_value: Option<Ty>,
    noundef: bool,
    nonnull: bool,
    /// The value is poison unless it is in one of these. Each is half open, and may wrap.
    ranges: Vec<(u128, u128)>,
}

impl<'a> Scope<'a> {
    /// Everything up to the next type, value or punctuation.
    pub(super) fn attributes(&self, at: &mut Cursor<'a>) -> Parsed<Attributes> {
        let mut found = Attributes::default();
        loop {
            let word = at.keyword();
            let is_attribute = at.peek().kind == Kind::Word
                && word.starts_with(|c: char| c.is_ascii_lowercase())
                && !is_type_keyword(word)
                && !constants::starts_constant(word);
            if !is_attribute && at.peek().kind != Kind::String {
                return Ok(found);
            }
            at.next();
            match word {
                "internal" | "private" => found.is_internal = true,
                "noundef" => found.noundef = true,
                "nonnull" => found.nonnull = true,
                "align" | "cc" if at.keyword() != "(" => at.skip()?,
                "byval" => {
                    found.by_value =
                        at.expect("(").and_then(|()| at.list(")", |at| self.types.read(at)))?.pop()
                }
                "range" => {
                    let ty = at.expect("(").and_then(|()| self.types.read(at))?;
                    found.ranges = pairs(&at.list(")", |at| self.constant(&ty, at))?);
                }
                _ if at.keyword() == "(" || at.eat("=") => at.skip()?,
                _ => {}
            }
        }
    }

    /// What may follow an instruction's operands: a call's attributes, an alignment, and metadata.
    pub(super) fn trailers(
        &self,
        at: &mut Cursor<'a>,
        mut found: Attributes,
    ) -> Parsed<Attributes> {
        loop {
            let (token, word) = (at.peek(), at.keyword());
            let is_next_instruction = matches!(token.kind, Kind::Local | Kind::Label)
                || word == "}"
                || instructions::is_opcode(word);
            if word != "," && (token.starts_line || is_next_instruction) {
                return Ok(found);
            }
            let is_trailer = matches!(token.kind, Kind::Other | Kind::String | Kind::Metadata)
                || matches!(word, "," | "(" | "[" | "{" | "=")
                || word.starts_with(|c: char| c.is_ascii_lowercase());
            if !is_trailer {
                return Err(at.expected("the end of the instruction"));
            }
            at.skip()?;
            match (token.kind, token.text) {
                (Kind::Word, "align") => at.skip()?,
                (Kind::Metadata, "noundef") => found.noundef = true,
                (Kind::Metadata, "nonnull") => found.nonnull = true,
                (Kind::Metadata, "range") => found.ranges = self.range_metadata(*at)?,
                _ => {}
            }
        }
    }

    fn range_metadata(&self, mut at: Cursor<'a>) -> Parsed<Vec<(u128, u128)>> {
        at = self.metadata.get(at.peek().text).copied().unwrap_or(at);
        at.take(Kind::Metadata, "a range")?;
        at.expect("{")?;
        Ok(pairs(&at.list("}", |at| self.constant(&self.types.read(at)?, at))?))
    }
}

fn pairs(bounds: &[Const]) -> Vec<(u128, u128)> {
    let pair = |pair: &[Const]| {
        if let &[Const::Int(low), Const::Int(high)] = pair { Some((low, high)) } else { None }
    };
    bounds.chunks(2).filter_map(pair).collect()
}

impl Attributes {
    /// `value`, but poison or undefined wherever an attribute is false of it.
    pub(super) fn enforce(&self, code: &mut Builder, mut value: Value) -> Value {
        let ty = code.ty(value);
        let mut is_outside: Option<Value> = None;
        for &(low, high) in self.ranges.iter().filter(|_| ty.is_int()) {
            let distance = code.binary_with(Binary::Sub, value, low as i128);
            let misses = code.compare_with(Cond::Uge, distance, high.wrapping_sub(low) as i128);
            is_outside =
                Some(is_outside.map_or(misses, |so_far| code.binary(Binary::And, so_far, misses)));
        }
        let is_object = matches!(
            code.function.as_constant(value),
            Some(Constant::Symbol(_) | Constant::Slot(_))
        );
        if self.nonnull && ty == Type::Ptr && !is_object {
            is_outside = Some(code.compare_with(Cond::Eq, value, 0));
        }
        value = is_outside.map_or(value, |is_outside| code.poison_if(is_outside, value));
        if self.noundef && code.function.as_int(value).is_none() && !is_object {
            code.value(Op::Derived(Derived::Noundef), ty, &[value]);
        }
        value
    }
}
