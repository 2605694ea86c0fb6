//! Parses and prints move files, the text form of a [`Sequence`].

use std::fmt;

use rustc_hash::FxHashMap;

use super::names::{Meaning, first_overlap, is_vector_register, is_zero_register};
use super::{Conflict, Location, Move, Sequence, Source, Step, Width};
use crate::text::parse_number;
use crate::{SourceError, Span, Type, did_you_mean};

const KEYWORDS: [&str; 5] = ["want", "scratch", "mov", "swap", "xor"];

/// A [`Sequence`], with the register names and line numbers of the file that it came from.
#[derive(Clone, Debug, Default)]
pub struct MoveFile {
    pub sequence: Sequence,
    /// The name of each general register, by number. One with no name is printed like `r3`.
    pub registers: Vec<String>,
    /// Likewise for the vector registers, which are printed like `xmm3`.
    pub vectors: Vec<String>,
    /// The line of each step, from 1, if it was read from text.
    pub lines: Vec<usize>,
}

impl From<Sequence> for MoveFile {
    fn from(sequence: Sequence) -> MoveFile {
        MoveFile { sequence, ..MoveFile::default() }
    }
}

impl MoveFile {
    /// Parses a file. The resulting sequence is [valid](Sequence::validate).
    pub fn parse(text: &str) -> Result<MoveFile, SourceError> {
        let mut reader = Reader { text, rest: "", ..Reader::default() };
        let mut has_want = false;
        for (number, line) in (1..).zip(text.lines()) {
            reader.rest = line.split('#').next().unwrap_or(line).trim();
            if !reader.rest.is_empty() {
                has_want |= reader.line(number)? == "want";
            }
        }
        if !has_want {
            return Err(SourceError::new(&(0..0), "there is no `want` line to check against"));
        }
        reader.finish()
    }

    pub fn location(&self, location: Location) -> String {
        match location {
            Location::Register(number) => {
                self.registers.get(number as usize).cloned().unwrap_or_else(|| format!("r{number}"))
            }
            Location::Vector(number) => {
                self.vectors.get(number as usize).cloned().unwrap_or_else(|| format!("xmm{number}"))
            }
            Location::Stack(offset) => format!("[{offset}]"),
        }
    }

    pub fn source(&self, source: Source) -> String {
        match source {
            Source::Location(location) => self.location(location),
            Source::Constant(bits) if (bits as i64).unsigned_abs() < 0x1_0000 => {
                (bits as i64).to_string()
            }
            Source::Constant(bits) => format!("{bits:#x}"),
        }
    }

    pub fn step(&self, step: Step) -> String {
        let name = match step {
            Step::Mov(_) => "mov",
            Step::Xor(_) => "xor",
            Step::Swap(..) => "swap",
        };
        let Move { to, from, width } = step.operands();
        format!("{name}{} {}, {}", suffix(width), self.location(to), self.source(from))
    }
}

fn suffix(width: Width) -> String {
    if width == Width::W64 { String::new() } else { format!(".{}", width.bits()) }
}

impl fmt::Display for MoveFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sequence { want, scratch, steps } = &self.sequence;
        write!(f, "want")?;
        for &Move { to, from, width } in want {
            write!(f, " {}{}={}", self.location(to), suffix(width), self.source(from))?;
        }
        if !scratch.is_empty() {
            write!(f, "\nscratch")?;
            scratch.iter().try_for_each(|&location| write!(f, " {}", self.location(location)))?;
        }
        steps.iter().try_for_each(|&step| write!(f, "\n{}", self.step(step)))?;
        writeln!(f)
    }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    /// What is left of the line.
    rest: &'a str,
    file: MoveFile,
    registers: FxHashMap<String, Location>,
    /// Each register, and where it is first named.
    first_names: Vec<(Location, &'a str)>,
    /// Scratch registers that are named by an 8-bit or 16-bit part, so that the rest must be preserved.
    partial_scratch: Vec<Operand<'a>>,
    want_spans: Vec<Span>,
    scratch_spans: Vec<Span>,
}

/// A location as it is written.
#[derive(Clone, Copy)]
struct Operand<'a> {
    location: Location,
    name: &'a str,
    /// The width that its name implies, such as 32 bits for `eax`.
    width: Option<Width>,
}

type Read<T> = Result<T, SourceError>;

