-- The first partition has a `name` as an index key, the second only includes it.
create table t (k int, v int, nm name) partition by list (k);
create table t0 partition of t for values in (0);
create table t1 partition of t for values in (1);
create index on t0 (v, nm);
create index on t1 (v) include (nm);
insert into t select i % 2, i, 'name' || i from generate_series(1, 10000) i;
vacuum analyze t;
select v, nm from t where upper(nm) <> 'X' order by v limit 6;
drop table t;
