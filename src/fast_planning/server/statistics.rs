//! The arrays in a row of `pg_statistic`.

use core::marker::PhantomData;
use core::mem::offset_of;

use pg::memory::{self, Context};
use pg::sys::{self, Datum, FormData_pg_statistic as Fixed};

/// A row of `pg_statistic`.
///
/// # Invariants
///
/// It has every column, and stays for `'a`.
#[derive(Clone, Copy)]
pub struct Statistics<'a>(sys::HeapTuple, PhantomData<&'a ()>);

impl Statistics<'_> {
    /// # Safety
    ///
    /// It is a whole row of `pg_statistic`, and stays pinned while the result is used.
    pub unsafe fn from_raw(row: sys::HeapTuple) -> Self {
        Self(row, PhantomData)
    }

    /// The array in the column with this number, unless that is null or is no array.
    ///
    /// The arrays come last, after 21 columns that are never null. The server would add up the
    /// lengths of all those.
    #[inline]
    pub fn array(self, number: u32) -> Option<Datum> {
        const FIRST: u32 = sys::Anum_pg_statistic_stanumbers1;
        // SAFETY: The row has every column, so each step goes over a value that it has.
        unsafe {
            let header = (*self.0).t_data;
            let present = match u32::from((*header).t_infomask) & sys::HEAP_HASNULL {
                0 => u32::MAX,
                _ => u32::from_le_bytes((&raw const (*header).t_bits).cast::<[u8; 4]>().read()),
            };
            let has = |number: u32| present >> (number - 1) & 1 == 1;
            if !(FIRST..=sys::Natts_pg_statistic).contains(&number) || !has(number) {
                return None;
            }
            // Padding is zeros, and a value that needs none does not begin with one.
            let aligned = |at: *const u8, number: u32| {
                let alignment = if number < sys::Anum_pg_statistic_stavalues1 { 4 } else { 8 };
                at.add(if *at == 0 { at.addr().wrapping_neg() % alignment } else { 0 })
            };
            let fixed = offset_of!(Fixed, stacoll5) + size_of::<sys::Oid>();
            let mut at =
                header.cast::<u8>().add(usize::from((*header).t_hoff) + fixed).cast_const();
            for earlier in (FIRST..number).filter(|&it| has(it)) {
                at = aligned(at, earlier);
                at = at.add(sys::amapi_shim_varsize(at.cast()));
            }
            Some(aligned(at, number).expose_provenance())
        }
    }
}

/// `deconstruct_array`, for a list without nulls whose elements are passed by value in `length` bytes.
///
/// # Safety
///
/// `array` is not toasted, and its elements are as said, with no padding between them.
#[inline]
pub unsafe fn widen<'m>(
    array: *const sys::ArrayType,
    length: i16,
    context: Context<'m>,
) -> Option<&'m mut [Datum]> {
    fn each<'m, T: Copy + Into<i64>>(values: &[T], context: Context<'m>) -> &'m mut [Datum] {
        context.collect(values.iter().map(|&value| value.into() as Datum))
    }
    // SAFETY: The array is not toasted. One dimension's length and lower bound follow its header, and then the
    // elements.
    unsafe {
        if (*array).ndim != 1 || (*array).dataoffset != 0 {
            return None;
        }
        let bounds = array.add(1).cast::<i32>();
        let (count, data) = (bounds.read(), bounds.add(2));
        match length {
            2 => Some(each(memory::array(data.cast::<i16>(), count), context)),
            4 => Some(each(memory::array(data, count), context)),
            8 => Some(each(memory::array(data.cast::<i64>(), count), context)),
            _ => None,
        }
    }
}
