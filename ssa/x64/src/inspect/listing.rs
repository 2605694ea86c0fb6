//! Prints the machine form as text.
//!
//! A virtual register is named after its IR value, if it has one. After allocation its location follows a
//! colon, as in `%x:rax`.

use std::fmt::Debug;

use cranelift_entity::SecondaryMap;
use phizz_ir::moves::MoveFile;
use phizz_ir::text::Names;
use phizz_ir::{Block, Module, Symbol};

use crate::encode::Size;
use crate::machine::{
    Address, Base, Callee, Inst, Location, Moves, Operand, Phi, Place, Role, Source, Test, VReg,
};
use crate::{Bank, Lowered, Options, Stage, lower};

#[derive(Default)]
pub struct Listing {
    /// The lines of each block, from its label on.
    pub blocks: Vec<Vec<String>>,
    /// The control-flow edges, as pairs of indices into `blocks`.
    pub edges: Vec<(usize, usize)>,
    /// An edge from each line that writes a virtual register to each that reads it. A line is given as
    /// its block's index and its own.
    pub flows: Vec<[(usize, usize); 2]>,
}

impl Listing {
    pub fn text(&self) -> String {
        self.blocks.concat().join("\n") + "\n"
    }
}

/// Compiles `module` up to `stage` and lists the result.
pub fn listing(module: &Module, options: &Options, stage: Stage) -> Listing {
    let mut listing = Listing::default();
    for function in module.functions.values() {
        lower(function, options, stage, &|_| (), |lowered| {
            Printer::new(module, &lowered).function(&mut listing)
        });
    }
    listing
}

pub(super) struct Printer<'a> {
    module: &'a Module,
    lowered: &'a Lowered<'a>,
    pub(super) names: Names<'a>,
}

