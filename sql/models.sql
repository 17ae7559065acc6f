\set VERBOSITY terse
\set SHOW_CONTEXT never
\set fixture vanilla
\i test/load_fixture.psql
CREATE TABLE wave AS SELECT t, sin(t) + t / 10.0 AS v FROM generate_series(1, 20) t;
CREATE FUNCTION next_value(model text = 'vanilla') RETURNS float8 STABLE
    RETURN (SELECT (forecast(t, v, 1, model))[1] FROM wave);
CREATE FUNCTION outcome(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statements;
    RAISE 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
\pset format unaligned
\pset tuples_only on

-- The sizes follow from the configuration: d_model 16, d_ff 40, 2 + 2 layers and 11 quantiles.
SELECT name, family, task, config->'d_model', origin,
       parameters = 6 * (4 * 16 * 16 + 4 * 16) + 4 * (2 * 16 * 40 + 40 + 16) + 12 * 32 + 32 + 11 * 17
FROM transformer.models WHERE name = 'vanilla';
SELECT dtype, shape, chunk, length(data), digest = sha256(data)
FROM transformer.weights WHERE model = 'vanilla' AND tensor = 'head.weight';
SELECT array_dims(transformer.tensor('vanilla', 'head.weight'));

-- A transaction sees the weights of its snapshot.
SELECT next_value() AS before \gset
BEGIN;
UPDATE transformer.weights SET data = overlay(data PLACING '\x0000803f000000c0' FROM 21)
WHERE model = 'vanilla' AND tensor = 'head.bias';
SELECT (transformer.tensor('vanilla', 'head.bias'))[6:7], next_value() <> :before;
ROLLBACK;
SELECT next_value() = :before;
DO $$
DECLARE
    original float8 := next_value();
BEGIN
    BEGIN
        UPDATE transformer.models SET config = config || '{"context": 5}' WHERE name = 'vanilla';
        RAISE 'an edit in a block shows: %', next_value() <> original;
    EXCEPTION WHEN raise_exception THEN
        RAISE NOTICE '%; so does its rollback: %', SQLERRM, next_value() = original;
    END;
END
$$;

-- Chunks may be of any size.
BEGIN;
WITH whole AS (DELETE FROM transformer.weights WHERE model = 'vanilla' RETURNING *)
INSERT INTO transformer.weights (model, tensor, dtype, shape, chunk, data)
SELECT model, tensor, dtype, shape, start / 333, substr(data, start + 1, 333)
FROM whole, generate_series(0, length(data) - 1, 333) start;
SELECT next_value() = :before;
ROLLBACK;

-- Rows damaged by hand.
SELECT outcome(format($$%s WHERE model = 'vanilla' AND tensor = 'head.weight'; SELECT next_value()$$, edit))
FROM unnest(ARRAY[
    $$DELETE FROM transformer.weights$$,
    $$UPDATE transformer.weights SET data = substr(data, 2)$$,
    $$UPDATE transformer.weights SET chunk = 1$$,
    $$UPDATE transformer.weights SET dtype = 'float16'$$,
    $$UPDATE transformer.weights SET dtype = 'int8'$$,
    $$UPDATE transformer.weights SET shape = '{16,11}'$$,
    $$UPDATE transformer.weights SET shape = '{-11,-16}'$$,
    $$UPDATE transformer.weights SET shape = '{11,NULL}'$$,
    $$UPDATE transformer.weights SET shape = '{{11,16}}'$$,
    $$UPDATE transformer.weights SET shape = '{2000000000,2000000000,2000000000}'$$,
    $$UPDATE transformer.weights SET shape = '{1,1,1,1,1,1,1,11,16}'$$,
    $$UPDATE transformer.weights SET data = overlay(data PLACING '\x0000c07f' FROM 1)$$,
    $$INSERT INTO transformer.weights SELECT model, tensor, dtype, '{}', 1, '' FROM transformer.weights$$]) edit;
SELECT outcome(format($$UPDATE transformer.models SET %s WHERE name = 'vanilla'; SELECT next_value()$$, edit))
FROM unnest(ARRAY[$$config = '[]'$$, $$config = config || '{"d_ff": 41}'$$, 'format_version = 2']) edit;

-- Files from the client: in pieces, under their paths, with a byte order mark, and as large objects.
\set config `base64 < test/fixtures/vanilla/config.json`
\set weights `base64 < test/fixtures/vanilla/model.safetensors`
CREATE TABLE upload AS SELECT decode(:'config', 'base64') AS config, decode(:'weights', 'base64') AS weights;
SELECT transformer.load_model('pieces', '{m/model.safetensors, m/config.json, m/README.md, m/model.safetensors}',
                              ARRAY[substr(weights, 1, 5), '\xefbbbf' || config, '', substr(weights, 6)])
FROM upload;
SELECT transformer.load_large_objects('objects', '{config.json, model.safetensors}', objects),
       lo_unlink(objects[1]), lo_unlink(objects[2])
FROM (SELECT ARRAY[lo_from_bytea(0, config), lo_from_bytea(0, weights)] FROM upload OFFSET 0) o (objects);
SELECT next_value('pieces') = :before, next_value('objects') = :before;

-- A replacement that fails changes nothing.
SELECT outcome(format($$SELECT transformer.load_model('pieces', %L, ARRAY[%s], true) FROM upload$$, names, contents))
FROM (VALUES
    ('{config.json, model.safetensors}', 'config, substr(weights, 1, length(weights) - 1)'),
    ('{config.json, model.safetensors}', $$config, overlay(weights PLACING '\x0000807f' FROM length(weights) - 3)$$),
    ('{config.json, model.safetensors}', $$convert_to(replace(convert_from(config, 'UTF8'), '40', '48'), 'UTF8'), weights$$),
    ('{config.json, model.safetensors}', $$'{"model_type": "bert"}', weights$$),
    ('{config.json, model.safetensors}', 'config, NULL'),
    ('{config.json, model.safetensors}', 'config'),
    ('{a/config.json, b/config.json}', 'config, config'),
    ('{config.json}', 'config'),
    ('{model.safetensors}', 'weights')) bad (names, contents);
SELECT next_value('pieces') = :before;

SELECT outcome('SELECT transformer.' || call) FROM unnest(ARRAY[
    $$load_model('pieces', '/')$$,
    $$load_model('', '/')$$,
    $$load_model(NULL, '/')$$,
    $$load_model('new', '/no/such/folder')$$,
    $$load_model('new', 'PG_VERSION')$$,
    $$export_model('pieces', 'relative')$$,
    $$export_model('pieces', '/no/such/folder')$$,
    $$tensor('pieces', 'none')$$,
    $$prewarm('none')$$,
    $$drop_model('none')$$]) call;

-- The built-in model stays as it is.
SELECT DISTINCT outcome(statement) FROM unnest(ARRAY[
    $$SELECT transformer.drop_model('builtin')$$,
    $$SELECT transformer.load_model('builtin', '/', true)$$,
    $$UPDATE transformer.weights SET data = data WHERE model = 'builtin'$$,
    $$UPDATE transformer.weights SET model = 'builtin' WHERE model = 'pieces'$$,
    $$UPDATE transformer.models SET name = 'mine' WHERE name = 'builtin'$$,
    $$INSERT INTO transformer.files VALUES ('builtin', 'x', '')$$,
    $$DELETE FROM transformer.weights$$,
    $$SET LOCAL session_replication_role = replica; DELETE FROM transformer.models$$,
    $$TRUNCATE transformer.weights$$]) statement;

-- Equal rows share a packed copy, which a drop deletes and prewarm builds again.
SELECT transformer.drop_model('pieces'), transformer.drop_model('objects');
SELECT count(*) FROM transformer.info() WHERE value = 'vanilla';
SELECT transformer.prewarm('vanilla');
SELECT item, bytes > 0 FROM transformer.info() WHERE value = 'vanilla';
SELECT transformer.drop_model('vanilla');
SELECT count(*) FROM transformer.weights WHERE model IN ('pieces', 'objects', 'vanilla');
DROP FUNCTION next_value, outcome;
DROP TABLE wave, upload;
