//! A partition's indexes, which are read from `pg_index` and so need no lock. Equal indexes share one definition, whether or
//! not they were made on the partitioned table.

use core::iter::successors;
use core::ptr::{self, null_mut};

use pg::memory::{self, Context, Growing, array};
use pg::sys::{self, AttrNumber, Oid};

use super::Cache;
use crate::server::columns::{ColumnMap, Columns};

/// All that decides which rows an index has, how it can be searched, and in which order it returns them.
pub struct IndexDefinition<'c> {
    /// The number of columns, and then the columns, operator classes, collations and options.
    fields: &'c [u32],
    /// Its expressions and its predicate.
    expressions: [*mut sys::Node; 2],
    /// The columns that its keys and its predicate read.
    pub columns: Columns<'c>,
    next: Option<&'c Self>,
}

impl IndexDefinition<'_> {
    pub fn id(&self) -> u64 {
        ptr::from_ref(self).addr() as u64
    }
}

#[derive(Clone, Copy)]
pub struct LeafIndex<'c> {
    pub oid: Oid,
    /// An index that is not valid has none.
    pub definition: Option<&'c IndexDefinition<'c>>,
    /// No snapshot may use the index that is as old as this.
    pub xmin: Option<sys::TransactionId>,
}

/// The indexes that the planner would lock, in its order. It leaves garbage in the current context.
///
/// # Safety
///
/// `map` is that of `partition`, which is locked.
pub unsafe fn read<'c>(
    partition: Oid,
    map: ColumnMap,
    cache: &'c Cache<'c>,
) -> &'c [LeafIndex<'c>] {
    memory::with_current(|scratch| {
        let mut indexes = Growing::new(scratch, 8);
        // SAFETY: Each tuple is a row of `pg_index` for the partition that `map` is of.
        pg::pg_index::for_each_row(partition, |tuple| unsafe {
            let row = &*sys::amapi_shim_getstruct(tuple).cast::<sys::FormData_pg_index>();
            if row.indislive {
                indexes.push(LeafIndex {
                    oid: row.indexrelid,
                    definition: row.indisvalid.then(|| definition(tuple, map, cache, scratch)),
                    xmin: row.indcheckxmin.then(|| sys::amapi_shim_xmin(tuple)),
                });
            }
        });
        indexes.sort_unstable_by_key(|it| it.oid);
        &*cache.context.copy_slice(&indexes)
    })
}

/// # Safety
///
/// `tuple` is a row of `pg_index` for the partition that `map` is of. `scratch` is the current context.
unsafe fn definition<'c>(
    tuple: sys::HeapTuple,
    map: ColumnMap,
    cache: &'c Cache<'c>,
    scratch: Context,
) -> &'c IndexDefinition<'c> {
    // SAFETY: Each column is read as the type that the catalog gives it. The vectors are never null or toasted.
    unsafe {
        let column = |number: u32| {
            let mut is_null = false;
            let value =
                sys::SysCacheGetAttr(sys::INDEXRELID as i32, tuple, number as i16, &mut is_null);
            (!is_null).then_some(value)
        };
        let int2s = |number| {
            let vector = column(number).expect("it is not null") as *const sys::int2vector;
            array((&raw const (*vector).values).cast::<i16>(), (*vector).dim1)
        };
        let oids = |number| {
            let vector = column(number).expect("it is not null") as *const sys::oidvector;
            array((&raw const (*vector).values).cast::<Oid>(), (*vector).dim1)
        };
        let expression = |number| {
            let parse = |text| sys::stringToNode(sys::text_to_cstring(text as *const sys::text));
            map.translate(column(number).map_or(null_mut(), parse).cast::<sys::Node>(), 1, 1)
        };
        let (keys, classes) = (int2s(sys::Anum_pg_index_indkey), oids(sys::Anum_pg_index_indclass));
        let keys = scratch.collect(keys.iter().map(|&it| map.in_table(it)));
        let fields = [keys.len() as u32].into_iter().chain(keys.iter().map(|&it| it as u32));
        let fields =
            fields.chain(classes.iter().chain(oids(sys::Anum_pg_index_indcollation)).copied());
        let fields = fields.chain(int2s(sys::Anum_pg_index_indoption).iter().map(|&it| it as u32));
        let fields = &*scratch.collect_up_to(1 + 4 * keys.len(), fields);
        let expressions = [sys::Anum_pg_index_indexprs, sys::Anum_pg_index_indpred].map(expression);

        let is_equal = |it: &&IndexDefinition| {
            let mut pairs = it.expressions.iter().zip(expressions);
            it.fields == fields && pairs.all(|(&a, b)| sys::equal(a.cast(), b.cast()))
        };
        let known = successors(cache.definitions.get(), |it| it.next).find(is_equal);
        known.unwrap_or_else(|| add(fields, &keys[..classes.len()], expressions, cache))
    }
}

/// # Safety
///
/// Each of `expressions` is null or an expression.
unsafe fn add<'c>(
    fields: &[u32],
    keys: &[AttrNumber],
    expressions: [*mut sys::Node; 2],
    cache: &'c Cache<'c>,
) -> &'c IndexDefinition<'c> {
    let mut columns = Columns::new(cache.context);
    keys.iter().filter(|&&key| key != 0).for_each(|&key| columns.add(key));
    // SAFETY: Both functions take null or an expression.
    let expressions = expressions.map(|it| unsafe {
        columns.add_from(it, 1);
        cache.context.make_current(|| sys::copyObjectImpl(it.cast()).cast())
    });
    let (fields, next) = (cache.context.copy_slice(fields), cache.definitions.get());
    let definition = &*cache.context.alloc(IndexDefinition { fields, expressions, columns, next });
    cache.definitions.set(Some(definition));
    definition
}
