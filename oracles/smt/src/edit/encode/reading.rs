//! Encodes an LLVM load, as a choice among the writes that it may read.
//!
//! A byte is named by its object as well as its address. So accesses to two objects never meet, and
//! a query needs no axiom that keeps the caller's objects apart.

use phizz_ir::Type;
use rustc_hash::FxHashMap;
use z3::ast::BV;

use super::pick::Pick;
use super::{apply, byte_at, is_zero, joined, number, provenance};
use crate::connectives::any_of;
use crate::edit::term::{Certainty, Kind, Pedigree, Term, Terms};
use crate::edit::writes::Write;

/// Each copy within one memory doubles the ways in which a byte can have got to where it is.
const MAX_LAYERS: usize = 20_000;
const MAX_DEPTH: usize = 64;

/// The part of a memory's history that one load may read.
pub(super) struct Reading {
    /// The address that is read, unless a copy has moved it.
    address: Option<Term>,
    /// The latest comes first.
    layers: Vec<Layer>,
    /// What lies below the layers, unless they are sure to cover the load. It is an initial memory,
    /// or the one byte of a uniform memory.
    bottom: Option<Term>,
}

enum Layer {
    Write(Write),
    Copy { to: Term, length: Term, from: Term, source: Reading },
    Adopt { pointer: Term, source: Reading },
}

/// One byte of a load.
struct Spot {
    origin: BV,
    address: BV,
    index: u32,
}

impl Reading {
    /// Returns `None` if the load cannot be encoded.
    pub(super) fn of(terms: &Terms, load: Term) -> Option<Reading> {
        let (node, mut fuel) = (&terms[load], MAX_LAYERS);
        Reading::new(terms, node.args[0], Some(node.args[1]), node.ty.bytes(), &mut fuel, 0)
    }

    fn new(
        terms: &Terms,
        mut memory: Term,
        address: Option<Term>,
        bytes: u32,
        fuel: &mut usize,
        depth: usize,
    ) -> Option<Reading> {
        (depth < MAX_DEPTH).then_some(())?;
        let mut layers = Vec::new();
        let bottom = loop {
            let layer = match (terms[memory].kind, &terms[memory].args[..]) {
                _ if let Some(write) = terms.latest_write(memory) => {
                    memory = write.older;
                    if address.is_some_and(|address| terms.misses(&write, address, bytes)) {
                        continue;
                    }
                    if address.is_some_and(|address| {
                        terms.offset_within(&write, address, bytes).is_some()
                    }) {
                        layers.push(Layer::Write(write));
                        break None;
                    }
                    Layer::Write(write)
                }
                (Kind::Copy, &[older, to, length, source, from]) => {
                    memory = older;
                    let source = Reading::new(terms, source, None, bytes, fuel, depth + 1)?;
                    Layer::Copy { to, length, from, source }
                }
                (Kind::Adopt, &[older, pointer, source]) => {
                    memory = older;
                    let source = Reading::new(terms, source, address, bytes, fuel, depth + 1)?;
                    Layer::Adopt { pointer, source }
                }
                // One pick cannot stand for several bytes that each make their own.
                (Kind::Uniform, &[byte]) => {
                    (bytes == 1 || terms.certainty(byte) != Certainty::Any).then_some(())?;
                    break Some(byte);
                }
                _ => break Some(memory),
            };
            *fuel = fuel.checked_sub(1)?;
            layers.push(layer);
        };
        Some(Reading { address, layers, bottom })
    }

    /// The values and initial memories from whose picks a pick of the load is computed, the oldest
    /// first.
    pub(super) fn sources(&self) -> Vec<Term> {
        let mut sources = Vec::from_iter(self.bottom);
        for layer in self.layers.iter().rev() {
            match layer {
                Layer::Write(write) => sources.push(write.value),
                Layer::Copy { source, .. } | Layer::Adopt { source, .. } => {
                    sources.extend(source.sources())
                }
            }
        }
        sources
    }