impl<'a> Reader<'a> {
    /// Reads one line, and returns its keyword.
    fn line(&mut self, number: usize) -> Read<&'a str> {
        let keyword = self.word();
        if !KEYWORDS.contains(&keyword) {
            let hint = Some(did_you_mean(keyword, KEYWORDS)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or(format!("; a line starts with {}", KEYWORDS.join(", ")));
            return Err(self.error(keyword, format!("unknown operation `{keyword}`{hint}")));
        }
        let width = self.width()?;
        while matches!(keyword, "want" | "scratch") && !self.rest.trim().is_empty() {
            let start = self.offset(self.rest.trim_start());
            if keyword == "want" {
                let wanted = self.wanted(width)?;
                self.file.sequence.want.push(wanted);
                self.want_spans.push(start..self.offset(self.rest));
            } else {
                let scratch = self.operand()?;
                if scratch.width.is_some_and(|width| width < Width::W32) {
                    self.partial_scratch.push(scratch);
                }
                self.file.sequence.scratch.push(scratch.location);
                self.scratch_spans.push(start..self.offset(self.rest));
            }
            self.eat(',');
        }
        if !matches!(keyword, "want" | "scratch") {
            let step = self.step(keyword, width)?;
            self.file.sequence.steps.push(step);
            self.file.lines.push(number);
        }
        Ok(keyword)
    }

    fn wanted(&mut self, default: Option<Width>) -> Read<Move> {
        let (to, width) = (self.operand()?, self.width()?);
        if !self.eat('=') {
            return Err(self.error(self.rest, "a wanted move is written `destination=source`"));
        }
        self.move_to(to, width.or(default))
    }

    fn step(&mut self, keyword: &str, stated: Option<Width>) -> Read<Step> {
        let to = self.operand()?;
        self.eat(',');
        let step = match keyword {
            "swap" => {
                let other = self.operand()?;
                Step::Swap(to.location, other.location, self.width_of(&[to, other], stated)?)
            }
            "xor" => Step::Xor(self.move_to(to, stated)?),
            _ => Step::Mov(self.move_to(to, stated)?),
        };
        match self.rest.trim() {
            "" => Ok(step),
            extra => Err(self.error(extra, format!("`{keyword}` takes two operands"))),
        }
    }

    fn width(&mut self) -> Read<Option<Width>> {
        let Some(rest) = self.rest.strip_prefix('.') else { return Ok(None) };
        self.rest = rest;
        let bits = self.word();
        let width = Width::ALL.into_iter().find(|width| width.bits().to_string() == bits);
        width.map(Some).ok_or_else(|| self.error(bits, "a width is 8, 16, 32, 64 or 128"))
    }

