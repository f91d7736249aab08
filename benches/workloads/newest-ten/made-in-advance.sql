-- The same table, with a default partition and a month of empty ones that have never been analysed.
\ir setup.sql
create table machine_sample_rest partition of machine_sample default;
select format('create table machine_sample_%s partition of machine_sample for values from (%L) to (%L)', i, to_timestamp(1.7e9 + i * 86400), to_timestamp(1.7e9 + (i + 1) * 86400))
  from generate_series(365, 394) i \gexec
