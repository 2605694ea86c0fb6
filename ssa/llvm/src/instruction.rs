//! Instructions, and uniform access to their operands and successors.

use crate::{
    AddressSpace, Attachment, Attribute, DebugRecord, Name, Operand, Place, Text, Type, Value,
};

#[derive(Clone, Debug)]
pub struct Instruction {
    /// Every instruction that yields a value has a name, even if the text gives it none.
    pub result: Option<Name>,
    /// The words after the opcode, such as `nsw`, `inbounds`, `fast`, `atomic` and `volatile`.
    pub flags: Vec<Attribute>,
    pub op: Op,
    pub attachments: Vec<Attachment>,
    /// The debug records that come just before it.
    pub records: Vec<DebugRecord>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Binary(BinaryOp, [Operand; 2]),
    FNeg(Operand),
    Freeze(Operand),
    Cast(CastOp, Operand, Type),
    ICmp(Predicate, [Operand; 2]),
    FCmp(Text, [Operand; 2]),
    Select([Operand; 3]),
    Phi(Type, Vec<(Operand, Name)>),
    ExtractValue(Operand, Vec<u64>),
    InsertValue([Operand; 2], Vec<u64>),
    ExtractElement([Operand; 2]),
    InsertElement([Operand; 3]),
    ShuffleVector([Operand; 3]),

    Alloca {
        ty: Type,
        count: Option<Operand>,
        align: Option<u64>,
        space: Option<AddressSpace>,
    },
    Load {
        ty: Type,
        pointer: Operand,
        access: Access,
    },
    Store {
        value: Operand,
        pointer: Operand,
        access: Access,
    },
    /// Up to LLVM 18, a constant may mark one index as `inrange`.
    GetElementPtr {
        ty: Type,
        pointer: Operand,
        indices: Vec<Operand>,
        in_range: Option<usize>,
    },
    Fence(Access),
    /// The operands are the pointer, the expected value and the new value.
    CmpXchg([Operand; 3], Access),
    /// The operands are the pointer and the value.
    AtomicRmw(Text, [Operand; 2], Access),

    Call(Box<Call>),
    VaArg(Operand, Type),
    LandingPad {
        ty: Type,
        is_cleanup: bool,
        clauses: Vec<Clause>,
    },
    CatchPad {
        parent: Operand,
        arguments: Vec<Operand>,
    },
    CleanupPad {
        parent: Operand,
        arguments: Vec<Operand>,
    },

    Ret(Option<Operand>),
    Br(Name),
    CondBr(Operand, [Name; 2]),
    Switch {
        value: Operand,
        default: Name,
        cases: Vec<(Operand, Name)>,
    },
    IndirectBr(Operand, Vec<Name>),
    Invoke {
        call: Box<Call>,
        normal: Name,
        unwind: Name,
    },
    CallBr {
        call: Box<Call>,
        normal: Name,
        indirect: Vec<Name>,
    },
    Resume(Operand),
    /// With no `unwind` block, this and `CleanupRet` unwind to the caller.
    CatchSwitch {
        parent: Operand,
        handlers: Vec<Name>,
        unwind: Option<Name>,
    },
    CatchRet {
        pad: Operand,
        target: Name,
    },
    CleanupRet {
        pad: Operand,
        unwind: Option<Name>,
    },
    Unreachable,
}

keywords! {
    BinaryOp {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem",
    }
}

keywords! {
    CastOp {
        Trunc "trunc", ZExt "zext", SExt "sext", PtrToInt "ptrtoint", PtrToAddr "ptrtoaddr",
        IntToPtr "inttoptr", BitCast "bitcast", AddrSpaceCast "addrspacecast",
        FpTrunc "fptrunc", FpExt "fpext", FpToUi "fptoui", FpToSi "fptosi", UiToFp "uitofp",
        SiToFp "sitofp",
    }
}

keywords! {
    Predicate {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge",
        Slt "slt", Sle "sle",
    }
}

