-- For `cargo xtask costs --only traps`. In each table the ids follow the partitions.
create table line (id int, line int, k int, status int, name text, v int) partition by list (k);
select format('create table line_%s partition of line for values in (%1$s)', n) from generate_series(0, 19) n \gexec
-- Nearly all rows have the status 0, and the others are among the oldest.
insert into line select i, 1, i / 5000, case when i < 50 then 1 else 0 end, case when i < 50 then 'rare' else 'common' end || i, 0
from generate_series(0, 99999) i;
create index on line (id, line);
create index on line (status);
create index on line (name text_pattern_ops);

create table wanted as select i * 97 as id, null::int as line from generate_series(1, 200) i;
create table ids as select array_agg(i) filter (where i <= 1980) || array_agg((i - 1981) * 5000 + 4000) filter (where i > 1980) as list
from generate_series(1, 2000) i;
create table d as select generate_series(0, 999) as v;
create unique index on d (v);

create table day (at timestamptz, v int) partition by range (at);
select format('create table day_%s partition of day for values from (%L) to (%L)', n + 10, current_date + n, current_date + n + 1)
from generate_series(-10, 9) n \gexec
insert into day select current_date + n, 0 from generate_series(-10, 9) n;

-- The planner calls this for an estimate.
create function login() returns text stable language plpgsql as $$ begin return set_config('app.n', '1', false); end $$;

vacuum analyze;
