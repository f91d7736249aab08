-- table_of finds its argument's table through fn_expr, as some search extensions do to score a row.
create table t (k int) partition by list (k);
select format('create table t_%s partition of t for values in (%1$s)', i) from generate_series(1, 3) i \gexec
insert into t values (1), (2), (3);
select count(*) from t where table_of(ctid) = tableoid;
prepare nested as select count(*) from t where coalesce(table_of(ctid)::oid, 0) = tableoid;
execute nested;
execute nested;
create table a as select 1 v;
create table b as select 2 v;
select table_of(ctid) from a union all select table_of(ctid) from b;
