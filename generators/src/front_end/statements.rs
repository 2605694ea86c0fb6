//! Generates assignments, blocks with a variable of their own, and control flow.

use std::fmt::Write;

use super::expressions::Number;
use super::function::Writer;
use super::places::{Place, Rights};
use super::types::{LENGTH, Type};
use crate::Feature;

const LIFETIME_START: &str = "declare void @llvm.lifetime.start.p0(i64, ptr)";
const LIFETIME_END: &str = "declare void @llvm.lifetime.end.p0(i64, ptr)";

#[derive(Clone, Copy)]
enum Kind {
    Assign,
    Update,
    Observe,
    Overwrite,
    Call,
    Block,
    Alias,
    If,
    Switch,
    Loop,
}

impl Writer<'_, '_, '_> {
    /// Emits a statement, with others up to `depth` levels inside it.
    pub(super) fn statement(&mut self, depth: usize) {
        let (features, nests) = (self.program.features, usize::from(depth > 0));
        match self.dice.weighted(&[
            (8, Kind::Assign),
            (4, Kind::Update),
            (5, Kind::Observe),
            (5, Kind::Overwrite),
            (4, Kind::Call),
            (9 * nests, Kind::Block),
            (2 * nests, Kind::Alias),
            (5 * nests, Kind::If),
            (features.weigh(Feature::Switches, 2 * nests), Kind::Switch),
            (features.weigh(Feature::Loops, 6 * nests), Kind::Loop),
        ]) {
            Kind::Call if self.call_something() => {}
            Kind::Overwrite if let Some(place) = self.aggregate() => self.overwrite(&place),
            Kind::Alias if let Some(place) = self.either_place() => {
                self.with_object(place, depth - 1)
            }
            Kind::Assign | Kind::Overwrite => {
                let (value, place) = (self.expression(1), self.scalar(Rights::WRITE));
                self.store(&place, value);
            }
            Kind::Update | Kind::Alias => {
                let place = self.scalar(Rights::WRITE);
                let operands = [self.load(&place), self.expression(0)];
                let op = self.dice.pick(&["add", "xor", "sub"]);
                let value = self.binary(op, operands);
                self.store(&place, value);
            }
            Kind::Observe | Kind::Call => {
                let value = self.expression(1);
                self.add_to_sum(value);
            }
            Kind::Block => {
                let ty = self.program.types.any(self.dice);
                let local = self.begin_local(ty);
                self.initialize(&local, depth);
                self.with_object(local.clone(), depth - 1);
                self.end_local(&local);
            }
            Kind::If => {
                let (condition, [then, otherwise, join]) =
                    (self.condition(), ["then", "else", "join"].map(|it| self.name(it)));
                let has_else = self.dice.chance(40);
                let other = if has_else { &otherwise } else { &join };
                self.line(format_args!("br i1 {condition}, label %{then}, label %{other}"));
                [then, otherwise]
                    .iter()
                    .take(1 + usize::from(has_else))
                    .for_each(|arm| self.arm(arm, &join, depth - 1));
                self.start_block(&join);
            }
            Kind::Switch => {
                let (selector, word) = (self.bounded().text, self.word());
                let [first, second, join] = ["case", "case", "join"].map(|it| self.name(it));
                self.line(format_args!("switch {word} {selector}, label %{join} [ {word} 0, label %{first} {word} 2, label %{second} ]"));
                let falls_through = self.dice.chance(30);
                self.arm(&first, if falls_through { &second } else { &join }, 0);
                self.arm(&second, &join, 0);
                self.start_block(&join);
            }
            Kind::Loop => self.counted_loop(depth - 1),
        }
    }

    fn statements(&mut self, depth: usize) {
        (0..self.dice.pick(&[1, 1, 2])).for_each(|_| self.statement(depth));
    }

    fn with_object(&mut self, object: Place, depth: usize) {
        self.objects.push(object);
        self.statements(depth);
        self.objects.pop();
    }

    fn arm(&mut self, label: &str, next: &str, depth: usize) {
        self.start_block(label);
        self.statements(depth);
        self.line(format_args!("br label %{next}"));
    }

    /// Emits `for (i = 0; i < n; i++)`, or the same as a `do` loop.
    fn counted_loop(&mut self, depth: usize) {
        let limit = if self.dice.chance(50) { self.bounded().text } else { LENGTH.to_string() };
        let (word, before) = (self.word(), self.block.clone());
        let [header, body, latch, exit, next] =
            ["loop", "body", "step", "done", "next"].map(|it| self.name(it));
        self.line(format_args!("br label %{header}"));
        self.start_block(&header);
        let counter =
            self.value(format_args!("phi {word} [ 0, %{before} ], [ %{next}, %{latch} ]"));
        let test = |writer: &mut Self, value: &str, onward: &str| {
            let goes_on = writer.value(format_args!("icmp slt {word} {value}, {limit}"));
            writer.line(format_args!("br i1 {goes_on}, label %{onward}, label %{exit}"));
        };
        let tests_first = self.dice.chance(50);
        if tests_first {
            test(self, &counter, &body)
        } else {
            self.line(format_args!("br label %{body}"))
        }
        self.counters.push(Number { text: counter.clone(), is_small: true });
        self.arm(&body, &latch, depth);
        self.counters.pop();
        self.start_block(&latch);
        self.line(format_args!("%{next} = add nsw {word} {counter}, 1"));
        if tests_first {
            self.line(format_args!("br label %{header}"))
        } else {
            test(self, &format!("%{next}"), &header)
        }
        self.start_block(&exit);
    }

    pub(super) fn add_to_sum(&mut self, value: Number) {
        let sum = self.sum.clone();
        let operands = [self.load(&sum), value];
        let op = self.dice.pick(&["add", "xor", "sub"]);
        let total = self.binary(op, operands);
        self.store(&sum, total);
    }

    fn aggregate(&mut self) -> Option<Place> {
        let ty =
            self.dice.pick(&[Type::Struct, Type::Struct, Type::Array(self.program.types.word())]);
        self.place_of(ty, Rights::WRITE)
    }

    fn overwrite(&mut self, place: &Place) {
        if self.dice.chance(25) {
            let size = self.program.types.size(place.ty) / 2;
            return self.fill(place, size);
        }
        self.initialize(place, 0);
    }

    /// Writes all of `place`. If `depth` is not zero, the place is new, and a call may return its contents.
    pub(super) fn initialize(&mut self, place: &Place, depth: usize) {
        match (place.ty, self.dice.below(10)) {
            (Type::Int(_), _) => {
                let value = self.expression(0);
                self.store(place, value);
            }
            (Type::Struct, ..4) if depth > 0 && self.call_for_result(place) => {}
            (_, ..6) if let Some(source) = self.place_of(place.ty, Rights::READ) => {
                self.copy(place, &source)
            }
            (_, ..8) => self.fill(place, self.program.types.size(place.ty)),
            (_, draw) => {
                for index in 0..self.member_count(place.ty) {
                    let member = self.member(place, index);
                    match member.ty {
                        Type::Int(_) if draw % 2 == 0 => self.store(&member, Number::small(0)),
                        _ => self.initialize(&member, 0),
                    }
                }
            }
        }
    }

    /// Starts the life of a new variable. It is not in scope, and holds nothing yet.
    pub(super) fn begin_local(&mut self, ty: Type) -> Place {
        let address = format!("%{}", self.name("v"));
        let _ = writeln!(
            self.allocas,
            "  {address} = alloca {ty}, align {}",
            self.program.types.align(ty)
        );
        let local = Place::new(address, ty, Rights::ALL);
        self.mark_lifetime(&local, "start", LIFETIME_START);
        local
    }

    /// Most variables are copied out or read at their end, so that what was written to them shows.
    pub(super) fn end_local(&mut self, local: &Place) {
        match self.dice.below(10) {
            ..4 if !matches!(local.ty, Type::Int(_))
                && let Some(to) = self.place_of(local.ty, Rights::WRITE) =>
            {
                self.copy(&to, local)
            }
            ..8 => {
                let part = self.scalar_in(local.clone());
                let value = self.load(&part);
                self.add_to_sum(value);
            }
            _ => {}
        }
        self.mark_lifetime(local, "end", LIFETIME_END);
    }

    fn mark_lifetime(
        &mut self,
        Place { address, ty, .. }: &Place,
        event: &str,
        declaration: &'static str,
    ) {
        let size = self.program.types.size(*ty);
        self.program.intrinsics.insert(declaration);
        self.line(format_args!("call void @llvm.lifetime.{event}.p0(i64 {size}, ptr {address})"));
    }
}
