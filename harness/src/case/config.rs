//! Every choice that the compilers are given. None of them may change what a program does.

use std::fmt;

use phizz_ir::did_you_mean;
use phizz_oracles::cranelift::{Allocator, OptLevel, Settings};
use phizz_passes::optimize::{PASSES, Pass};
use phizz_x64::{Options, Reg, RegSet};

#[derive(Clone, Debug)]
pub struct Config {
    /// What runs after construction, in order.
    pub passes: Vec<Pass>,
    /// Decides each order that is left to chance.
    pub seed: u64,
    /// Scramble every block after every stage.
    pub shuffle: bool,
    pub backend: Options,
    pub cranelift: Settings,
}

impl Default for Config {
    /// Every pass once, and every register.
    fn default() -> Config {
        Config {
            passes: PASSES.to_vec(),
            seed: 0,
            shuffle: false,
            backend: Options::default(),
            cranelift: Settings::default(),
        }
    }
}

pub(crate) fn pass_named(name: &str) -> Result<Pass, String> {
    choose("pass", name, PASSES.iter().map(|&pass| (pass.name, pass)))
}

fn choose<T>(
    kind: &str,
    typed: &str,
    options: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T, String> {
    options.clone().find(|(name, _)| *name == typed).map(|(_, option)| option).ok_or_else(|| {
        format!(
            "there is no {kind} `{typed}`{}",
            did_you_mean(typed, options.map(|(name, _)| name))
        )
    })
}

impl Config {
    /// A random configuration whose passes come from `pool`.
    pub(crate) fn draw(random: &mut fastrand::Rng, pool: &[Pass]) -> Config {
        let length = if pool.is_empty() { 0 } else { random.usize(1..=17) };
        let passes = (0..length).map(|_| pool[random.usize(..pool.len())]).collect();

        // Few registers make spills, and all of them reach every encoding.
        let mut candidates: Vec<Reg> = RegSet::GENERAL.iter().collect();
        random.shuffle(&mut candidates);
        let most = if random.bool() { 6 } else { candidates.len() };
        let registers = RegSet::of(&candidates[..random.usize(Options::MIN_REGISTERS..=most)]);
        Config {
            passes,
            seed: random.u32(..).into(),
            shuffle: random.bool(),
            backend: Options { registers, frame_pointer: random.bool(), fuse: random.u8(..8) != 0 },
            cranelift: Settings {
                opt_level: OptLevel::ALL[random.usize(..OptLevel::ALL.len())],
                allocator: Allocator::ALL[random.usize(..Allocator::ALL.len())],
            },
        }
    }

    /// Applies one `key=value`, as [`Display`](fmt::Display) writes them.
    pub(crate) fn set(&mut self, setting: &str) -> Result<(), String> {
        let (key, value) = setting.split_once('=').ok_or("a setting is written `key=value`")?;
        let items = value.split(',').filter(|item| !item.is_empty());
        let flag = || choose("answer", value, [("yes", true), ("no", false)].into_iter());
        match key {
            "passes" => self.passes = items.map(pass_named).collect::<Result<_, _>>()?,
            "seed" => {
                self.seed = value.parse().map_err(|_| "a seed is a number of up to 64 bits")?
            }
            "shuffle" => self.shuffle = flag()?,
            "frame-pointer" => self.backend.frame_pointer = flag()?,
            "fuse" => self.backend.fuse = flag()?,
            "registers" => {
                let known: Vec<Reg> = RegSet::GENERAL.iter().collect();
                let register =
                    |name| choose("register", name, known.iter().map(|&reg| (reg.name(), reg)));
                self.backend.registers = items
                    .map(register)
                    .try_fold(RegSet::EMPTY, |set, reg| reg.map(|reg| set | RegSet::of(&[reg])))?;
                if self.backend.registers.count() < Options::MIN_REGISTERS {
                    return Err(format!(
                        "the back end needs at least {} registers",
                        Options::MIN_REGISTERS
                    ));
                }
            }
            "cranelift-opt" => {
                self.cranelift.opt_level = choose(
                    "level",
                    value,
                    OptLevel::ALL.map(|level| (level.name(), level)).into_iter(),
                )?;
            }
            "cranelift-allocator" => {
                self.cranelift.allocator = choose(
                    "allocator",
                    value,
                    Allocator::ALL.map(|kind| (kind.name(), kind)).into_iter(),
                )?;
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

/// Settings with spaces between them, on a line each for the passes, the back end and Cranelift.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |on: bool| if on { "yes" } else { "no" };
        let passes: Vec<&str> = self.passes.iter().map(|pass| pass.name).collect();
        writeln!(
            f,
            "passes={} seed={} shuffle={}",
            passes.join(","),
            self.seed,
            flag(self.shuffle)
        )?;
        let Options { registers, frame_pointer, fuse } = self.backend;
        let registers: Vec<&str> = registers.iter().map(Reg::name).collect();
        writeln!(
            f,
            "registers={} frame-pointer={} fuse={}",
            registers.join(","),
            flag(frame_pointer),
            flag(fuse)
        )?;
        let Settings { opt_level, allocator } = self.cranelift;
        writeln!(f, "cranelift-opt={} cranelift-allocator={}", opt_level.name(), allocator.name())
    }
}
