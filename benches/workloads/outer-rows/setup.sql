-- Readings of 10 meters in 4,800 hours. In `skewed`, the last partition has half of them.
create table plain (meter int, hour int, kwh int, primary key (meter, hour));
insert into plain select m, h, 1 from generate_series(0, 4799) h, generate_series(0, 9) m;

select format('create table %s (like plain including indexes) partition by range (hour)', t)
  from unnest(array['even', 'few', 'skewed']) t \gexec
select format('create table %s_%s partition of %1$s for values from (%3$s) to (%4$s)',
    t, i, i * hours, case when i = n - 1 then 4800 else (i + 1) * hours end)
  from (values ('even', 200, 24), ('few', 10, 480), ('skewed', 200, 12)) v (t, n, hours), generate_series(0, n - 1) i \gexec
select format('insert into %s table plain', t) from unnest(array['even', 'few', 'skewed']) t \gexec

create table hashed (like plain including indexes) partition by hash (meter, hour);
select format('create table hashed_%s partition of hashed for values with (modulus 32, remainder %1$s)', i) from generate_series(0, 31) i \gexec
insert into hashed table plain;

select format('create table wanted_%s as select meter, hour from plain order by md5(meter || %L || hour) limit %1$s', n, ' ')
  from unnest(array[1, 10, 30, 100, 300, 1000, 3000, 10000, 48000]) n \gexec
vacuum analyze;
alter database postgres set max_parallel_workers_per_gather = 0;
