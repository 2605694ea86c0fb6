//! Computes the sizes and member offsets of structs and arrays, as C lays them out on x86-64.
//!
//! These are types of objects in memory, never of values. Code that uses them keeps only the resulting
//! numbers, so a pass has just one kind of address arithmetic to understand.

use std::sync::Arc;

use crate::Type;
use crate::runtime::OBJECT_ALIGNMENT;

/// The type of an object, or of a member of one.
#[derive(Clone, Debug)]
pub struct Layout {
    pub size: u32,
    alignment: u32,
    /// How deeply its members nest.
    pub depth: usize,
    pub members: Members,
}

#[derive(Clone, Debug)]
pub enum Members {
    Scalar(Type),
    /// Each field and its offset.
    Struct(Arc<[(Layout, u32)]>),
    Array {
        element: Arc<Layout>,
        length: u32,
    },
}

impl Layout {
    pub fn scalar(ty: Type) -> Layout {
        let size = ty.bytes().next_power_of_two();
        Layout {
            size,
            alignment: size.min(OBJECT_ALIGNMENT),
            depth: 0,
            members: Members::Scalar(ty),
        }
    }

    /// Lays out a struct of `fields`. Returns `None` if it would have 4 GiB or more.
    pub fn structure(fields: Vec<Layout>) -> Option<Layout> {
        let alignment = fields.iter().map(|field| field.alignment).max().unwrap_or(1);
        let depth = 1 + fields.iter().map(|field| field.depth).max().unwrap_or(0);
        let mut end = 0_u32;
        let place = |field: Layout| {
            let offset = end.checked_next_multiple_of(field.alignment)?;
            end = offset.checked_add(field.size)?;
            Some((field, offset))
        };
        let members = Members::Struct(fields.into_iter().map(place).collect::<Option<_>>()?);
        Some(Layout { size: end.checked_next_multiple_of(alignment)?, alignment, depth, members })
    }

    /// Lays out an array. Returns `None` if it would have 4 GiB or more.
    pub fn array(element: Layout, length: u32) -> Option<Layout> {
        let (size, alignment, depth) =
            (element.size.checked_mul(length)?, element.alignment, element.depth + 1);
        Some(Layout {
            size,
            alignment,
            depth,
            members: Members::Array { element: element.into(), length },
        })
    }

    /// The field or the element with this index, and its offset.
    pub fn member(&self, index: u32) -> Option<(&Layout, u32)> {
        match &self.members {
            Members::Scalar(_) => None,
            Members::Struct(fields) => {
                fields.get(index as usize).map(|(field, offset)| (field, *offset))
            }
            Members::Array { element, length } => {
                (index < *length).then(|| (&**element, index * element.size))
            }
        }
    }
}
