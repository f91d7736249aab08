create table account (id int, branch int, balance int, filler char(84)) partition by range (id);
select format('create table account_%s partition of account for values from (%s) to (%s)', i, i * 1000, (i + 1) * 1000)
  from generate_series(0, 99) i \gexec
insert into account select g, 1, 0, '' from generate_series(0, 99999) g;
create index on account (branch, balance);
