-- by-id, with pgaudit loaded and logging all but reads. The benchmark builds pgaudit.
\ir ../by-id/setup.sql
alter system set shared_preload_libraries = pgaudit;
alter database postgres set pgaudit.log = 'write, ddl, role, function';
