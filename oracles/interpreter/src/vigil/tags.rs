//! Records which parameters a pointer is based on.
//!
//! A watched call gives each pointer argument a new *tag*, whose parent is the tag that it had. Offsets,
//! moves and memory keep a tag. So following the parents from a pointer's tag finds, for each call in
//! progress, the parameter that the pointer came from, if any.

/// The default is the tag of a pointer that is based on no parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag(u32);

impl Tag {
    /// The tag of a pointer that was made from an integer, and so may be based on anything.
    pub(crate) const WILD: Tag = Tag(1);
}

#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub(super) parent: Tag,
    /// The serial of the call that made it. Later calls have higher ones, and the two roots have 0.
    pub(super) call: u64,
    pub(super) param: usize,
    /// Whether its call has ended, and let it out only to be read through.
    pub(super) is_read_only: bool,
    /// For reads and for writes, the serial up to which all calls are known to allow the access.
    pub(super) cleared: [u64; 2],
}

/// How a pointer is related to the parameters of one call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    Param(usize),
    Other,
    Unknown,
}

#[derive(Default)]
pub(super) struct Tags(Vec<Link>);

impl Tags {
    const ROOTS: usize = 2;

    pub(super) fn derive(&mut self, parent: Tag, call: u64, param: usize) -> Tag {
        self.0.push(Link { parent, call, param, ..Link::default() });
        Tag((self.0.len() - 1 + Tags::ROOTS) as u32)
    }

    pub(super) fn link(&self, tag: Tag) -> Option<&Link> {
        self.0.get((tag.0 as usize).checked_sub(Tags::ROOTS)?)
    }

    pub(super) fn link_mut(&mut self, tag: Tag) -> Option<&mut Link> {
        self.0.get_mut((tag.0 as usize).checked_sub(Tags::ROOTS)?)
    }

    /// `tag` and its ancestors, without the root.
    pub(super) fn chain(&self, tag: Tag) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.link(tag), |link| self.link(link.parent))
    }

    /// Moves `tag` up to the tag that the pointer had in the call with this serial, and says what it is
    /// based on there. So calls should be asked about from the innermost outward.
    pub(super) fn climb(&self, tag: &mut Tag, call: u64) -> Basis {
        while let Some(link) = self.link(*tag).filter(|link| link.call > call) {
            *tag = link.parent;
        }
        match self.link(*tag) {
            Some(link) if link.call == call => Basis::Param(link.param),
            None if *tag == Tag::WILD => Basis::Unknown,
            _ => Basis::Other,
        }
    }
}
