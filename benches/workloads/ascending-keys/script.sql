-- The lookup gives the partitions their ranges, which the writers must then keep up.
insert into log (n) select generate_series(1, 100);
select n from log where id = 15000;
