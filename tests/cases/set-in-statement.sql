-- Each statement changes a setting before a scan reads it.
create table t (day int, tenant int) partition by list (day);
select format('create table t_%s partition of t for values in (%1$s)', i) from generate_series(0, 9) i \gexec
insert into t select i / 100, i / 10 from generate_series(0, 999) i;
create index on t (tenant);
analyze t;
set app.tenant = 0;
select count(*) from t where tenant = 3;
select set_config('app.tenant', '55', true), (select count(*) from t where tenant = current_setting('app.tenant')::int);

create function login() returns trigger language plpgsql as $$ begin perform set_config('app.tenant', '55', true); return null; end $$;
create trigger login before update on t execute function login();
with changed as (update t set day = day where tenant = current_setting('app.tenant')::int returning 1) select count(*) from changed;

-- An SQL function's query goes on from one fetch to the next.
create function counts() returns setof int8 stable language sql as $$
    select (select count(*) from t where tenant = current_setting('app.tenant')::int and n > 0) from generate_series(1, 2) n $$;
begin;
declare c cursor for select counts();
fetch c;
set local app.tenant = 55;
fetch c;
commit;

-- A plan with one leaf has no Append, and so stock does not prune it.
create table top (tenant int, day int) partition by list (tenant);
create table middle partition of top for values in (55) partition by list (day);
create table leaf partition of middle default;
insert into top values (55, 0);
select set_config('app.tenant', '55', true), (select count(*) from top where tenant = current_setting('app.tenant')::int);
