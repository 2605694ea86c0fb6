//! Defines the settings of a case: every choice that the compilers are given.
//!
//! No setting may change what a program does. `docs/ir.md` lists them as a file states them.

use std::fmt;

use phizz_cranelift::{Allocator, OptLevel, Settings};
use phizz_ir::did_you_mean;
use phizz_passes::construct::Construction;
use phizz_passes::deconstruct::Strategy;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_x64::{Bank, Options, Reg, RegSet, Scheduling, Selection};

#[derive(Clone, Debug)]
pub struct Config {
    pub construction: Construction,
    /// The passes that run after construction, in order.
    pub passes: Vec<Pass>,
    /// The seed for every order that is left to chance.
    pub seed: u64,
    /// Scramble every block after every stage.
    pub shuffle: bool,
    /// Before and after the passes, make random edits to edges and Φs.
    pub phi_edits: bool,
    /// Lower exception edges, classes and pure calls, as deconstruction and the back end need. A file
    /// cannot set this.
    pub lowers: bool,
    pub deconstruction: Deconstruction,
    /// Prove each stage that changes the IR, and check each level of the back end, as well as testing them.
    pub prove: bool,
    /// Check the analyses of the optimized graph against their definitions.
    pub audit: bool,
    pub backend: Options,
    pub cranelift: Settings,
}

/// When the code leaves SSA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deconstruction {
    /// On the IR, with coalescing. A conventional allocator follows.
    Early,
    /// After registers have been allocated on SSA.
    Late,
}

impl Deconstruction {
    const ALL: [Deconstruction; 2] = [Deconstruction::Early, Deconstruction::Late];

    fn name(self) -> &'static str {
        ["early", "late"][self as usize]
    }
}

impl Default for Config {
    /// Runs every pass once, and allows every register.
    fn default() -> Config {
        Config {
            construction: Construction::default(),
            passes: PASSES.to_vec(),
            seed: 0,
            shuffle: false,
            phi_edits: false,
            lowers: true,
            deconstruction: Deconstruction::Late,
            prove: false,
            audit: false,
            backend: Options::default(),
            cranelift: Settings::default(),
        }
    }
}

pub fn pass_named(name: &str, known: &[Pass]) -> Result<Pass, String> {
    named("pass", name, known, |pass| pass.name)
}

/// Finds the option that is called `typed`, or suggests a similar name.
fn named<T: Copy>(
    kind: &str,
    typed: &str,
    options: &[T],
    name: impl Fn(T) -> &'static str,
) -> Result<T, String> {
    options.iter().copied().find(|&option| name(option) == typed).ok_or_else(|| {
        format!(
            "there is no {kind} `{typed}`{}",
            did_you_mean(typed, options.iter().copied().map(name))
        )
    })
}

fn yes_or_no(on: bool) -> &'static str {
    if on { "yes" } else { "no" }
}

/// Draws some of a bank's registers. A few force spills, while the full set reaches every encoding.
fn draw_registers(random: &mut fastrand::Rng, bank: Bank) -> RegSet {
    let mut candidates: Vec<Reg> = bank.registers().iter().collect();
    random.shuffle(&mut candidates);
    let most = if random.bool() { 6 } else { candidates.len() };
    RegSet::of(&candidates[..random.usize(Options::MIN_REGISTERS..=most)])
}

/// Reads a list of registers. A bank that it does not mention keeps all of its own.
fn parse_registers<'a>(names: impl Iterator<Item = &'a str>) -> Result<RegSet, String> {
    let (known, mut listed) = (Vec::from_iter(RegSet::ALL.iter()), RegSet::EMPTY);
    for name in names {
        listed.insert(named("register", name, &known, Reg::name)?);
    }
    Bank::ALL.into_iter().try_fold(listed, |registers, bank| match listed.within(bank).count() {
        0 if listed != RegSet::EMPTY => Ok(registers | bank.registers()),
        Options::MIN_REGISTERS.. => Ok(registers),
        _ => {
            let kind = if bank == Bank::Xmm { "XMM registers" } else { "registers" };
            Err(format!("the back end needs at least {} {kind}", Options::MIN_REGISTERS))
        }
    })
}

impl Config {
    /// This configuration with the back end of `other`.
    #[must_use]
    pub fn with_back_end_of(self, other: &Config) -> Config {
        let Config { deconstruction, backend, cranelift, .. } = *other;
        Config { deconstruction, backend, cranelift, ..self }
    }

