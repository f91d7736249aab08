//! Reads the partitions' rows of `pg_statistic`, and makes one of the merged statistics.

use core::cmp::Ordering;
use core::ffi::{c_int, c_void};
use core::iter::successors;
use core::mem::zeroed;
use core::ptr::{self, null_mut};

use pg::memory::{self, Context, array};
use pg::sys::{self, AttrNumber, Datum, FormData_pg_attribute, HeapTuple, Oid};

use super::{Cache, Leaf, STATISTICS};
use crate::statistics::{self, Digest, Order, Statistics, Weighted};

const SLOTS: usize = sys::STATISTIC_NUM_SLOTS as usize;
const MERGED_KINDS: [u32; 3] =
    [sys::STATISTIC_KIND_MCV, sys::STATISTIC_KIND_HISTOGRAM, sys::STATISTIC_KIND_CORRELATION];

/// One column of one leaf.
pub struct LeafColumn<'c> {
    number: AttrNumber,
    /// That of its key in the catalog cache.
    hash: u32,
    changes: u32,
    is_analyzed: bool,
    digest: Digest<'c, Datum>,
    pub next: Option<&'c Self>,
}

impl LeafColumn<'_> {
    pub fn is_current(&self) -> bool {
        STATISTICS.of(self.hash) == self.changes
    }
}

/// The key of a leaf's row in the catalog cache.
fn key(leaf: &Leaf, column: AttrNumber) -> [Datum; 3] {
    [leaf.oid as Datum, leaf.map.in_partition(column) as Datum, false.into()]
}

/// Calls `read` with a leaf's row, or with null.
fn with_row<R>(leaf: &Leaf, column: AttrNumber, read: impl FnOnce(HeapTuple) -> R) -> R {
    let [a, b, c] = key(leaf, column);
    // SAFETY: The cache has these three keys, and the row stays pinned until it is released.
    unsafe {
        let row = sys::SearchSysCache3(sys::STATRELATTINH as c_int, a, b, c);
        let result = read(row);
        if !row.is_null() {
            sys::ReleaseSysCache(row);
        }
        result
    }
}

impl<'c> Cache<'c> {
    /// Whether a leaf has statistics for a column of its table.
    ///
    /// # Safety
    ///
    /// `column` is one of the table's own.
    pub(super) unsafe fn is_analyzed(
        &self,
        leaf: &Leaf<'c>,
        column: &FormData_pg_attribute,
    ) -> bool {
        // SAFETY: The column is the table's.
        unsafe { self.column(leaf, column) }.is_analyzed
    }

    /// # Safety
    ///
    /// `column` is one of the own columns of the leaf's table.
    unsafe fn column(&self, leaf: &Leaf<'c>, column: &FormData_pg_attribute) -> &'c LeafColumn<'c> {
        let known =
            successors(leaf.columns.get(), |it| it.next).find(|it| it.number == column.attnum);
        // SAFETY: The column is the table's.
        known.unwrap_or_else(|| unsafe { self.read_column(leaf, column) })
    }

    /// # Safety
    ///
    /// `column` is one of the own columns of the leaf's table.
    #[cold]
    unsafe fn read_column(
        &self,
        leaf: &Leaf<'c>,
        column: &FormData_pg_attribute,
    ) -> &'c LeafColumn<'c> {
        let [a, b, c] = key(leaf, column.attnum);
        // SAFETY: The cache has these three keys.
        let hash = unsafe { sys::GetSysCacheHashValue(sys::STATRELATTINH as c_int, a, b, c, 0) };
        let (changes, mut digest) = (STATISTICS.of(hash), None);
        let keep = |value| {
            // SAFETY: The values that `unpack` returns are of the column's type.
            let copy = || unsafe { sys::datumCopy(value, column.attbyval, column.attlen.into()) };
            self.context.make_current(copy)
        };
        memory::with_scratch(c"pg_amapi statistics", |scratch| {
            with_row(leaf, column.attnum, |row| {
                if !row.is_null() {
                    // SAFETY: The row is one of `pg_statistic`, and is pinned.
                    let statistics = unsafe { unpack(row, column.atttypid, scratch) };
                    let rows = leaf.size().tuples as f32;
                    digest = Some(Digest::new(&statistics, rows, leaf.serial, self.context, keep));
                }
            });
        });
        let read = &*self.context.alloc(LeafColumn {
            number: column.attnum,
            hash,
            changes,
            is_analyzed: digest.is_some(),
            digest: digest.unwrap_or_else(Digest::unknown),
            next: leaf.columns.get(),
        });
        leaf.columns.set(Some(read));
        read
    }

