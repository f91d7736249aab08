create table event (id bigint, at timestamptz, device int, value float8, note text);
insert into event select i, timestamptz '2025-01-01' + i * interval '43 s', i % 500, i, 'x' from generate_series(1, 200000) i;
create index on event (id);
create index on event (at);
create index on event (device, at);
vacuum analyze;