    /// A random configuration whose passes come from `pool`.
    pub fn draw(random: &mut fastrand::Rng, pool: &[Pass]) -> Config {
        let length = if pool.is_empty() { 0 } else { random.usize(1..=17) };
        let passes = (0..length).map(|_| pool[random.usize(..pool.len())]).collect();
        let registers = draw_registers(random, Bank::General);
        let mut config = Config {
            construction: Construction::ALL[random.usize(..Construction::ALL.len())],
            passes,
            seed: random.u32(..).into(),
            shuffle: random.bool(),
            phi_edits: random.u8(..4) == 0,
            lowers: true,
            deconstruction: Deconstruction::ALL[random.usize(..Deconstruction::ALL.len())],
            prove: false,
            audit: false,
            backend: Options {
                registers,
                frame_pointer: random.bool(),
                selection: match random.u8(..8) {
                    0 => Selection::Plain,
                    1 | 2 => Selection::Pbqp,
                    _ => Selection::Matching,
                },
                scheduling: Scheduling::ALL[random.usize(..Scheduling::ALL.len())],
                layout: random.bool(),
                peephole: random.bool(),
                reschedule: random.u8(..3) == 0,
                moves: Strategy::ALL[random.usize(..Strategy::ALL.len())],
            },
            cranelift: Settings {
                opt_level: OptLevel::ALL[random.usize(..OptLevel::ALL.len())],
                allocator: Allocator::ALL[random.usize(..Allocator::ALL.len())],
            },
        };
        let random = &mut fastrand::Rng::with_seed(config.seed);
        let xmm = if random.bool() { RegSet::XMM } else { draw_registers(random, Bank::Xmm) };
        config.backend.registers = registers | xmm;
        config
    }

    /// Applies one `key=value`, as [`Display`](fmt::Display) writes them.
    pub fn set(&mut self, setting: &str, passes: &[Pass]) -> Result<(), String> {
        let (key, value) = setting.split_once('=').ok_or("a setting is written `key=value`")?;
        let items = value.split(',').filter(|item| !item.is_empty());
        let flag = || named("answer", value, &[true, false], yes_or_no);
        match key {
            "passes" => {
                self.passes =
                    items.map(|name| pass_named(name, passes)).collect::<Result<_, _>>()?
            }
            "seed" => {
                self.seed = value.parse().map_err(|_| "a seed is a number of up to 64 bits")?
            }
            "construct" => {
                self.construction =
                    named("construction", value, &Construction::ALL, Construction::name)?
            }
            "shuffle" => self.shuffle = flag()?,
            "phi-edits" => self.phi_edits = flag()?,
            "prove" => self.prove = flag()?,
            "audit" => self.audit = flag()?,
            "deconstruct" => {
                self.deconstruction =
                    named("time to deconstruct", value, &Deconstruction::ALL, Deconstruction::name)?
            }
            "moves" => {
                self.backend.moves = named("strategy", value, &Strategy::ALL, Strategy::name)?
            }
            "frame-pointer" => self.backend.frame_pointer = flag()?,
            "select" => {
                self.backend.selection = named("selector", value, &Selection::ALL, Selection::name)?
            }
            "schedule" => {
                self.backend.scheduling =
                    named("scheduler", value, &Scheduling::ALL, Scheduling::name)?
            }
            "layout" => self.backend.layout = flag()?,
            "peephole" => self.backend.peephole = flag()?,
            "reschedule" => self.backend.reschedule = flag()?,
            "registers" => self.backend.registers = parse_registers(items)?,
            "cranelift-opt" => {
                self.cranelift.opt_level = named("level", value, &OptLevel::ALL, OptLevel::name)?
            }
            "cranelift-allocator" => {
                self.cranelift.allocator =
                    named("allocator", value, &Allocator::ALL, Allocator::name)?
            }
            _ => {
                let all = Config::default().to_string();
                let keys =
                    all.split_whitespace().filter_map(|setting| Some(setting.split_once('=')?.0));
                return Err(format!("there is no setting `{key}`{}", did_you_mean(key, keys)));
            }
        }
        Ok(())
    }
}

impl Config {
    /// The list of passes, and then each setting that is not the default.
    pub fn notable_settings(&self) -> Vec<String> {
        let (own, default) = (self.to_string(), Config::default().to_string());
        let pairs = own.split_whitespace().zip(default.split_whitespace()).enumerate();
        pairs
            .filter(|&(index, (own, default))| index == 0 || own != default)
            .map(|(_, (own, _))| own.to_owned())
            .collect()
    }
}

/// Writes every setting as `key=value`, separated by spaces and line breaks.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes: Vec<&str> = self.passes.iter().map(|pass| pass.name).collect();
        let [shuffle, edits, prove, audit] =
            [self.shuffle, self.phi_edits, self.prove, self.audit].map(yes_or_no);
        writeln!(
            f,
            "passes={} construct={} seed={} shuffle={shuffle} phi-edits={edits} prove={prove} audit={audit}",
            passes.join(","),
            self.construction.name(),
            self.seed
        )?;
        let Options {
            registers,
            frame_pointer,
            selection,
            scheduling,
            layout,
            peephole,
            reschedule,
            moves,
        } = self.backend;
        let is_implied = registers.within(Bank::Xmm) == RegSet::XMM;
        let listed = if is_implied { registers.within(Bank::General) } else { registers };
        let registers: Vec<&str> = listed.iter().map(Reg::name).collect();
        let [frame_pointer, layout, peephole, reschedule] =
            [frame_pointer, layout, peephole, reschedule].map(yes_or_no);
        write!(f, "deconstruct={} moves={} ", self.deconstruction.name(), moves.name())?;
        writeln!(f, "registers={} frame-pointer={frame_pointer}", registers.join(","))?;
        write!(f, "select={} schedule={} ", selection.name(), scheduling.name())?;
        writeln!(f, "layout={layout} peephole={peephole} reschedule={reschedule}")?;
        let Settings { opt_level, allocator } = self.cranelift;
        writeln!(f, "cranelift-opt={} cranelift-allocator={}", opt_level.name(), allocator.name())
    }
}