    /// A row of `pg_statistic` for a column of all these leaves. It is null if the largest has none.
    ///
    /// # Safety
    ///
    /// `column` is one of the own columns of the leaves' table.
    pub(super) unsafe fn merged(
        &self,
        leaves: &[&Leaf<'c>],
        largest: &Leaf,
        column: &FormData_pg_attribute,
        context: Context,
    ) -> HeapTuple {
        let mut merged = null_mut();
        // SAFETY: The digests and the row are of that column. The result is copied while the row is pinned.
        memory::with_scratch(c"pg_amapi statistics", |scratch| unsafe {
            let digests = leaves
                .iter()
                .map(|leaf| (&self.column(leaf, column).digest, leaf.size().tuples as f32));
            let digests = scratch.collect(digests);
            with_row(largest, column.attnum, |row| {
                let row = merge(digests, row, column, scratch);
                merged = context.make_current(|| sys::heap_copytuple(row));
            });
        });
        merged
    }
}

/// # Safety
///
/// `row` is one of `pg_statistic`. The context is the current one.
unsafe fn unpack<'m>(row: HeapTuple, type_: Oid, _current: Context<'m>) -> Statistics<'m, Datum> {
    // SAFETY: `get_attstatsslot` copies what it returns to the current context, and zeroes the slot if the row has no such kind.
    unsafe {
        let slot = |kind: u32, flags: u32| {
            let mut slot: sys::AttStatsSlot = zeroed();
            sys::get_attstatsslot(&mut slot, row, kind as c_int, 0, flags as c_int);
            // A type's own function for `ANALYZE` may store values of another type.
            let is_ours = slot.nvalues == 0 || slot.valuetype == type_;
            if is_ours {
                (array(slot.values, slot.nvalues), array(slot.numbers, slot.nnumbers))
            } else {
                (&[][..], &[][..])
            }
        };
        let (values, numbers) = (sys::ATTSTATSSLOT_VALUES, sys::ATTSTATSSLOT_NUMBERS);
        let fixed = &*sys::amapi_shim_getstruct(row).cast::<sys::FormData_pg_statistic>();
        let (common, frequencies) = slot(sys::STATISTIC_KIND_MCV, values | numbers);
        let num_common = common.len().min(frequencies.len());
        Statistics {
            null_fraction: fixed.stanullfrac,
            distinct: fixed.stadistinct,
            correlation: slot(sys::STATISTIC_KIND_CORRELATION, numbers)
                .1
                .first()
                .copied()
                .unwrap_or(0.0),
            common: &common[..num_common],
            frequencies: &frequencies[..num_common],
            histogram: slot(sys::STATISTIC_KIND_HISTOGRAM, values).0,
        }
    }
}

/// The default order of a column's type, which is private since it may be given only values of that type.
struct TypeOrder(*mut sys::SortSupportData);

impl Order<Datum> for TypeOrder {
    fn compare(&self, a: Datum, b: Datum) -> Ordering {
        // SAFETY: The values are from the column's digests.
        unsafe { sys::amapi_shim_compare(a, false, b, false, self.0) }.cmp(&0)
    }

    /// A comparison can raise an error, which must not jump out of Rust's own sort.
    fn sort(&self, values: &mut [Weighted<Datum>]) {
        /// # Safety
        ///
        /// The first two point to `Weighted` values, and the third to their order.
        unsafe extern "C" fn compare(
            a: *const c_void,
            b: *const c_void,
            order: *mut c_void,
        ) -> c_int {
            // SAFETY: A `Weighted` begins with its value.
            unsafe { sys::amapi_shim_compare(*a.cast(), false, *b.cast(), false, order.cast()) }
        }
        let size = size_of::<Weighted<Datum>>();
        // SAFETY: The array has so many items of that size.
        unsafe {
            sys::qsort_arg(
                values.as_mut_ptr().cast(),
                values.len(),
                size,
                Some(compare),
                self.0.cast(),
            )
        }
    }
}

