-- The newest rows, as many as a parameter says. Stock's generic plan expects a tenth of the table, and is never used.
\ir ../latest/setup.sql
