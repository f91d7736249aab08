-- The same readings in a plain table and in 1,000 daily partitions. The last has those from today on.
-- Pages have room, so that no update needs them pruned.
create table plain (at date, device int, value int) with (fillfactor = 50);
insert into plain select current_date - n, device, 0 from generate_series(0, 999) n, generate_series(1, 400) device;
create table daily (like plain) partition by range (at);
select format('create table daily_%s partition of daily for values from (%L) to (%L) with (fillfactor = 50)',
    n, current_date - n, case when n = 0 then 'infinity' else current_date - n + 1 end)
  from generate_series(999, 0, -1) n \gexec
insert into daily table plain;
create index on plain (device, at);
create index on daily (device, at);

create table small (id int primary key, n int);
insert into small select g, g from generate_series(1, 1000) g;
vacuum analyze;
select format('alter database %I set %s', current_database(), s)
  from unnest(array[format('app.day = %L', current_date - 3), 'plan_cache_mode = force_generic_plan']) s \gexec
