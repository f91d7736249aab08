\set customer random(1, 64000)
insert into purchase values (:customer, 1);
