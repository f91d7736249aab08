-- Rows that pass a filter lie only at one end of the order, or in one partition, so a scan that expects to stop early does not.
create table t (k int, state int, flag bool, customer int, note text) partition by range (k);
select format('create table t_%s partition of t for values from (%s) to (%s)', i, i * 40000, (i + 1) * 40000) from generate_series(0, 39) i \gexec
insert into t select g, case when g < 4000 then 1 when g >= 1596000 then 2 else 0 end, g between 800000 and 800999, g / 160, null from generate_series(0, 1599999) g;
update t set note = 'late' where k % 400000 = 399999;
create index on t (k); create index on t (state); create index on t (customer, k); create index on t (k) where flag; create index on t (note) where note is not null;
vacuum analyze;
-- queries
select k from t where state = 1 order by k desc limit 10;
select k from t where state = 2 order by k limit 10;
select k from t where state in (1, 2) order by k limit 10 offset 3995;
select max(k) from t where state = 1;
select min(k) from t where flag;
select k from t where flag order by k desc limit 5;
select k from t where customer = 17 order by k desc limit 10;
select k from t where customer between 100 and 200 order by k desc limit 10;
select k from t where note = 'late' order by k limit 1;
select exists (select from t where state = 2 and customer > 9000);
select k from t where state = 2 limit 1;
