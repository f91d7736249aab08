\set rows random(5, 15)
select * from event order by at desc limit :rows;