/// How memory is accessed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The `syncscope` and the orderings of an atomic access.
    pub ordering: Vec<Attribute>,
    pub align: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// `tail`, `musttail` or `notail`.
    pub tail: Option<Text>,
    /// What comes before the type: fast-math flags, the convention and the result's attributes.
    pub leading: Vec<Attribute>,
    /// The type of the result, or the whole type of the function.
    pub ty: Type,
    /// The text gives a callee no type, so this has the type `ptr`.
    pub callee: Operand,
    pub arguments: Vec<CallArgument>,
    /// Whether the arguments end with `...`, as those of a `musttail` call may.
    pub forwards_variadic: bool,
    /// The function attributes.
    pub trailing: Vec<Attribute>,
    pub bundles: Vec<Bundle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallArgument {
    pub attributes: Vec<Attribute>,
    pub operand: Operand,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bundle {
    pub tag: Text,
    pub operands: Vec<Operand>,
}

/// A `catch` or a `filter` of a landing pad.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clause {
    pub is_filter: bool,
    pub operand: Operand,
}

impl Instruction {
    pub fn new(result: Option<Name>, op: Op) -> Instruction {
        let (flags, attachments, records, place) = Default::default();
        Instruction { result, flags, op, attachments, records, place }
    }
}

impl Call {
    /// A plain call of the function `callee`.
    pub fn new(result: Type, callee: Name, arguments: Vec<Operand>) -> Call {
        let argument = |operand: Operand| CallArgument { attributes: Vec::new(), operand };
        Call {
            tail: None,
            leading: Vec::new(),
            ty: result,
            callee: Operand::new(Type::PTR, Value::Global(callee)),
            arguments: arguments.into_iter().map(argument).collect(),
            forwards_variadic: false,
            trailing: Vec::new(),
            bundles: Vec::new(),
        }
    }

    pub fn result_type(&self) -> &Type {
        match &self.ty {
            Type::Function(function) => &function.result,
            result => result,
        }
    }
}

/// Defines each accessor of an operation, for shared or for mutable references.
macro_rules! accessors {
    ($call:ident, $operands:ident, $successors:ident, $iter:ident $(, $mut:tt)?) => {
        /// The call that a `call`, an `invoke` or a `callbr` makes.
        pub fn $call(&$($mut)? self) -> Option<&$($mut)? Call> {
            match self {
                Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => Some(call),
                _ => None,
            }
        }

        /// The operands in the order of the text, but not the operands inside constants.
        pub fn $operands(&$($mut)? self) -> Vec<&$($mut)? Operand> {
            use std::iter::once;
            match self {
                Op::FNeg(one) | Op::Freeze(one) | Op::Cast(_, one, _) | Op::ExtractValue(one, _)
                | Op::Load { pointer: one, .. } | Op::VaArg(one, _) | Op::CondBr(one, _)
                | Op::IndirectBr(one, _) | Op::Resume(one) | Op::CatchSwitch { parent: one, .. }
                | Op::CatchRet { pad: one, .. } | Op::CleanupRet { pad: one, .. } => vec![one],
                Op::Binary(_, two) | Op::ICmp(_, two) | Op::FCmp(_, two) | Op::InsertValue(two, _)
                | Op::ExtractElement(two) | Op::AtomicRmw(_, two, _) => two.$iter().collect(),
                Op::Select(three) | Op::InsertElement(three) | Op::ShuffleVector(three)
                | Op::CmpXchg(three, _) => three.$iter().collect(),
                Op::Alloca { count: optional, .. } | Op::Ret(optional) => optional.$iter().collect(),
                Op::Store { value, pointer, .. } => vec![value, pointer],
                Op::GetElementPtr { pointer: first, indices: rest, .. }
                | Op::CatchPad { parent: first, arguments: rest }
                | Op::CleanupPad { parent: first, arguments: rest } => once(first).chain(rest).collect(),
                Op::Phi(_, inputs) => inputs.$iter().map(|(input, _)| input).collect(),
                Op::Switch { value, cases, .. } => {
                    once(value).chain(cases.$iter().map(|(case, _)| case)).collect()
                }
                Op::LandingPad { clauses, .. } => {
                    clauses.$iter().map(|Clause { operand, .. }| operand).collect()
                }
                Op::Call(call) | Op::Invoke { call, .. } | Op::CallBr { call, .. } => {
                    let Call { callee, arguments, bundles, .. } = &$($mut)? **call;
                    let arguments = arguments.$iter().map(|CallArgument { operand, .. }| operand);
                    let bundled = bundles.$iter().flat_map(|Bundle { operands, .. }| operands);
                    once(callee).chain(arguments).chain(bundled).collect()
                }
                Op::Fence(_) | Op::Br(_) | Op::Unreachable => Vec::new(),
            }
        }

        /// The block at the end of each edge, in the order of the text.
        pub fn $successors(&$($mut)? self) -> Vec<&$($mut)? Name> {
            use std::iter::once;
            match self {
                Op::Br(target) | Op::CatchRet { target, .. } => vec![target],
                Op::CondBr(_, targets) => targets.$iter().collect(),
                Op::Switch { default, cases, .. } => {
                    once(default).chain(cases.$iter().map(|(_, target)| target)).collect()
                }
                Op::IndirectBr(_, targets) => targets.$iter().collect(),
                Op::Invoke { normal, unwind, .. } => vec![normal, unwind],
                Op::CallBr { normal, indirect, .. } => once(normal).chain(indirect).collect(),
                Op::CatchSwitch { handlers, unwind, .. } => handlers.$iter().chain(unwind).collect(),
                Op::CleanupRet { unwind, .. } => unwind.$iter().collect(),
                _ => Vec::new(),
            }
        }
    };
}

