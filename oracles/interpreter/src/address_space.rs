//! Assigns an address to each object of a run.
//!
//! Each object has a 4 GiB region to itself, and the regions are scattered over the address space.
//! So an address identifies its object and offset even after a round trip through an integer. No
//! region is used twice, so a dangling pointer stays dangling.

/// A larger alignment would leave an object no room in its region.
const MAX_ALIGNMENT: u64 = 1 << 28;

/// Maps object numbers to regions by multiplying by an odd number, which is invertible.
#[derive(Clone, Copy)]
pub(crate) struct AddressSpace {
    scatter: u32,
    gather: u32,
    /// Bits that are flipped in every object's address.
    flipped: u64,
}

impl AddressSpace {
    pub(crate) const FIRST: AddressSpace = AddressSpace::new(0x9E37_79B1);
    /// Layouts for rerunning a program that looked at addresses. The first flips the bits of every
    /// address, and the second changes the distances between objects.
    pub(crate) const OTHERS: [AddressSpace; 2] =
        [AddressSpace { flipped: u64::MAX, ..AddressSpace::FIRST }, AddressSpace::new(0x61C8_8647)];

    /// More layouts, for making sure that a difference is not owed to chance.
    pub(crate) fn many() -> impl Iterator<Item = AddressSpace> {
        (1..=32_u32).map(|nth| AddressSpace::new(nth.wrapping_mul(0x85EB_CA6A) | 1))
    }

    const fn new(scatter: u32) -> AddressSpace {
        // Newton's iteration doubles the number of correct bits each time.
        let mut gather = scatter;
        while scatter.wrapping_mul(gather) != 1 {
            gather = gather.wrapping_mul(2_u32.wrapping_sub(scatter.wrapping_mul(gather)));
        }
        AddressSpace { scatter, gather, flipped: 0 }
    }

    /// The address of an object. The low bits vary between objects too, and in the first address
    /// space an object is no more aligned than it has to be.
    pub(crate) fn base(self, object: usize, alignment: u64) -> u64 {
        let (region, alignment) =
            ((object as u32).wrapping_mul(self.scatter), alignment.min(MAX_ALIGNMENT));
        let address = u64::from(region) << 32 | 1 << 30 | u64::from(region >> 4) | alignment;
        (address ^ self.flipped) & !(alignment - 1)
    }

    /// The number of the object whose region contains `address`. That object may not exist.
    #[inline]
    pub(crate) fn object_at(self, address: u64) -> usize {
        (((address ^ self.flipped) >> 32) as u32).wrapping_mul(self.gather) as usize
    }
}

/// The region of the world's first object. Its objects are not scattered, since it chooses where they lie
/// and they must lie there for both sides of an edit.
const FIRST_LENT_REGION: u64 = 0x5500;

/// The address of offset 0 in the world's object with this index.
pub(crate) fn anchor(index: usize) -> u64 {
    (FIRST_LENT_REGION + index as u64) << 32 | 1 << 30
}

/// The index of the world's object whose region contains `address`. That object may not exist.
#[inline]
pub(crate) fn lent_index(address: u64) -> usize {
    (address >> 32).wrapping_sub(FIRST_LENT_REGION) as usize
}
