-- One tenant has nearly all the rows, and its values are unlike those of the small ones.
create table t (tenant int, id int, kind int, owner int, pad text) partition by list (tenant);
select format('create table t_%s partition of t for values in (%1$s)', i) from generate_series(0, 59) i \gexec
insert into t select 30, g, g % 5000, g % 3, 'x' from generate_series(0, 1499999) g;
insert into t select n, g, 7, g, 'x' from generate_series(0, 59) n, generate_series(0, 1999) g where n <> 30;
create index on t (id); create index on t (kind); create index on t (owner);
create table wanted (tenant int, id int); insert into wanted select g % 60, g from generate_series(0, 299) g;
vacuum analyze;
-- queries
select sum(id) from t where kind = 7 and owner = 1;
select sum(id) from t where kind = 8 and owner = 1;
select sum(id) from t where kind = 7 and owner = 1500;
select sum(id) from t where tenant <> 30 and kind = 7 and owner = 2;
select sum(id) from t where tenant = (select 30) and kind = 7 and owner = 2;
select sum(id) from t where tenant = (select 3) and kind = 7 and owner = 2;
select id from t where kind = 9 order by id desc limit 10;
select id from t where owner = 1999 order by id limit 10;
select sum(kind) from wanted join t using (tenant, id);
select sum(kind) from t where id in (select id from wanted where tenant = 5);
select count(*) from t where id between 1000 and 1040;
