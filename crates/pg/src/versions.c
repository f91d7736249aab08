/*
 * versions.c
 *	  One form of what each major version of PostgreSQL does in its own way.
 */
#include "shim.h"

IndexScanDesc
amapi_shim_begin_index_scan(Relation table, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(table, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(table, index, snapshot, nkeys, 0);
#endif
}

IndexScanDesc
amapi_shim_begin_bitmap_index_scan(Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan_bitmap(index, snapshot, NULL, nkeys);
#else
	return index_beginscan_bitmap(index, snapshot, nkeys);
#endif
}

TableScanDesc
amapi_shim_begin_bitmap_scan(Relation table, Snapshot snapshot)
{
#if PG_VERSION_NUM / 10000 == 17
	return table_beginscan_bm(table, snapshot, 0, NULL, true);
#else
	return table_beginscan_bm(table, snapshot, 0, NULL);
#endif
}

/* From 18 on, the scan has the iterator itself */
struct BitmapWalk
{
	TableScanDesc scan;
#if PG_VERSION_NUM < 180000
	TBMIterator *iterator;
	TBMIterateResult *page;		/* the one that is being read, or NULL */
#endif
};

BitmapWalk *
amapi_shim_begin_bitmap(TableScanDesc scan, TIDBitmap *bitmap)
{
	BitmapWalk *walk = palloc0(sizeof(BitmapWalk));

	walk->scan = scan;
#if PG_VERSION_NUM >= 180000
	scan->st.rs_tbmiterator = tbm_begin_iterate(bitmap, NULL, InvalidDsaPointer);
#else
	walk->iterator = tbm_begin_iterate(bitmap);
#endif
	return walk;
}

/* *recheck is set as the walk comes to a page, and holds for all its rows */
bool
amapi_shim_next_in_bitmap(BitmapWalk *walk, TupleTableSlot *slot, bool *recheck)
{
#if PG_VERSION_NUM >= 180000
	uint64		lossy_pages = 0;
	uint64		exact_pages = 0;

	return table_scan_bitmap_next_tuple(walk->scan, slot, recheck, &lossy_pages, &exact_pages);
#else
	while (walk->page == NULL || !table_scan_bitmap_next_tuple(walk->scan, walk->page, slot))
	{
		CHECK_FOR_INTERRUPTS();
		walk->page = tbm_iterate(walk->iterator);
		if (walk->page == NULL)
			return false;
		*recheck = walk->page->recheck;
		if (!table_scan_bitmap_next_block(walk->scan, walk->page))
			walk->page = NULL;
	}
	return true;
#endif
}

/* Frees the walk, and leaves its scan ready for another */
void
amapi_shim_end_bitmap(BitmapWalk *walk)
{
#if PG_VERSION_NUM >= 180000
	if (!tbm_exhausted(&walk->scan->st.rs_tbmiterator))
		tbm_end_iterate(&walk->scan->st.rs_tbmiterator);
#else
	tbm_end_iterate(walk->iterator);
#endif
	table_rescan(walk->scan, NULL);
	pfree(walk);
}

/* LockRelationOid, for one of this database's own, and without invalidations */
LockAcquireResult
amapi_shim_lock(Oid relation, LOCKMODE mode, LOCALLOCK **local)
{
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
#if PG_VERSION_NUM >= 180000
	return LockAcquireExtended(&tag, mode, false, false, true, local, false);
#else
	return LockAcquireExtended(&tag, mode, false, false, true, local);
#endif
}

LocalTransactionId
amapi_shim_local_xid(void)
{
#if PG_VERSION_NUM >= 170000
	return MyProc->vxid.lxid;
#else
	return MyProc->lxid;
#endif
}

AttrMap *
amapi_shim_map_by_name(TupleDesc in, TupleDesc out)
{
#if PG_VERSION_NUM >= 160000
	return build_attrmap_by_name(in, out, false);
#else
	return build_attrmap_by_name(in, out);
#endif
}

/* This is a function in 15, and a macro from 16 on */
bool
amapi_shim_walk_states(PlanState *node, bool (*walker) (PlanState *, void *))
{
	return planstate_tree_walker(node, walker, NULL);
}

/* The btree strategy of a btree's pathkey */
int
amapi_shim_pathkey_strategy(const PathKey *pathkey)
{
#if PG_VERSION_NUM >= 180000
	return pathkey->pk_cmptype == COMPARE_GT ? BTGreaterStrategyNumber : BTLessStrategyNumber;
#else
	return pathkey->pk_strategy;
#endif
}

/* The numbers of the columns that the planner knows to have no null */
Bitmapset *
amapi_shim_not_null_columns(const RelOptInfo *rel pg_attribute_unused())
{
#if PG_VERSION_NUM >= 170000
	return rel->notnullattnums;
#else
	return NULL;
#endif
}

void
amapi_shim_forget_not_null(RelOptInfo *rel pg_attribute_unused())
{
#if PG_VERSION_NUM >= 170000
	rel->notnullattnums = NULL;
#endif
}

/*
 * Whether the user may read a base relation's column in every row, so that a
 * function which leaks may be given its statistics.
 *
 * all_rows_selectable came to 15, 16 and 17 in minor releases, and the module
 * must load into earlier ones too.
 */
bool
amapi_shim_may_see_column(PlannerInfo *root, RelOptInfo *rel, AttrNumber column)
{
#if PG_VERSION_NUM >= 180000
	return all_rows_selectable(root, rel->relid,
							   bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber));
#else
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	Oid			user = OidIsValid(rel->userid) ? rel->userid : GetUserId();

	return entry->securityQuals == NIL &&
		(pg_class_aclcheck(entry->relid, user, ACL_SELECT) == ACLCHECK_OK ||
		 pg_attribute_aclcheck(entry->relid, column, user, ACL_SELECT) == ACLCHECK_OK);
#endif
}

/* Returns NULL if the executor could prune nothing */
PartitionPruneInfo *
amapi_shim_make_pruneinfo(PlannerInfo *root, RelOptInfo *rel, List *paths, List *quals)
{
#if PG_VERSION_NUM >= 180000
	int			index = make_partition_pruneinfo(root, rel, paths, quals);

	return index < 0 ? NULL : list_nth(root->partPruneInfos, index);
#else
	return make_partition_pruneinfo(root, rel, paths, quals);
#endif
}
