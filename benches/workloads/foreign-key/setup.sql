-- Each insertion checks a foreign key to one of 64 partitions.
create table customer (id int primary key, name text) partition by hash (id);
select format('create table customer_%s partition of customer for values with (modulus 64, remainder %s)', i, i)
  from generate_series(0, 63) i \gexec
insert into customer select g, md5(g::text) from generate_series(1, 64000) g;
create table purchase (customer int references customer, cents int);
vacuum analyze;
