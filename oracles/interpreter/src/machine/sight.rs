//! Finds the memory that the world can reach, and looks at it.
//!
//! For the original, only memory that the world can surely read counts, since an edit may move stores to
//! any other. An edit is then looked at along the routes that the original's run found.

use std::collections::VecDeque;

use phizz_ir::{Access, Semantics, Symbol, Type};
use rustc_hash::FxHashMap;

use super::Machine;
use crate::memory::{Kind, Moment};
use crate::unknown::Val;
use crate::{Contents, Root, Route, Seen};

/// How many bytes the world looks at in all the calls of one run, and how many more at its end.
pub(super) const MAX_BYTES_SEEN: usize = 1 << 18;
/// How many of the program's own objects it follows pointers to, at one time.
const MAX_FOLLOWED: usize = 64;

impl<const TRACED: bool> Machine<'_, TRACED> {
    /// The pointer at the end of `route`. The values of the call or the return are in `in_flight`.
    pub(super) fn follow(&mut self, route: &Route) -> Option<Val> {
        let at = |address: u64| Val::known(address.into());
        let mut pointer = match &route.root {
            Root::Argument(index) | Root::Result(index) => *self.in_flight.get(*index)?,
            Root::Object(index) if self.world.objects[*index].is_private => return None,
            Root::Object(index) => at(self.memory.anchor(&self.world, *index)),
            Root::Global(name) => at(self.memory.global_named(name, &self.world)?),
            Root::Kept { call, argument } => {
                let kept = self.outside.kept.iter().find(|kept| kept.0 == (*call, *argument));
                kept?.1
            }
        };
        let moved = |pointer: Val, bytes: i64| {
            let address = (pointer.bits as u64).wrapping_add_signed(bytes);
            pointer.is_known().then_some(Val { bits: address.into(), ..pointer })
        };
        for &hop in &route.hops {
            pointer = self.memory.load(moved(pointer, hop)?.bits as u64, Type::Ptr).ok()?;
        }
        moved(pointer, route.offset)
    }

    /// The routes to the memory that is shared with the world whatever the program does.
    pub(super) fn public_routes(&self) -> Vec<Route> {
        let module = &self.code.module;
        let objects = self.world.objects.iter().enumerate();
        let objects = objects.filter(|(_, object)| object.symbol.is_none() && object.is_writable);
        let objects = objects
            .map(|(index, object)| Route::to(Root::Object(index)).moved(object.extent.start));
        let globals = module.globals.iter().filter(|&(id, global)| {
            let number = self.memory.number_of(Symbol::Global(id));
            !global.notes.is_constant && self.memory.is_public(number)
        });
        let globals = globals.map(|(_, global)| Route::to(Root::Global(global.name.clone())));
        let kept = self.outside.kept.iter();
        let kept = kept.map(|&((call, argument), _)| Route::to(Root::Kept { call, argument }));
        objects.chain(globals).chain(kept).collect()
    }

    /// Each route from `starts` along which the world may make `access`, with its pointer. A route to bytes
    /// that an earlier one covers is left out.
    pub(super) fn reachable(&mut self, starts: Vec<Route>, access: Access) -> Vec<(Route, Val)> {
        let (mut found, mut pending) = (Vec::new(), VecDeque::from(starts));
        let (mut lowest, mut followed) = (FxHashMap::<usize, u64>::default(), 0);
        while let Some(route) = pending.pop_front() {
            let Some(pointer) = self.follow(&route) else { continue };
            let address = pointer.bits as u64;
            let Some((object, kind)) = self.memory.object_at(address) else { continue };
            let is_new = lowest.get(&object).is_none_or(|&lowest| address < lowest);
            // What the world owns and the program cannot write is the same on both sides.
            let is_settled = !self.memory.is_writable(object)
                && (access == Access::WRITE || kind == Kind::Slot || self.memory.is_public(object));
            if !is_new || is_settled || !self.vigils.would_allow(&pointer, access, &self.memory) {
                continue;
            }
            lowest.insert(object, address);
            if self.vigils.would_allow(&pointer, Access::READ, &self.memory) {
                let offsets =
                    self.memory.movable_pointers_from(address).take(MAX_FOLLOWED - followed);
                let count = pending.len();
                pending.extend(offsets.map(|offset| route.followed(offset as i64)));
                followed += pending.len() - count;
            }
            found.push((route, pointer));
        }
        found
    }

    /// Looks at the original's memory, from `starts`.
    pub(super) fn look(&mut self, starts: Vec<Route>, moment: Moment) -> Vec<Seen> {
        let mut sight = Vec::new();
        for (route, pointer) in self.reachable(starts, Access::READ) {
            let address = pointer.bits as u64;
            let (object, kind) = self.memory.object_at(address).expect("it is reachable");
            let is_elsewhere = match kind {
                Kind::Slot => true,
                Kind::Symbol(symbol) => {
                    self.code.module.linkage(symbol) == phizz_ir::Linkage::Exported
                }
                _ => false,
            };
            let room = MAX_BYTES_SEEN - self.outside.bytes_seen;
            if moment == Moment::Call || !is_elsewhere {
                let contents = self.memory.observe_from(address, room, moment);
                self.outside.bytes_seen += contents.bytes.len();
                self.outside.objects_seen.push(object);
                sight.push(Seen { route, contents });
            }
        }
        sight
    }

    /// Looks at an edit's memory just where the original's was seen.
    pub(super) fn look_again(&mut self, expected: &[Seen], moment: Moment) -> Vec<Seen> {
        let see = |Seen { route, contents }: &Seen| {
            let contents = match (self.follow(route), &route.root) {
                (Some(pointer), _) => {
                    self.memory.observe_from(pointer.bits as u64, contents.bytes.len(), moment)
                }
                // The edit's module may not have this global, and then nothing is known of it.
                (None, Root::Global(_)) if route.hops.is_empty() => contents.clone(),
                (None, _) => Contents::default(),
            };
            Seen { route: route.clone(), contents }
        };
        expected.iter().map(see).collect()
    }

    /// Looks at what the caller can reach once the run has ended with `results` pointers or numbers.
    pub(super) fn last_look(&mut self, results: &[Type]) -> Vec<Seen> {
        if let Some(guide) = self.outside.guide {
            return self.look_again(&guide.sight, Moment::End);
        } else if self.code.module.semantics != Semantics::Llvm && self.world.objects.is_empty() {
            return Vec::new();
        }
        let pointers = (0..results.len()).filter(|&index| results[index] == Type::Ptr);
        let mut starts = self.public_routes();
        starts.extend(pointers.map(|index| Route::to(Root::Result(index))));
        self.outside.bytes_seen = 0;
        self.look(starts, Moment::End)
    }

    /// Drops what a call saw of any object that a `noalias` parameter had a claim on. The callee might not
    /// have been allowed to read all of it.
    pub(super) fn forget_contested(&mut self) {
        let sights = self.outside.dealings.calls.iter_mut().flat_map(|call| &mut call.sight);
        for (seen, &object) in sights.zip(&self.outside.objects_seen) {
            if self.vigils.is_contested(object) {
                seen.contents = Contents::default();
            }
        }
    }
}