/// The largest partition's row, with all that can be merged replaced. That leaves it the statistics of elements and of ranges.
///
/// # Safety
///
/// The digests are of `column`, and `largest` is null or a row of `pg_statistic` for it. `scratch` is the current context.
unsafe fn merge(
    digests: &[(&Digest<Datum>, f32)],
    largest: HeapTuple,
    column: &FormData_pg_attribute,
    scratch: Context,
) -> HeapTuple {
    // SAFETY: The arrays have an element for each of the catalog's columns, and each is set to a value of that column's type.
    unsafe {
        let type_ = &*sys::lookup_type_cache(
            column.atttypid,
            (sys::TYPECACHE_EQ_OPR | sys::TYPECACHE_LT_OPR) as c_int,
        );
        let (equal, less) = (type_.eq_opr, type_.lt_opr);
        if largest.is_null() || less == 0 {
            return largest;
        }
        let mut order = sys::SortSupportData {
            ssup_cxt: scratch.as_ptr(),
            ssup_collation: column.attcollation,
            ..zeroed()
        };
        sys::PrepareSortSupportFromOrderingOp(less, &mut order);
        let merged = statistics::merge(digests, &TypeOrder(ptr::from_mut(&mut order)), scratch);

        let float = |it: &f32| it.to_bits() as Datum;
        let numbers = |numbers: &[f32]| {
            let datums = scratch.collect(numbers.iter().map(float));
            let (start, len) = (datums.as_mut_ptr(), datums.len() as c_int);
            sys::construct_array(start, len, sys::FLOAT4OID, 4, true, sys::TYPALIGN_INT as _)
                as Datum
        };
        let values = |values: &[Datum]| {
            let (start, len) = (values.as_ptr().cast_mut(), values.len() as c_int);
            sys::construct_array(
                start,
                len,
                column.atttypid,
                column.attlen.into(),
                column.attbyval,
                column.attalign,
            ) as Datum
        };
        // A slot is its kind, its operator, its collation, its numbers and its values.
        let slot = |kind: u32, operator: Oid, numbers, values| {
            [
                Some(kind as Datum),
                Some(operator as Datum),
                Some(column.attcollation as Datum),
                numbers,
                values,
            ]
        };
        let [common, histogram, correlation] = MERGED_KINDS;
        let ours = [
            (!merged.common.is_empty()).then(|| {
                slot(common, equal, Some(numbers(merged.frequencies)), Some(values(merged.common)))
            }),
            (!merged.histogram.is_empty())
                .then(|| slot(histogram, less, None, Some(values(merged.histogram)))),
            Some(slot(correlation, less, Some(numbers(&[merged.correlation])), None)),
        ];

        const COLUMNS: usize = sys::Natts_pg_statistic as usize;
        let lock = sys::AccessShareLock as c_int;
        let catalog = sys::table_open(sys::StatisticRelationId, lock);
        let (mut row, mut nulls) = ([0; COLUMNS], [false; COLUMNS]);
        sys::heap_deform_tuple(largest, (*catalog).rd_att, row.as_mut_ptr(), nulls.as_mut_ptr());
        let at = |field: usize, slot: usize| {
            sys::Anum_pg_statistic_stakind1 as usize - 1 + field * SLOTS + slot
        };
        let theirs: [[Option<Datum>; 5]; SLOTS] = core::array::from_fn(|slot| {
            core::array::from_fn(|field| (!nulls[at(field, slot)]).then_some(row[at(field, slot)]))
        });
        let is_kept = |slot: &[Option<Datum>; 5]| {
            slot[0].is_some_and(|kind| kind != 0 && !MERGED_KINDS.contains(&(kind as u32)))
        };
        let slots = theirs.into_iter().filter(is_kept).chain(ours.into_iter().flatten());
        for (number, slot) in
            slots.chain(core::iter::repeat(slot(0, 0, None, None))).take(SLOTS).enumerate()
        {
            for (field, value) in slot.into_iter().enumerate() {
                (row[at(field, number)], nulls[at(field, number)]) =
                    (value.unwrap_or(0), value.is_none());
            }
        }
        row[sys::Anum_pg_statistic_stanullfrac as usize - 1] = float(&merged.null_fraction);
        row[sys::Anum_pg_statistic_stadistinct as usize - 1] = float(&merged.distinct);
        let tuple = sys::heap_form_tuple((*catalog).rd_att, row.as_mut_ptr(), nulls.as_mut_ptr());
        sys::table_close(catalog, lock);
        tuple
    }
}
