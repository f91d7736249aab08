-- The functions of the C files here, and the access methods that most tests use.

create function first_difference(am oid, handler oid) returns int as 'conformance' language c;
create function describe(am oid, noerror bool = false) returns text as 'conformance' language c;
create function one_pointer(am oid, handler oid) returns bool as 'conformance' language c;
create function by_handler(handler oid) returns int as 'conformance' language c;
create function indam_home(regclass) returns text as 'conformance' language c;
create function to_cmptype(int, am oid, family oid, missing_ok bool) returns int as 'conformance' language c;
create function to_strategy(int, am oid, family oid, missing_ok bool) returns int as 'conformance' language c;

create function moody_handler(internal) returns index_am_handler as 'extension' language c;
create function free_result(am oid, times int) returns int as 'extension' language c;
create function use_as_chunk(am oid) returns bool as 'extension' language c;
create function scribble(am oid) returns int as 'extension' language c;
create function replace_indam(regclass, free bool = false) returns void as 'extension' language c;
create function clear_predlocks(regclass) returns bool as 'extension' language c;
create function leak_relation(regclass) returns void as 'extension' language c;

create function churn(am oid, times int, invalidate bool) returns int as 'stress' language c;
create function allocated_by_lookups(am oid) returns bigint as 'stress' language c;
create function find_handler(handler oid) returns void as 'stress' language c;
create function starve(first oid, last oid, with_pfree bool) returns void as 'stress' language c;

create function scatter(kb int) returns void as 'neighbour' language c;
create function run_threads() returns void as 'neighbour' language c;
create function look_up_in_thread() returns void as 'neighbour' language c;
create function free_top() returns int8 as 'neighbour' language c;
create function take_every_timeout() returns void as 'neighbour' language c;
create function plain_sleep(int) returns int as 'neighbour' language c;
create function nap(milliseconds int) returns void as 'neighbour' language c;
create function hold_lwlock(until_file text) returns void as 'neighbour' language c;
create function misuse_signals(how text, highest int) returns void as 'neighbour' language c;
create function cap_the_heap() returns bool as 'neighbour' language c;
create function limit_address_space(kb bigint) returns void as 'neighbour' language c;
create function start_worker(sql text) returns int as 'neighbour' language c;

create function observe(plans bool, functions bool) returns text as 'observer' language c;
create function penalty_by_position(internal, internal, internal) returns internal as 'observer' language c;
create function count_any(text) returns bigint as 'observer' language c;
create function pause_at(text, text) returns void as 'pause' language c;
create function stall_commits() returns void as 'pause' language c;
create function set_next_oid(oid) returns void as 'observer' language c;
create function limit_file_size(bytes bigint) returns void as 'observer' language c;

create function holds_lock(regclass, mode int, or_stronger bool) returns bool as 'locks' language c;
create function unlock_relation(regclass, mode int) returns void as 'locks' language c;
create function make_library_panic(holds_lwlock bool) returns int as 'locks' language c;

create function wrap_one(regclass, bitmap bool) returns void as 'wrapper' language c;
create function wrap_index(regclass, in_place bool = false) returns void as 'wrapper' language c;
create function wrapped_scans() returns int as 'wrapper' language c;
create function wrap_nodes(call_again bool) returns void as 'wrapper' language c;
create function wrapped_rows() returns int as 'wrapper' language c;
create function count_calls(int) returns int as 'wrapper' language c;
create function buffered_text(int) returns text as 'wrapper' language c stable;
create function table_of(tid) returns regclass as 'wrapper' language c immutable;
create function descriptor_pins(regclass) returns int as 'wrapper' language c;

create function counting_handler(internal) returns table_am_handler as 'table_am' language c;
create function counted_calls() returns text as 'table_am' language c;

create function am(name) returns oid return (select oid from pg_am where amname = $1);

create extension bloom;
create access method moody type index handler moody_handler;
create operator class moody_ops default for type int using moody as
    operator 1 <, operator 2 <=, operator 3 =, operator 4 >=, operator 5 >,
    function 1 btint4cmp(int, int);