fn lowercase(name: impl Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn sized(name: impl std::fmt::Display, size: Size) -> String {
    format!("{name}.{}", 8 * size as u32)
}

fn location(location: Location) -> String {
    match location {
        Location::Reg(reg) => reg.name().to_owned(),
        Location::Stack(cell) => lowercase(cell),
    }
}

impl<'a> Printer<'a> {
    pub(super) fn new(module: &'a Module, lowered: &'a Lowered<'a>) -> Printer<'a> {
        Printer { module, lowered, names: Names::new(module, lowered.source) }
    }

    fn function(&self, listing: &mut Listing) {
        let (machine, cfg) = (&self.lowered.machine, self.lowered.machine.cfg);
        let mut numbers: SecondaryMap<Block, usize> = SecondaryMap::new();
        let (mut writes, mut reads) =
            (SecondaryMap::<VReg, Vec<(usize, usize)>>::new(), Vec::new());
        for &block in &machine.layout {
            numbers[block] = listing.blocks.len();
            let header =
                (block == cfg.entry()).then(|| format!("func @{}", self.lowered.source.name));
            let mut lines =
                Vec::from_iter(header.into_iter().chain([format!("{}:", self.names.block(block))]));
            for phi in &machine.blocks[block].phis {
                let here = (numbers[block], lines.len());
                writes[phi.result].push(here);
                reads.extend(phi.inputs.iter().filter_map(|input| Some((input.location()?, here))));
                lines.push(format!("  {}", self.phi(phi, block)));
            }
            for inst in &machine.blocks[block].insts {
                lines.extend(self.inst(inst, block).lines().map(|line| format!("  {line}")));
                let here = (numbers[block], lines.len() - 1);
                inst.visit(|&vreg, role| {
                    if role == Role::Def {
                        writes[vreg].push(here)
                    } else {
                        reads.push((vreg, here))
                    }
                });
            }
            listing.blocks.push(lines);
        }
        listing.flows.extend(
            reads
                .iter()
                .flat_map(|&(vreg, read)| writes[vreg].iter().map(move |&write| [write, read])),
        );
        for &block in &machine.order {
            listing
                .edges
                .extend(cfg.successors(block).map(|target| (numbers[block], numbers[target])));
        }
    }

    fn phi(&self, phi: &Phi, block: Block) -> String {
        let input = |(&input, from): (&Source<VReg>, Block)| {
            format!("[{}: {}]", self.names.block(from), self.source(input, |vreg| self.vreg(vreg)))
        };
        let inputs = phi.inputs.iter().zip(self.lowered.machine.cfg.predecessors(block)).map(input);
        format!("{} = phi {}", self.vreg(phi.result), Vec::from_iter(inputs).join(", "))
    }

    fn inst(&self, inst: &Inst, block: Block) -> String {
        let (v, o) = (|vreg| self.vreg(vreg), |operand| self.operand(operand));
        let targets = || {
            self.lowered
                .machine
                .cfg
                .successors(block)
                .map(|target| self.names.block(target))
                .collect::<Vec<_>>()
                .join(", ")
        };
        match *inst {
            Inst::Moves(ref moves) => self.moves(moves),
            Inst::Lea { dst, address } => format!("{} = lea {}", v(dst), self.address(address)),
            Inst::Extend { signed, size, dst, src } => format!(
                "{} = {} {}",
                v(dst),
                sized(if signed { "movsx" } else { "movzx" }, size),
                o(src)
            ),
            Inst::Store { size, address, src } => {
                format!("{} {}, {}", sized("store", size), self.address(address), o(src))
            }
            Inst::Alu { op, size, dst, lhs, rhs } => {
                format!("{} = {} {}, {}", v(dst), sized(lowercase(op), size), v(lhs), o(rhs))
            }
            Inst::Multiply { size, dst, lhs, rhs } => {
                format!("{} = {} {}, {}", v(dst), sized("imul", size), v(lhs), o(rhs))
            }
            Inst::Unary { op, size, dst, src } => {
                format!("{} = {} {}", v(dst), sized(lowercase(op), size), v(src))
            }
            Inst::Shift { op, size, dst, src, count } => {
                let count = count.map_or("cl".to_owned(), |count| count.to_string());
                format!("{} = {} {}, {count}", v(dst), sized(lowercase(op), size), v(src))
            }
            Inst::Scan { op, size, dst, src, if_zero } => {
                let otherwise =
                    if_zero.map(|vreg| format!(", if zero {}", v(vreg))).unwrap_or_default();
                format!("{} = {} {}{otherwise}", v(dst), sized(lowercase(op), size), v(src))
            }
            Inst::Divide { signed, size, divisor } => format!(
                "rax, rdx = {} rax, {}",
                sized(if signed { "idiv" } else { "div" }, size),
                v(divisor)
            ),
            Inst::FloatBinary { op, size, dst, lhs, rhs } => {
                format!("{} = f{} {}, {}", v(dst), sized(lowercase(op), size), v(lhs), o(rhs))
            }
            Inst::FloatUnary { op, size, dst, src } => {
                format!("{} = f{} {}", v(dst), sized(lowercase(op), size), v(src))
            }
            Inst::Fma { size, dst, factors: [lhs, rhs], addend } => {
                format!("{} = {} {}, {}, {}", v(dst), sized("fma", size), v(lhs), v(rhs), v(addend))
            }
            Inst::Set { dst, test } => format!("{} = set{}", v(dst), self.test(test)),
            Inst::Select { dst, test, then, otherwise, .. } => {
                format!("{} = cmov{} {}, {}", v(dst), self.test(test), v(then), v(otherwise))
            }
            Inst::TrapIf { test, kind } => format!("j{} trap {}", self.test(test), kind.name()),
            Inst::Call(Callee::Function(id)) => {
                format!("call @{}", self.module.name(Symbol::Function(id)))
            }
            Inst::Call(Callee::Service(service)) => format!("call {}", lowercase(service)),
            Inst::Call(Callee::Register(reg)) => format!("call {}", reg.name()),
            Inst::Jump => format!("jmp {}", targets()),
            Inst::Branch(test) => format!("j{} {}", self.test(test), targets()),
            Inst::Switch { selector, ref cases, .. } => {
                format!("switch {} {cases:?} {}", v(selector), targets())
            }
            Inst::Return => "ret".to_owned(),
            Inst::Trap(kind) => format!("trap {}", kind.name()),
            Inst::Unreachable => "ud2".to_owned(),
        }
    }

    /// Prints a parallel move on one line, or step by step once it has been resolved.
    fn moves(&self, moves: &Moves) -> String {
        if self.lowered.frame.is_some() {
            let file = MoveFile {
                registers: Bank::General
                    .numbered()
                    .iter()
                    .map(|reg| reg.name().to_owned())
                    .collect(),
                ..MoveFile::default()
            };
            let steps =
                moves.sequence.iter().flat_map(|&index| &self.lowered.sequences[index].steps);
            return steps.map(|&step| file.step(step) + "\n").collect();
        }
        let place = |place: Place| match place {
            Place::Virtual(vreg) => self.vreg(vreg),
            Place::Fixed(fixed) => location(fixed),
        };
        let (to, from): (Vec<String>, Vec<String>) =
            moves.list.iter().map(|step| (place(step.to), self.source(step.from, place))).unzip();
        if to.is_empty() {
            String::new()
        } else {
            format!("{} = {}", to.join(", "), from.join(", "))
        }
    }

    fn source<L>(&self, source: Source<L>, name: impl Fn(L) -> String) -> String {
        match source {
            Source::Location(location) => name(location),
            Source::Constant(bits) => (bits as i64).to_string(),
        }
    }

    pub(super) fn vreg(&self, vreg: VReg) -> String {
        let name = self.lowered.machine.origins[vreg]
            .expand()
            .map_or(vreg.to_string(), |value| self.names.operand(value));
        match &self.lowered.assignment {
            Some(assignment) => format!("{name}:{}", location(assignment.location(vreg))),
            None => name,
        }
    }

    fn test(&self, Test { probe, size, lhs, rhs, cc }: Test) -> String {
        format!(
            "{} ({} {}, {})",
            lowercase(cc),
            sized(lowercase(probe), size),
            self.vreg(lhs),
            self.operand(rhs)
        )
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Value(vreg) => self.vreg(vreg),
            Operand::Immediate(number) => number.to_string(),
            Operand::Memory(address) => self.address(address),
        }
    }

    fn address(&self, Address { base, index, displacement }: Address) -> String {
        let base = match base {
            Base::Value(vreg) => self.vreg(vreg),
            Base::Symbol(symbol) => format!("@{}", self.module.name(symbol)),
            Base::Local(offset) => format!("local({offset})"),
        };
        let index = index
            .map(|(index, scale)| format!("+{}*{}", self.vreg(index), 1 << scale))
            .unwrap_or_default();
        if displacement == 0 {
            format!("[{base}{index}]")
        } else {
            format!("[{base}{index}{displacement:+}]")
        }
    }
}
