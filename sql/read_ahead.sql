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
SELECT batches, same, statement FROM unnest(ARRAY[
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

-- Calls under conditions. The number is of the rows, out of 20, that reach each call; 2 have no body.
SELECT calls = reached, same, statement FROM (VALUES
    (19, $$SELECT CASE WHEN id <> 10 THEN translate_text(body || 1 / (id - 10)) END FROM notes$$),
    (5 + 10, $$SELECT CASE id % 4 WHEN 0 THEN translate_text(body) WHEN 2 THEN '' ELSE complete(body || 1 / (id % 2)) END FROM notes$$),
    (20 + 2, $$SELECT CASE WHEN translate_text(body) IS NULL THEN translate_text('cat') END FROM notes$$),
    (0, $$SELECT coalesce(id::text, translate_text(body || 1 / (id - 10))) FROM notes$$),
    (2, $$UPDATE notes SET result = coalesce(result, body, translate_text('cat')) RETURNING *$$),
    (19, $$SELECT id = 10 OR translate_text(body || 1 / (id - 10)) = '' FROM notes$$),
    (19, $$SELECT nullif(id, 5) <> 10 AND translate_text(body || 1 / (id - 10)) = '' FROM notes$$),
    (6, $$SELECT CASE WHEN id <= 4 THEN translate_text(body) END, CASE WHEN id <= 6 THEN translate_text(body) END FROM notes$$),
    (4, $$SELECT CASE WHEN id <= 4 THEN translate_text(body) END, CASE WHEN random() < 2 THEN translate_text(body) END FROM notes$$),
    (19, $$SELECT max(CASE WHEN id <> 10 THEN translate_text(body || 1 / (id - 10)) END) FROM notes$$),
    (20, $$SELECT count(*) FILTER (WHERE translate_text(body) IS NULL) FROM notes$$),
    (19, $$SELECT id FROM notes WHERE translate_text(body || 1 / (id - 10)) IS NOT NULL AND id <> 10$$),
    (20 + 2, $$SELECT translate_text(id::text || 1 / (id - 10)) FROM notes WHERE translate_text(body) IS NULL$$),
    (9, $$SELECT id FROM notes WHERE translate_text(body || 1 / (id - 10)) IS NOT NULL LIMIT 8$$),
    (5, $$SELECT id FROM (TABLE notes LIMIT 5) s WHERE translate_text(body) IS NOT NULL$$),
    (20, $$DELETE FROM parted WHERE translate_text(body) IS NULL RETURNING id$$),
    (20, $$DELETE FROM notes WHERE translate_text(body) IS NULL AND current_user <> 'nobody at all' RETURNING id$$)
) cases(reached, statement), pg_temp.try(statement);

-- Calls for groups, beside windows, in joins and of other functions
SELECT calls = reached, same, statement FROM (VALUES
    (3, $$SELECT translate_text(min(body)), count(*) FROM notes GROUP BY id % 3$$),
    (3, $$SELECT translate_text('cat ' || id % 3) FROM notes GROUP BY id % 3$$),
    (2, $$SELECT translate_text(min(body) || 1 / (count(*) - 6)) FROM notes GROUP BY id % 3 HAVING count(*) > 6$$),
    (20, $$SELECT translate_text(lag(body) OVER w), rank() OVER w FROM notes WINDOW w AS (ORDER BY id)$$),
    (20, $$SELECT string_to_table(translate_text(body), 'e') FROM notes$$),
    (5, $$UPDATE notes SET result = t FROM (SELECT id, translate_text(body) t FROM notes LIMIT 5) s WHERE s.id = notes.id RETURNING *$$),
    (20, $$SELECT p.id FROM notes n JOIN parted p USING (id) WHERE translate_text(n.body) IS NULL$$),
    (20, $$SELECT transformer.generate(transformer.tokenize(body, 'marian'), max_tokens => id) FROM notes$$)
) cases(reached, statement), pg_temp.try(statement);

-- One call at a time. Reaching the row with id 10 would divide by zero.
CREATE SEQUENCE counter;
SELECT batches, same, statement FROM unnest(ARRAY[
    $$SELECT CASE WHEN random() < 2 THEN translate_text(body) END FROM notes$$,
    $$SELECT id FROM notes WHERE id = 1 OR EXISTS (SELECT FROM parted p WHERE translate_text(p.body || 1 / (p.id - 10)) IS DISTINCT FROM notes.body)$$,
    $$SELECT translate_text(body) FROM notes ORDER BY id / 4 FETCH FIRST 4 ROWS WITH TIES$$,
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

-- A sort below it still keeps only those rows
DO $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT translate_text(body) FROM notes ORDER BY -id LIMIT 3' INTO plan;
    ASSERT plan @? '$.**."Sort Method" ? (@ == "top-N heapsort")';
END $$;

-- A hash join reads one row before it finds the other side empty
BEGIN;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
CREATE TABLE absent AS SELECT 0 AS id;
ANALYZE absent;
SELECT id FROM notes JOIN absent USING (id) WHERE translate_text(body || 1 / (notes.id - 2)) IS NOT NULL AND absent.id % 2 = 1;
ROLLBACK;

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

    -- The loop fetches 10 rows, for which the window reads 11.
    FOR line IN SELECT lead(t) OVER () FROM (SELECT translate_text(body || 1 / (id - 12)) t FROM notes OFFSET 0) s LOOP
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
SELECT batches, same FROM pg_temp.try($$SELECT i, translate_text(i::text) FROM generate_series(1, 2500) i$$);
SELECT batches, same FROM pg_temp.try($$SELECT md5(translate_text(t)) FROM generate_series(1, 6) i, repeat(i::text || repeat(' ', 99), 10000) t$$);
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
