select count(*) from account where branch = 0;
