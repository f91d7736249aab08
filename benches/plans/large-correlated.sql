-- Columns that follow one another, expressions, patterns and arrays, all of which the planner estimates badly.
create table t (k int, city int, zip int, email text, tags int[], doc jsonb) partition by hash (k);
select format('create table t_%s partition of t for values with (modulus 32, remainder %1$s)', i) from generate_series(0, 31) i \gexec
insert into t select g, g % 200, g % 200, case when g % 20 = 0 then 'Bulk' else 'User' end || g, array[g % 40000, 100000 + g % 25], jsonb_build_object('a', g % 50)
  from generate_series(0, 999999) g;
create index on t (k); create index on t (city); create index on t (zip); create index on t (lower(email) text_pattern_ops); create index on t using gin (tags);
vacuum analyze;
-- queries
select sum(k) from t where city = 5 and zip = 5;
select k from t where city = 5 and zip = 6 order by k limit 10;
select k from t where city = 5 or zip = 6 order by k limit 10;
select sum(k) from t where lower(email) = 'user4711';
select sum(k) from t where lower(email) like 'bulk1%';
select sum(k) from t where lower(email) like 'user47111%';
select sum(k) from t where tags @> array[17];
select sum(k) from t where tags @> array[100003] and city = 3;
select k from t where doc @> '{"a": 7}' order by k desc limit 10;
select k from t where k % 5000 = 0 order by k limit 20;
select k from t order by k limit 10 offset 20000;
