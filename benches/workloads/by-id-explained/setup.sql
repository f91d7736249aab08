-- by-id, with auto_explain set as in production: it counts every query's rows, and logs slow ones.
\ir ../by-id/setup.sql
load 'auto_explain';
alter system set shared_preload_libraries = auto_explain;
alter system set auto_explain.log_min_duration = '1s';
alter system set auto_explain.log_analyze = on;
alter system set auto_explain.log_timing = off;
