-- Writers add ascending ids to the newest partition of `log`. In `mixed`, every partition has ids from all over.
create table log (id bigint generated always as identity (cache 1000), k int default 1, n int) partition by list (k);
create table log_0 partition of log for values in (0);
create table log_1 partition of log for values in (1);
insert into log (k) select i / 10001 from generate_series(1, 20000) i;
create index on log (id);
create table mixed (id bigint, k int, n int) partition by list (k);
select format('create table mixed_%s partition of mixed for values in (%1$s)', k) from generate_series(0, 99) k \gexec
insert into mixed select i, i % 100, 0 from generate_series(1, 200000) i;
create index on mixed (id);
create table plain (id bigint generated always as identity (cache 1000) primary key, n int);
insert into plain (n) select generate_series(1, 200000);
vacuum analyze;
