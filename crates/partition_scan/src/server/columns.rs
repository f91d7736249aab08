//! Sets of a table's columns, and expressions in another table's column numbers.

use core::ptr::null_mut;

use pg::bitmapset::Bitmapset;
use pg::memory::Context;
use pg::node::{self, List};
use pg::sys::{self, AttrMap, AttrNumber, Index, Node};

/// Column numbers, offset as `pull_varattnos` has them.
pub struct Columns<'m>(Bitmapset<'m>);

fn member(column: AttrNumber) -> usize {
    (i32::from(column) - sys::FirstLowInvalidHeapAttributeNumber) as usize
}

impl<'m> Columns<'m> {
    pub fn new(context: Context<'m>) -> Self {
        Self(Bitmapset::new(context))
    }

    /// Adds those that an expression reads of the range table entry `varno`.
    ///
    /// # Safety
    ///
    /// `expression` is null, an expression or a list of them.
    pub unsafe fn add_from(&mut self, expression: *mut impl Sized, varno: Index) {
        let mut found = null_mut();
        // SAFETY: `pull_varattnos` takes any expression, and leaves a set in the current context or null.
        unsafe {
            sys::pull_varattnos(expression.cast(), varno, &mut found);
            self.0.add_members(&Bitmapset::copy_of(self.0.context(), found));
        }
    }

    pub fn add(&mut self, column: AttrNumber) {
        self.0.add_member(member(column));
    }

    pub fn add_all(&mut self, other: &Columns) {
        self.0.add_members(&other.0);
    }

    pub fn contains(&self, column: AttrNumber) -> bool {
        self.0.is_member(member(column))
    }

    pub fn overlaps(&self, other: &Columns) -> bool {
        self.0.overlaps(&other.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In ascending order, with system columns and 0 for a whole row.
    pub fn iter(&self) -> impl Iterator<Item = AttrNumber> {
        let number = |it| (it as i32 + sys::FirstLowInvalidHeapAttributeNumber) as AttrNumber;
        self.0.members().map(number)
    }
}

/// For each column of a partition, its number in the table that the query names.
#[derive(Clone, Copy)]
pub struct ColumnMap<'m>(&'m [AttrNumber]);

impl<'m> ColumnMap<'m> {
    /// # Safety
    ///
    /// Both are open, and `partition` is below `table`.
    pub unsafe fn new(
        partition: sys::Relation,
        table: sys::Relation,
        context: Context<'m>,
    ) -> Self {
        // SAFETY: A partition has the columns of every table above it. The map is in `context`.
        unsafe {
            let build = || sys::amapi_shim_map_by_name((*table).rd_att, (*partition).rd_att);
            let map = &*context.make_current(build);
            Self(pg::memory::array(map.attnums, map.maplen))
        }
    }

    /// The same for the columns of one of the partition's indexes. One that is an expression gets a number that no table has.
    ///
    /// # Safety
    ///
    /// `columns` is that index's target list.
    pub unsafe fn of_index(self, columns: List, context: Context<'m>) -> Self {
        // SAFETY: Each entry has its expression.
        let columns = unsafe {
            columns.structs::<sys::TargetEntry>().map(|it| node::cast::<sys::Var>(it.expr))
        };
        Self(
            context.collect(
                columns.map(|it| it.map_or(AttrNumber::MAX, |it| self.in_table(it.varattno))),
            ),
        )
    }

    /// The table's number for a column of the partition's. A system column keeps its number, and so does 0.
    pub fn in_table(self, column: AttrNumber) -> AttrNumber {
        if column > 0 { self.0[column as usize - 1] } else { column }
    }

    /// The partition's number for a column of the table's.
    pub fn in_partition(self, column: AttrNumber) -> AttrNumber {
        let index = self.0.iter().position(|&it| it == column);
        index.expect("a partition has each column of its table") as AttrNumber + 1
    }

    /// Whether each column has the same number in both.
    pub fn is_identity(self) -> bool {
        self.0.iter().zip(1..).all(|(&column, number)| column == number || column == 0)
    }

    /// A copy of an expression on the partition, which is `from` in it, for the table, which is `to`.
    ///
    /// # Safety
    ///
    /// `expression` is null, an expression or a list of them.
    pub unsafe fn translate<T>(self, expression: *mut T, from: Index, to: Index) -> *mut T {
        let mut map = AttrMap { attnums: self.0.as_ptr().cast_mut(), maplen: self.0.len() as i32 };
        // SAFETY: The map has each of the partition's columns, and is only read. The second call changes only the copy.
        unsafe {
            let (from, to) = (from as i32, to as i32);
            let copy: *mut Node =
                sys::map_variable_attnos(expression.cast(), from, 0, &raw mut map, 0, &mut false);
            if from != to {
                sys::ChangeVarNodes(copy, from, to, 0);
            }
            copy.cast()
        }
    }
}
