\set fixture marian
\i test/load_fixture.psql
SET client_min_messages = error;
SET transformer.text_model = marian;
SET max_parallel_workers_per_gather = 0;  -- EXPLAIN counts only the leader's batches
CREATE TABLE notes (id int PRIMARY KEY, body text, result text);
INSERT INTO notes
SELECT i, nullif(word, '-')
FROM string_to_table('cat Hello fish Thank garden Katze - maison Prices station Haus chien juice - Smith night Tür gare house Zone', ' ')
     WITH ORDINALITY AS words(word, i);
ANALYZE notes;
SELECT count(DISTINCT translate_text(body)) > 8 AS rows_can_be_told_apart FROM notes;

\i test/try_read_ahead.psql

EXPLAIN (COSTS OFF) SELECT translate_text(body) FROM notes;

CREATE TABLE parted (id int, body text) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE parted_high (body text, id int);
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
INSERT INTO parted SELECT id, body FROM notes;
CREATE TABLE copies (id int GENERATED ALWAYS AS IDENTITY, key uuid DEFAULT gen_random_uuid(), body varchar(500));

-- Batched
\pset format unaligned
\pset tuples_only on
SELECT t.*, statement FROM unnest(ARRAY[
    $$SELECT id, translate_text(body) FROM notes$$,
    $$SELECT notes, ctid, upper(translate_text(body || '!')) || id, coalesce(translate_text(body), '-') FROM notes WHERE id > 3$$,
    $$SELECT translate_text(translate_text(body)), translate_text(body, beams => 1 + id % 2) FROM notes$$,
    $$SELECT complete(body, max_tokens => 5), complete(body, temperature => 1, seed => id) FROM notes$$,
    $$SELECT translate_text(body, (SELECT min('en') FROM notes)) FROM notes$$,
    $$SELECT translate_text(body) FROM notes ORDER BY 1, id$$,
    $$SELECT translate_text(body) FROM notes ORDER BY -id LIMIT 5$$,
    $$SELECT DISTINCT translate_text(body) FROM notes ORDER BY 1$$,
    $$SELECT translate_text(a.body || b.id) FROM notes a LEFT JOIN notes b ON b.id = a.id + 5$$,
    $$SELECT count(translate_text(body)), string_agg(translate_text(body), '|' ORDER BY id) FROM notes$$,
    $$SELECT id % 3, max(translate_text(body)) FROM notes GROUP BY 1 ORDER BY 1$$,
    $$SELECT max(t) FROM (SELECT translate_text(body) t FROM notes OFFSET 0) s$$,
    $$SELECT (SELECT max(translate_text(body)) FROM notes WHERE id <= n) FROM generate_series(1, 3) n$$,
    $$SELECT translate_text(body) FROM parted$$,
    $$SELECT translate_text(body) FROM notes UNION ALL SELECT translate_text(body) FROM parted_low$$,
    $$SELECT translate_text(body) FROM notes WHERE current_user <> 'nobody at all'$$,
    $$SELECT translate_text(body || 1 / (id - 10)) FROM notes LIMIT 9$$,
    $$UPDATE notes SET result = translate_text(body) RETURNING *$$,
    $$UPDATE notes n SET result = translate_text(p.body) FROM parted p WHERE p.id = n.id RETURNING n.*$$,
    $$UPDATE parted SET body = translate_text(body), id = id + 5 RETURNING *$$,
    $$INSERT INTO copies (body) SELECT translate_text(body) FROM notes RETURNING body$$,
    $$INSERT INTO notes SELECT id, translate_text(body) FROM notes ON CONFLICT (id) DO UPDATE SET result = excluded.body RETURNING *$$,
    $$WITH done AS (UPDATE notes SET result = translate_text(body) RETURNING result) SELECT * FROM done LIMIT 1$$
]) statement, pg_temp.try(statement) t;

