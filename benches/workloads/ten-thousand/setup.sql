-- `thousand-partitions` with ten times as many. The table has its indexes first, so that no statement locks them all.
create table reading (t int, probe int, v real) partition by range (t);
create index on reading (probe, t);
select format('create table reading_%s partition of reading for values from (%s) to (%s)', i, i * 200, (i + 1) * 200)
  from generate_series(0, 9999) i \gexec
insert into reading select g, g % 50, g from generate_series(0, 1999999) g;
select format('vacuum analyze reading_%s', i) from generate_series(0, 9999) i \gexec
