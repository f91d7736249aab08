\echo Use "ALTER EXTENSION pg_amapi UPDATE" to load this file. \quit

-- The new column comes last, so that views which use this one need not be dropped.
CREATE OR REPLACE VIEW pg_amapi_key_ranges AS
SELECT i.indrelid::pg_catalog.regclass AS partition, i.indexrelid::pg_catalog.regclass AS index,
    a.attname AS key_column, r.*, pg_catalog.pg_partition_root(i.indrelid) AS partitioned_table
FROM pg_catalog.pg_index AS i
    CROSS JOIN pg_amapi_key_range(i.indexrelid) AS r
    LEFT JOIN pg_catalog.pg_attribute AS a
        ON a.attrelid OPERATOR(pg_catalog.=) i.indrelid AND a.attnum OPERATOR(pg_catalog.=) i.indkey[0];
