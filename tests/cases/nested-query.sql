-- A query runs while a nested Append starts: compiling its pruning step folds a domain's check.
create table t (k int, v int) partition by range (k);
create table t0 partition of t for values from (0) to (10) partition by list (v);
create table t00 partition of t0 for values in (0);
create table t01 partition of t0 for values in (1);
create table t1 partition of t for values from (10) to (20) partition by list (v);
create table t10 partition of t1 for values in (0);
create table t11 partition of t1 for values in (1);
create index on t (k);
insert into t select i / 2, i % 2 from generate_series(0, 39) i;
set enable_sort = off;
create function highest() returns int immutable language plpgsql
  as 'declare n int = (select k from t order by k desc limit 1); begin return greatest(n, (select count(*) from t)); end';
create domain small as int check (value <= highest());
prepare q as select count(*) from (select * from t where v = (select 1)::small order by k) s;
execute q;
create table unrelated (a int check (a > 0));  -- any new constraint will do
execute q;
deallocate q; reset enable_sort; drop table t, unrelated; drop domain small; drop function highest;
