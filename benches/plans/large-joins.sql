-- Two levels, and joins and subqueries whose outer side is underestimated.
create table t (k int, shard int, id int, parent int, v int) partition by range (k);
select format('create table t_%s partition of t for values from (%s) to (%s) partition by list (shard)', i, i * 100000, (i + 1) * 100000) from generate_series(0, 9) i \gexec
select format('create table t_%s_%s partition of t_%1$s for values in (%2$s)', i / 4, i % 4) from generate_series(0, 39) i \gexec
insert into t select g, g % 4, (g::bigint * 7919) % 1000000, g / 10, g from generate_series(0, 999999) g;
create index on t (k); create index on t (id); create index on t (parent);
create table o (id int, a int, b int, c int); insert into o select g * 50, g % 10, g % 10, g % 10 from generate_series(0, 19999) g;
create index on o (a, b, c);
vacuum analyze;
-- queries
select sum(v) from o join t on t.k = o.id where a = 1 and b = 1 and c = 1;
select sum(v) from o join t on t.k = o.id and t.shard = o.id % 4 where a = 1 and b = 1 and c = 1;
select sum(v) from o join t using (id) where a = 1 and b = 1 and c = 1 and o.id < 100000;
select sum(v) from o join t on t.k between o.id and o.id + 2 where a = 1 and b = 1 and o.id < 100000;
select sum((select v from t where id = o.id)) from o where a = 1 and o.id < 200000;
select sum((select max(k) from t where parent = o.id)) from o where a = 1 and o.id < 100000;
select sum(l.v) from o, lateral (select v from t where k >= o.id order by k limit 1) l where a = 1;
select count(*) from o where a = 1 and b = 1 and not exists (select from t where k = o.id + 1);
select sum(b.v) from t a join t b on b.k = a.id where a.parent = 17;
select sum(v) from unnest((select array_agg(id) from o)) n join t on k = n;
select sum(v) from t where k = any ((select array_agg(id) from o where a = 1)::int[]);
