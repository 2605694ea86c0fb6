//! Keeps the structs and arrays that a file declares, and evaluates `sizeof` and `offsetof` on them.

use rustc_hash::FxHashMap;

use super::syntax::Name;
use crate::{Layout, SourceError, Type, did_you_mean};

/// Limits nesting, because dropping a layout recurses through its members.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(super) struct Layouts<'a> {
    names: FxHashMap<&'a str, usize>,
    /// Each layout, with the name and the type index of each field. An array has one unnamed field.
    all: Vec<(Layout, Vec<(&'a str, usize)>)>,
}

impl<'a> Layouts<'a> {
    pub(super) fn scalar(&mut self, ty: Type) -> usize {
        self.all.push((Layout::scalar(ty), Vec::new()));
        self.all.len() - 1
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub(super) fn find(&self, name: &Name<'_>) -> Result<usize, SourceError> {
        self.names.get(name.text).copied().ok_or_else(|| {
            let mut known = Vec::from_iter(self.names.keys().copied());
            known.sort_unstable();
            let hint = did_you_mean(name.text, known);
            SourceError::new(
                &name.span,
                format!("no type `{}` is declared before this{hint}", name.text),
            )
        })
    }

    /// Declares an array of the one member if there is a `length`, and otherwise a struct.
    pub(super) fn declare(
        &mut self,
        name: &Name<'a>,
        members: Vec<(&'a str, usize)>,
        length: Option<u32>,
    ) -> Result<(), SourceError> {
        let fail =
            |why: &str| SourceError::new(&name.span, format!("the type `{}` {why}", name.text));
        let mut fields = Vec::from_iter(members.iter().map(|&(field, _)| field));
        fields.sort_unstable();
        if let Some(pair) = fields.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(fail(&format!("has two fields called `{}`", pair[0])));
        }
        if name.text.contains('.') || fields.iter().any(|field| field.contains('.')) {
            return Err(fail("has a `.` in a name, where it would start a member"));
        }
        let mut layouts = Vec::from_iter(members.iter().map(|&(_, ty)| self.all[ty].0.clone()));
        let layout = match length {
            Some(length) => Layout::array(layouts.remove(0), length),
            None => Layout::structure(layouts),
        };
        let layout = layout.ok_or_else(|| fail("has 4 GiB or more"))?;
        if layout.depth > MAX_DEPTH {
            return Err(fail(&format!("nests more than {MAX_DEPTH} deep")));
        }
        self.all.push((layout, members));
        self.names
            .insert(name.text, self.all.len() - 1)
            .map_or(Ok(()), |_| Err(fail("is declared twice")))
    }

    /// The size and the offset of a path such as `row.3.y`.
    pub(super) fn locate(&self, path: &Name<'_>) -> Result<(u32, u32), SourceError> {
        let mut steps = path.text.split('.');
        let root = Name { text: steps.next().unwrap_or_default(), span: path.span.clone() };
        let (ty, offset) = steps.try_fold((self.find(&root)?, 0), |(ty, offset), step| {
            let (layout, members) = &self.all[ty];
            let found = match members[..] {
                [("", element)] => step.parse().ok().map(|index| (index, element)),
                _ => (0..)
                    .zip(members)
                    .find_map(|(index, &(name, field))| (name == step).then_some((index, field))),
            };
            found
                .and_then(|(index, member)| Some((member, offset + layout.member(index)?.1)))
                .ok_or_else(|| {
                    SourceError::new(&path.span, format!("there is no member `{step}` here"))
                })
        })?;
        Ok((self.all[ty].0.size, offset))
    }
}