    /// Reads the source of a move.
    fn move_to(&mut self, to: Operand<'a>, stated: Option<Width>) -> Read<Move> {
        let before = self.rest;
        let word = self.word();
        let (from, width) = if is_zero_register(word) {
            (Source::Constant(0), self.width_of(&[to], stated)?)
        } else if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            let width = self.width_of(&[to], stated)?;
            (self.constant(word, width)?, width)
        } else {
            self.rest = before;
            let from = self.operand()?;
            (from.location.into(), self.width_of(&[to, from], stated)?)
        };
        Ok(Move { to: to.location, from, width })
    }

    /// The width that is `stated`, or else the one that the operands' names imply.
    fn width_of(&self, operands: &[Operand<'a>], stated: Option<Width>) -> Read<Width> {
        let named = || operands.iter().filter_map(|operand| Some((operand.name, operand.width?)));
        let width = stated.or(named().map(|(_, width)| width).max()).unwrap_or(Width::W64);
        // Taking 128 bits through a whole general register is a resolver's mistake, and so is refuted.
        let is_short = |&(_, named): &(&str, Width)| named < width.min(Width::W64);
        let Some((name, narrower)) = named().find(is_short) else {
            return Ok(width);
        };
        let (has, needs) = (narrower.bits(), width.bits());
        let message = format!(
            "`{name}` has {has} bits, and this move has {needs}; name registers of one width, or narrow the move with `.{has}`"
        );
        Err(self.error(name, message))
    }

    fn constant(&self, text: &str, width: Width) -> Read<Source> {
        let ty = Type::Int(width.min(Width::W64).bits() as u8);
        let number =
            parse_number(text).filter(|&(is_negative, _)| !is_negative || width < Width::W128);
        let bits = number.and_then(|(sign, magnitude)| ty.from_number(sign, magnitude));
        let complaint = match width {
            Width::W128 => format!(
                "`{text}` is not an unsigned number of 64 bits, which is all that a constant holds"
            ),
            _ => format!("`{text}` is not a number of {} bits", width.bits()),
        };
        bits.map(|bits| Source::Constant(bits as u64)).ok_or_else(|| self.error(text, complaint))
    }

    fn operand(&mut self) -> Read<Operand<'a>> {
        if self.eat('[') {
            let text = self.word();
            let offset = parse_number(text).and_then(|(negative, magnitude)| {
                (magnitude < 1 << 30).then(|| magnitude as i32 * if negative { -1 } else { 1 })
            });
            let complaint = "a slot is written `[16]`, with an offset of under 1 GiB";
            let offset = offset.filter(|_| self.eat(']'));
            let location = Location::Stack(offset.ok_or_else(|| self.error(text, complaint))?);
            return Ok(Operand { location, name: text, width: None });
        }
        let name = self.word();
        if !name.starts_with(|c: char| c.is_alphabetic() || "_%$".contains(c)) {
            let found = if name.is_empty() { "nothing".to_owned() } else { format!("`{name}`") };
            return Err(self.error(name, format!("expected a register or a slot, found {found}")));
        }
        if is_zero_register(name) {
            return Err(self.error(name, format!("`{name}` is always 0, so it is only a source")));
        }
        let Meaning { register, width } = Meaning::of(name);
        let location = *self.registers.entry(register).or_insert_with_key(|register| {
            let (names, class): (_, fn(u32) -> Location) = if is_vector_register(name) {
                (&mut self.file.vectors, Location::Vector)
            } else {
                (&mut self.file.registers, Location::Register)
            };
            let (location, is_whole) =
                (class(names.len() as u32), width.is_none_or(|width| width == Width::W64));
            names.push(if is_whole { name } else { register }.to_owned());
            self.first_names.push((location, name));
            location
        });
        Ok(Operand { location, name, width })
    }

    /// The next name or number, or else the next character.
    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let is_part = |c: char| c.is_alphanumeric() || "_%$-".contains(c);
        let length = rest.find(|c| !is_part(c)).unwrap_or(rest.len());
        let word;
        (word, self.rest) =
            rest.split_at(length.max(rest.chars().next().map_or(0, char::len_utf8)));
        word
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn error(&self, part: &str, message: impl Into<String>) -> SourceError {
        SourceError::new(&(self.offset(part)..self.offset(part) + part.len()), message)
    }

    /// Rejects register names that overlap in a way that a [`Sequence`] cannot express.
    fn check_names(&self) -> Read<()> {
        let names = self.first_names.iter().map(|&(register, _)| self.file.location(register));
        if let Some((first, second, machine)) = first_overlap(&Vec::from_iter(names)) {
            let [first, second] = [first, second].map(|index| self.first_names[index].1);
            let message = format!(
                "`{first}` and `{second}` are in one register on {machine}; use one name for it, or rename one if they are apart"
            );
            return Err(self.error(second, message));
        }
        for &Operand { location, name, width } in &self.partial_scratch {
            let spills_over = |&step: &Step| {
                let Move { to, from, width: written } = step.operands();
                let is_swapped = matches!(step, Step::Swap(..)) && from == location.into();
                (to == location || is_swapped) && Some(written) > width
            };
            if let Some(index) = self.file.sequence.steps.iter().position(spills_over) {
                let (line, whole) = (self.file.lines[index], self.file.location(location));
                let message =
                    format!("only `{name}` is scratch, and line {line} writes more of {whole}");
                return Err(self.error(name, message));
            }
        }
        Ok(())
    }

    fn finish(self) -> Read<MoveFile> {
        self.check_names()?;
        let (file, Sequence { want, scratch, .. }) = (&self.file, &self.file.sequence);
        let (span, message) = match file.sequence.validate() {
            Ok(()) => return Ok(self.file),
            Err(Conflict::SlotPastTheEnd(_)) => unreachable!("offsets are read within range"),
            Err(Conflict::TooWide(index)) => (
                &self.want_spans[index],
                "only a slot or a vector register, such as `xmm0` or `q0`, holds 128 bits"
                    .to_owned(),
            ),
            Err(Conflict::TwoSources(first, second)) => {
                let [a, b] = [first, second].map(|index| file.location(want[index].to));
                let [x, y] = [first, second].map(|index| file.source(want[index].from));
                let subject = if a == b { a } else { format!("{b}, which overlaps {a},") };
                (&self.want_spans[second], format!("{subject} has two sources: {x} and {y}"))
            }
            Err(Conflict::ScratchIsDestination(index, wanted)) => {
                let [a, b] = [scratch[index], want[wanted].to].map(|at| file.location(at));
                let how = if a == b { "is also a".to_owned() } else { format!("overlaps {b}, a") };
                (&self.scratch_spans[index], format!("the scratch location {a} {how} destination"))
            }
        };
        Err(SourceError::new(span, message))
    }
}