    /// Computes a pick of `load` from one pick of each of its [sources](Reading::sources).
    pub(super) fn load(
        &self,
        load: Term,
        picks: &[Pick],
        terms: &Terms,
        usual: &FxHashMap<Term, Pick>,
    ) -> Pick {
        let node = &terms[load];
        let Pick { bits: start, origin, .. } = &usual[&node.args[1]];
        let byte = |index: u32| {
            let address = start.bvadd(number(index.into(), 64));
            let spot = Spot { origin: origin.clone(), address, index };
            self.byte(&spot, &mut picks.iter(), terms, usual)
        };
        let bytes: Vec<Pick> = (0..node.ty.bytes()).map(byte).collect();
        let bits = joined(bytes.iter().map(|byte| byte.bits.clone()), node.ty.width());
        let origin = match (node.kind, node.ty) {
            (Kind::Byte, _) => bytes[0].origin.clone(),
            (_, Type::Ptr) => {
                let is_whole = bytes.iter().fold(!is_zero(&bytes[0].origin), |all, byte| {
                    all & byte.origin.eq(&bytes[0].origin)
                });
                is_whole.ite(&bytes[0].origin, &provenance::guessed(&bits))
            }
            _ => provenance::none(),
        };
        let is_poison = any_of(&Vec::from_iter(bytes.iter().map(|byte| &byte.is_poison)));
        Pick { bits, is_poison, origin }
    }

    fn byte(
        &self,
        spot: &Spot,
        picks: &mut std::slice::Iter<'_, Pick>,
        terms: &Terms,
        usual: &FxHashMap<Term, Pick>,
    ) -> Pick {
        let is_in = |pointer: Term| usual[&pointer].origin.eq(&spot.origin);
        let offset_from = |start: Term| spot.address.bvsub(&usual[&start].bits);
        let mut so_far = self.bottom.map(|bottom| {
            bottom_byte(bottom, picks.next().expect("each source has a pick"), spot, terms)
        });
        for layer in self.layers.iter().rev() {
            let (is_hit, newer) = match *layer {
                Layer::Write(Write { start, bytes, .. }) => {
                    let value = picks.next().expect("each source has a pick");
                    let offset = match self.address.and_then(|to| terms.distance(start, to)) {
                        Some(distance) => {
                            number(distance.wrapping_add(spot.index.into()).into(), 64)
                        }
                        None => offset_from(start),
                    };
                    let newer = Pick { bits: byte_at(&value.bits, &offset), ..value.clone() };
                    (is_in(start) & offset.bvult(number(bytes.into(), 64)), newer)
                }
                Layer::Copy { to, length, from, ref source } => {
                    let (offset, from) = (offset_from(to), &usual[&from]);
                    let address = from.bits.bvadd(&offset);
                    let copied = Spot { origin: from.origin.clone(), address, index: spot.index };
                    let is_hit = is_in(to) & offset.bvult(&usual[&length].bits);
                    (is_hit, source.byte(&copied, picks, terms, usual))
                }
                Layer::Adopt { pointer, ref source } => {
                    (is_in(pointer), source.byte(spot, picks, terms, usual))
                }
            };
            so_far =
                Some(so_far.map_or(newer.clone(), |older| Pick::choose(&is_hit, &newer, &older)));
        }
        so_far.expect("a byte comes from somewhere")
    }
}

fn bottom_byte(bottom: Term, member: &Pick, spot: &Spot, terms: &Terms) -> Pick {
    if terms[bottom].ty != Type::Mem {
        return member.clone();
    } else if terms[bottom].kind == Kind::Unset {
        return Pick::number(member.bits.extract(8 * spot.index + 7, 8 * spot.index));
    }
    let aspect = |name: &str, width: u32| {
        apply(format!("{bottom}.{name}"), &[&member.bits, &spot.origin, &spot.address], width)
    };
    let is_foreign = terms.pedigree(bottom) == Some(Pedigree::Foreign);
    Pick {
        bits: aspect("bits", 8),
        is_poison: !is_zero(&aspect("poison", 1)),
        origin: provenance::widened(&aspect("origin", provenance::width(is_foreign))),
    }
}
