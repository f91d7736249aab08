-- A ROW's record type takes its columns' collations.
create table a (s text collate "C"); create table b (s text collate "POSIX");
insert into a values ('x'); insert into b values ('y');
select r from (select row(s) r from a union all select row(s) from b) u order by r;
drop table a, b;
