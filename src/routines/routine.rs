//! An `IndexAmRoutine` as a value that can be compared and hashed.

use core::mem::{MaybeUninit, offset_of};
use core::ops::Range;
use core::ptr;

use pg::memory;
use pg::sys::{IndexAmRoutine, Oid};

pub const SIZE: usize = size_of::<IndexAmRoutine>();

/// The struct's two holes. If it had another, equal routines might go unshared, nothing worse.
const PADDING: [Range<usize>; 2] = [
    offset_of!(IndexAmRoutine, amparallelvacuumoptions) + size_of::<u8>()
        ..offset_of!(IndexAmRoutine, amkeytype),
    offset_of!(IndexAmRoutine, amkeytype) + size_of::<Oid>()..offset_of!(IndexAmRoutine, ambuild),
];

/// The struct's bytes with its padding zeroed, so two are equal when all their fields are. As
/// bytes, a `bool` that a handler left as garbage is harmless too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Routine([u8; SIZE]);

impl Routine {
    /// Copies the struct.
    ///
    /// # Safety
    ///
    /// `from` points to an `IndexAmRoutine`.
    pub unsafe fn read(from: *const IndexAmRoutine) -> Self {
        let mut copy = MaybeUninit::<Self>::uninit();
        let bytes = copy.as_mut_ptr().cast::<u8>();
        // SAFETY: Both are `SIZE` bytes long. C wrote the fields, and we write the rest.
        unsafe {
            bytes.copy_from_nonoverlapping(from.cast(), SIZE);
            for hole in PADDING {
                bytes.add(hole.start).write_bytes(0, hole.len());
            }
            copy.assume_init()
        }
    }

    /// The struct for C, which must not write to it.
    pub fn as_ptr(&'static self) -> *mut IndexAmRoutine {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// A copy in the current memory context.
    pub fn private_copy(&self) -> *mut IndexAmRoutine {
        memory::with_current(|context| ptr::from_mut(context.copy(self)).cast())
    }
}
