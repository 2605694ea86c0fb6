//! Parses instructions.

use phizz_ir::SourceError;

use super::definitions::Counter;
use super::types::starts_type;
use super::values::starts_expression;
use super::{Kind, Parsed, Parser};
use crate::{
    Access, Attribute, BinaryOp, Bundle, Call, CallArgument, Clause, Instruction, Name, Op,
    Operand, Text, Type,
};

pub(super) fn starts_instruction(word: &str) -> bool {
    starts_expression(word)
        || matches!(word, "alloca" | "load" | "store" | "fence" | "cmpxchg" | "atomicrmw")
        || matches!(word, "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr")
        || matches!(word, "ret" | "br" | "switch" | "indirectbr" | "unreachable" | "resume")
        || matches!(word, "freeze" | "phi" | "va_arg" | "landingpad" | "catchpad" | "cleanuppad")
        || matches!(word, "catchswitch" | "catchret" | "cleanupret")
}

fn is_ordering(word: &str) -> bool {
    matches!(word, "syncscope" | "unordered" | "monotonic" | "acquire" | "release")
        || matches!(word, "acq_rel" | "seq_cst")
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self, counter: &mut Counter) -> Parsed<Instruction> {
        let records = self.debug_records()?;
        let start = self.peek().place;
        let is_named = self.peek().kind == Kind::Local;
        let name = is_named.then(|| self.before("=", Self::local)).transpose()?;
        if !starts_instruction(self.keyword()) {
            return Err(self.expected("an instruction"));
        }
        let is_marked = matches!(self.keyword(), "tail" | "musttail" | "notail");
        let (flags, op) = if is_marked {
            let tail = self.before("call", Self::word)?;
            (Vec::new(), Op::Call(self.call(Some(tail))?))
        } else {
            let opcode = self.next().text;
            (self.flags(opcode)?, self.operation(opcode)?)
        };
        let attachments = self.attachments_after_commas()?;
        if is_named && !op.has_result() {
            return Err(SourceError::new(&start.span(), "this instruction has no result to name"));
        }
        let result = op.has_result().then(|| counter.define(name, start)).transpose()?;
        Ok(Instruction { result, flags, op, attachments, records, place: self.since(start) })
    }

    fn flags(&mut self, opcode: &str) -> Parsed<Vec<Attribute>> {
        match opcode {
            "call" | "invoke" | "callbr" | "fence" | "unreachable" | "ret" | "br" => Ok(Vec::new()),
            "catchpad" | "cleanuppad" | "catchswitch" | "catchret" | "cleanupret" => Ok(Vec::new()),
            // The last word before the type is a predicate or an operation.
            "icmp" | "fcmp" | "atomicrmw" => {
                let mut flags = Vec::new();
                while self.ahead(1).kind == Kind::Word && !starts_type(self.ahead(1).text) {
                    flags.push(self.keyword_attribute()?);
                }
                Ok(flags)
            }
            _ => {
                let mut flags = Vec::new();
                // A word that a comma or an operand follows is a misspelled type, and not a flag.
                let is_misspelled = |parser: &Self| {
                    let takes_type = matches!(opcode, "load" | "alloca" | "getelementptr");
                    parser.ahead(1).keyword() == ","
                        || !takes_type && parser.ahead(2).keyword() == ","
                };
                while self.peek().kind == Kind::Word
                    && !starts_type(self.keyword())
                    && !is_misspelled(self)
                {
                    flags.push(self.keyword_attribute()?);
                }
                Ok(flags)
            }
        }
    }

    fn operation(&mut self, opcode: &str) -> Parsed<Op> {
        Ok(match opcode {
            _ if let Some(op) = BinaryOp::from_keyword(opcode) => Op::Binary(op, self.pair()?),
            "icmp" => Op::ICmp(self.predicate()?, self.pair()?),
            "fcmp" => Op::FCmp(self.word()?, self.pair()?),
            _ if starts_expression(opcode) => self.value_operation(opcode)?,
            "freeze" => Op::Freeze(self.operand()?),
            "phi" => self.phi()?,
            "alloca" => self.alloca()?,
            "load" => {
                let (ty, pointer) = (self.ty()?, self.after(",", Self::operand)?);
                Op::Load { ty, pointer, access: self.access()? }
            }
            "store" => {
                let [value, pointer] = self.operands()?;
                Op::Store { value, pointer, access: self.access()? }
            }
            "fence" => Op::Fence(self.access()?),
            "cmpxchg" => Op::CmpXchg(self.operands()?, self.access()?),
            "atomicrmw" => Op::AtomicRmw(self.word()?, self.operands()?, self.access()?),
            "call" => Op::Call(self.call(None)?),
            "va_arg" => Op::VaArg(self.operand()?, self.after(",", Self::ty)?),
            "landingpad" => self.landing_pad()?,
            "catchpad" | "cleanuppad" => {
                let parent = self.before("[", |parser| parser.token_after("within"))?;
                let arguments = self.list("]", Self::operand)?;
                match opcode {
                    "catchpad" => Op::CatchPad { parent, arguments },
                    _ => Op::CleanupPad { parent, arguments },
                }
            }
            _ => self.terminator(opcode)?,
        })
    }

    fn terminator(&mut self, opcode: &str) -> Parsed<Op> {
        Ok(match opcode {
            "ret" => match self.ty()? {
                Type::Void => Op::Ret(None),
                ty => Op::Ret(Some(self.value_of(ty)?)),
            },
            "br" if self.keyword() == "label" => Op::Br(self.label()?),
            "br" => {
                let condition = self.before(",", Self::operand)?;
                Op::CondBr(condition, [self.label()?, self.after(",", Self::label)?])
            }
            "switch" => {
                let (value, default) =
                    (self.before(",", Self::operand)?, self.before("[", Self::label)?);
                let mut cases = Vec::new();
                while !self.eat("]") {
                    cases.push((self.operand()?, self.after(",", Self::label)?));
                }
                Op::Switch { value, default, cases }
            }
            "indirectbr" => Op::IndirectBr(self.before(",", Self::operand)?, self.labels()?),
            "invoke" => {
                let (call, normal) = (self.call(None)?, self.after("to", Self::label)?);
                Op::Invoke { call, normal, unwind: self.after("unwind", Self::label)? }
            }
            "callbr" => {
                let (call, normal) = (self.call(None)?, self.after("to", Self::label)?);
                Op::CallBr { call, normal, indirect: self.labels()? }
            }
            "resume" => Op::Resume(self.operand()?),
            "catchswitch" => {
                let (parent, handlers) = (self.token_after("within")?, self.labels()?);
                Op::CatchSwitch { parent, handlers, unwind: self.unwind_target()? }
            }
            "catchret" => Op::CatchRet {
                pad: self.token_after("from")?,
                target: self.after("to", Self::label)?,
            },
            "cleanupret" => {
                Op::CleanupRet { pad: self.token_after("from")?, unwind: self.unwind_target()? }
            }
            _ => Op::Unreachable,
        })
    }

    /// Reads two operands whose type is written once.
    fn pair(&mut self) -> Parsed<[Operand; 2]> {
        let left = self.before(",", Self::operand)?;
        let right = self.value_of(left.ty.clone())?;
        Ok([left, right])
    }

    fn label(&mut self) -> Parsed<Name> {
        self.after("label", Self::local)
    }

    fn labels(&mut self) -> Parsed<Vec<Name>> {
        self.expect("[")?;
        self.list("]", Self::label)
    }

    fn token_after(&mut self, keyword: &str) -> Parsed<Operand> {
        self.expect(keyword)?;
        self.value_of(Type::Token)
    }

    fn unwind_target(&mut self) -> Parsed<Option<Name>> {
        self.expect("unwind")?;
        if self.eat("to") { self.expect("caller").map(|()| None) } else { self.label().map(Some) }
    }

    fn phi(&mut self) -> Parsed<Op> {
        let (ty, mut inputs) = (self.ty()?, Vec::new());
        let mut goes_on = self.keyword() == "[";
        while goes_on {
            self.expect("[")?;
            let input = self.before(",", |parser| parser.value_of(ty.clone()))?;
            inputs.push((input, self.before("]", Self::local)?));
            goes_on = self.ahead(1).keyword() == "[" && self.eat(",");
        }
        Ok(Op::Phi(ty, inputs))
    }

    fn alloca(&mut self) -> Parsed<Op> {
        let (ty, mut count, mut align, mut space) = (self.ty()?, None, None, None);
        while self.ahead(1).kind != Kind::Metadata && self.eat(",") {
            match self.keyword() {
                "align" => align = self.keyword_attribute()?.number(),
                "addrspace" => space = Some(self.address_space()?),
                _ => count = Some(self.operand()?),
            }
        }
        Ok(Op::Alloca { ty, count, align, space })
    }

    fn access(&mut self) -> Parsed<Access> {
        let ordering = self.keywords(|word| !is_ordering(word))?;
        let aligns =
            self.after_commas(|next| next.keyword() == "align", Self::keyword_attribute)?;
        Ok(Access { ordering, align: aligns.last().and_then(Attribute::number) })
    }

    fn landing_pad(&mut self) -> Parsed<Op> {
        let (ty, is_cleanup, mut clauses) = (self.ty()?, self.eat("cleanup"), Vec::new());
        while matches!(self.keyword(), "catch" | "filter") {
            let is_filter = self.next().text == "filter";
            clauses.push(Clause { is_filter, operand: self.operand()? });
        }
        Ok(Op::LandingPad { ty, is_cleanup, clauses })
    }

    fn call(&mut self, tail: Option<Text>) -> Parsed<Box<Call>> {
        let (leading, ty, callee) =
            (self.leading_attributes()?, self.ty()?, self.value_of(Type::PTR)?);
        let (arguments, forwards_variadic) = self.variadic_list(|parser| {
            let ty = parser.ty()?;
            let attributes = parser.parameter_attributes()?;
            Ok(CallArgument { attributes, operand: parser.value_of(ty)? })
        })?;
        let trailing = self.trailing_attributes()?;
        let bundles = if self.eat("[") { self.list("]", Self::bundle)? } else { Vec::new() };
        Ok(Call { tail, leading, ty, callee, arguments, forwards_variadic, trailing, bundles }
            .into())
    }

    fn bundle(&mut self) -> Parsed<Bundle> {
        Ok(Bundle {
            tag: self.before("(", Self::string)?,
            operands: self.list(")", Self::operand)?,
        })
    }
}