impl Op {
    accessors!(call, operands, successors, iter);
    accessors!(call_mut, operands_mut, successors_mut, iter_mut, mut);

    pub fn opcode(&self) -> &'static str {
        match self {
            Op::Binary(op, _) => op.keyword(),
            Op::FNeg(_) => "fneg",
            Op::Freeze(_) => "freeze",
            Op::Cast(op, ..) => op.keyword(),
            Op::ICmp(..) => "icmp",
            Op::FCmp(..) => "fcmp",
            Op::Select(_) => "select",
            Op::Phi(..) => "phi",
            Op::ExtractValue(..) => "extractvalue",
            Op::InsertValue(..) => "insertvalue",
            Op::ExtractElement(_) => "extractelement",
            Op::InsertElement(_) => "insertelement",
            Op::ShuffleVector(_) => "shufflevector",
            Op::Alloca { .. } => "alloca",
            Op::Load { .. } => "load",
            Op::Store { .. } => "store",
            Op::GetElementPtr { .. } => "getelementptr",
            Op::Fence(_) => "fence",
            Op::CmpXchg(..) => "cmpxchg",
            Op::AtomicRmw(..) => "atomicrmw",
            Op::Call(_) => "call",
            Op::VaArg(..) => "va_arg",
            Op::LandingPad { .. } => "landingpad",
            Op::CatchPad { .. } => "catchpad",
            Op::CleanupPad { .. } => "cleanuppad",
            Op::Ret(_) => "ret",
            Op::Br(_) | Op::CondBr(..) => "br",
            Op::Switch { .. } => "switch",
            Op::IndirectBr(..) => "indirectbr",
            Op::Invoke { .. } => "invoke",
            Op::CallBr { .. } => "callbr",
            Op::Resume(_) => "resume",
            Op::CatchSwitch { .. } => "catchswitch",
            Op::CatchRet { .. } => "catchret",
            Op::CleanupRet { .. } => "cleanupret",
            Op::Unreachable => "unreachable",
        }
    }

    pub fn is_terminator(&self) -> bool {
        matches!(
            self,
            Op::Ret(_)
                | Op::Br(_)
                | Op::CondBr(..)
                | Op::Switch { .. }
                | Op::IndirectBr(..)
                | Op::Invoke { .. }
                | Op::CallBr { .. }
                | Op::Resume(_)
                | Op::CatchSwitch { .. }
                | Op::CatchRet { .. }
                | Op::CleanupRet { .. }
                | Op::Unreachable
        )
    }

    pub fn has_result(&self) -> bool {
        match self {
            _ if let Some(call) = self.call() => *call.result_type() != Type::Void,
            Op::CatchSwitch { .. } => true,
            Op::Store { .. } | Op::Fence(_) => false,
            _ => !self.is_terminator(),
        }
    }
}
