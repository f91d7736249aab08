-- One row with a new id in every daily partition that has rows, as when events arrive late.
\ir setup.sql
insert into event (uid, account_id, kind, payload, created_at)
  select md5('late' || d)::uuid, 1, 'view', '{}', current_date - d + time '12:00' from generate_series(1, 178) d;
insert into job (state, args, attempts, run_at, created_at)
  select 'done', '{}', 0, now(), current_date - d + time '12:00' from generate_series(1, 29) d;