-- One call at a time. Reaching the row with id 10 would divide by zero.
CREATE SEQUENCE counter;
SELECT t.*, statement FROM unnest(ARRAY[
    $$SELECT CASE WHEN id <> 10 THEN translate_text(body || 1 / (id - 10)) END FROM notes$$,
    $$SELECT coalesce(id::text, translate_text(body || 1 / (id - 10))) FROM notes$$,
    $$SELECT id = 10 OR translate_text(body || 1 / (id - 10)) = '' FROM notes$$,
    $$SELECT max(translate_text(body || 1 / (id - 10))) FILTER (WHERE id <> 10) FROM notes$$,
    $$SELECT translate_text(body || 1 / (id - 10)) FROM notes LIMIT (SELECT 3)$$,
    $$SELECT * FROM (SELECT translate_text(body || 1 / (id - 10)) t FROM notes OFFSET 0) s WHERE t IS NOT NULL LIMIT 3$$,
    $$WITH c AS MATERIALIZED (SELECT translate_text(body || 1 / (id - 10)) FROM notes) SELECT * FROM c LIMIT 3$$,
    $$SELECT translate_text(body) FROM notes FOR UPDATE$$,
    $$SELECT translate_text(body || left(random()::text, 0)) FROM notes$$,
    $$SELECT translate_text(body) FROM notes WHERE nextval('counter') > 0$$,
    $$SELECT set_config('my.row', id::text, true), translate_text(body || current_setting('my.row')) FROM notes$$,
    $$UPDATE parted p SET body = translate_text(n.body) FROM notes n WHERE p.id = n.id RETURNING p.*$$
]) statement, pg_temp.try(statement) t;
\pset format aligned
\pset tuples_only off

-- A constant LIMIT reads just its rows ahead, also from an index
SET enable_sort = off;
EXPLAIN (COSTS OFF) SELECT id, translate_text(body || 1 / (id - 10)) FROM notes ORDER BY id LIMIT 6 OFFSET 3;
SELECT id, translate_text(body || 1 / (id - 10)) FROM notes ORDER BY id LIMIT 6 OFFSET 3 \g /dev/null
\echo :ROW_COUNT
RESET enable_sort;

-- So does a caller that asks for only some rows
DO $$
DECLARE
    first text;
    line record;
BEGIN
    SELECT translate_text(body || 1 / (id - 2)) INTO first FROM notes;
    FOR line IN SELECT translate_text(body || 1 / (id - 11)) FROM notes LOOP
        EXIT;
    END LOOP;
END $$;

-- Cursors scroll and update as ever
BEGIN;
SET LOCAL cursor_tuple_fraction = 1;
DECLARE walk CURSOR FOR SELECT id, translate_text(body || 1 / (id - 4)) IS NOT NULL AS done FROM notes;
FETCH 3 FROM walk;
FETCH BACKWARD 1 FROM walk;
UPDATE notes SET result = 'here' WHERE CURRENT OF walk RETURNING id;
ROLLBACK;

-- More rows than one batch, long texts, and parallel workers
SELECT * FROM pg_temp.try($$SELECT i, translate_text(i::text) FROM generate_series(1, 2500) i$$);
SELECT * FROM pg_temp.try($$SELECT md5(translate_text(t)) FROM generate_series(1, 6) i, repeat(i::text || repeat(' ', 99), 10000) t$$);
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 1;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
ALTER TABLE notes SET (parallel_workers = 1);
EXPLAIN (COSTS OFF) SELECT translate_text(body) FROM notes;
SELECT string_agg(translate_text(body), '|' ORDER BY id) AS alone FROM notes WHERE random() >= 0 \gset
CREATE TABLE in_parallel AS SELECT id, translate_text(body) FROM notes;
SELECT string_agg(translate_text, '|' ORDER BY id) = :'alone' AS same FROM in_parallel;
ROLLBACK;

-- The privilege to call the function is still checked
BEGIN;
CREATE ROLE regress_reader;
GRANT SELECT ON notes TO regress_reader;
REVOKE EXECUTE ON FUNCTION translate_text(text, text, text, text, int, int, boolean) FROM PUBLIC;
SET ROLE regress_reader;
SELECT translate_text(body) FROM notes;
ROLLBACK;

DROP TABLE notes, parted, copies;
DROP SEQUENCE counter;
SELECT transformer.drop_model('marian');
