-- The same rows in one plain table and in partitions. Ids and uuids follow the partition key, and `mixed` does not.
create table plain (id bigserial, uid uuid, day int, mixed int, n int);
insert into plain select g, (lpad(to_hex(g * 16), 12, '0') || '70008000000000000000')::uuid, (g - 1) / 400, g % 400 * 1000 + g / 400, 0
  from generate_series(1, 400000) g;
select setval('plain_id_seq', 400000);

select format('create table in_%s (like plain including defaults) partition by range (day)', n) from unnest(array[4, 200, 1000]) n \gexec
select format('create table in_%s_%s partition of in_%1$s for values from (%3$s) to (%4$s)', n, i, i * 1000 / n, (i + 1) * 1000 / n)
  from unnest(array[4, 200, 1000]) n, generate_series(0, n - 1) i \gexec

-- 200 partitions in two levels.
create table nested (like plain) partition by range (day);
select format('create table nested_%s partition of nested for values from (%s) to (%s) partition by range (day)', i, i * 100, i * 100 + 100)
  from generate_series(0, 9) i \gexec
select format('create table nested_%s_%s partition of nested_%1$s for values from (%3$s) to (%4$s)', i / 20, i, i * 5, i * 5 + 5)
  from generate_series(0, 199) i \gexec

select format('insert into %s table plain', t) from unnest(array['in_4', 'in_200', 'in_1000', 'nested']) t \gexec
select format('create index on %s (%s)', t, c)
  from unnest(array['plain', 'in_4', 'in_200', 'in_1000', 'nested']) t, unnest(array['id', 'uid', 'mixed']) c \gexec

-- A policy names the tenant by a setting.
create table tenants_plain (tenant int, id bigint, title text, primary key (tenant, id));
create table tenants (like tenants_plain including indexes) partition by list (tenant);
select format('create table tenants_%s partition of tenants for values in (%1$s)', i) from generate_series(0, 199) i \gexec
create role clerk;
select format('insert into %s select g %% 200, g / 200, md5(g::text) from generate_series(0, 199999) g', t),
    format('alter table %s enable row level security', t),
    format($$create policy own on %s using (tenant = nullif(current_setting('app.tenant', true), '')::int)$$, t)
  from unnest(array['tenants_plain', 'tenants']) t \gexec
grant all on all tables in schema public to clerk;
vacuum analyze;
select format('alter database %I set %s', current_database(), s) from unnest(array['app.tenant = 7', 'role = clerk']) s \gexec
