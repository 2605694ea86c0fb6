//! Where objects lie.
//!
//! Each object has a 4 GiB region to itself, scattered over the address space, so an address names
//! its object and offset even after a round trip through an integer. No region is used twice, so a
//! dangling pointer stays dangling.

/// A larger alignment would leave an object no room in its region.
const MAX_ALIGNMENT: u64 = 1 << 28;

/// A way to scatter objects: multiplication by an odd number, which can be undone.
#[derive(Clone, Copy)]
pub(crate) struct AddressSpace {
    scatter: u32,
    gather: u32,
    /// Bits that are flipped in every object's address.
    flipped: u64,
}

impl AddressSpace {
    pub(crate) const FIRST: AddressSpace = AddressSpace::new(0x9E37_79B1);
    /// In the one, each bit of each address differs from the first's. In the other, how they relate does.
    pub(crate) const OTHERS: [AddressSpace; 2] =
        [AddressSpace { flipped: u64::MAX, ..AddressSpace::FIRST }, AddressSpace::new(0x61C8_8647)];

    const fn new(scatter: u32) -> AddressSpace {
        // Newton's iteration doubles the number of correct bits each time.
        let mut gather = scatter;
        while scatter.wrapping_mul(gather) != 1 {
            gather = gather.wrapping_mul(2_u32.wrapping_sub(scatter.wrapping_mul(gather)));
        }
        AddressSpace { scatter, gather, flipped: 0 }
    }

    /// The low bits vary too. In the first space, an object is no more aligned than it has to be.
    pub(crate) fn base(self, object: usize, alignment: u64) -> u64 {
        let (region, alignment) =
            ((object as u32).wrapping_mul(self.scatter), alignment.min(MAX_ALIGNMENT));
        let address = u64::from(region) << 32 | 1 << 30 | u64::from(region >> 4) | alignment;
        (address ^ self.flipped) & !(alignment - 1)
    }

    /// The number that the object in this region has, or would have.
    #[inline]
    pub(crate) fn object_at(self, address: u64) -> usize {
        (((address ^ self.flipped) >> 32) as u32).wrapping_mul(self.gather) as usize
    }
}
