\set VERBOSITY terse
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\set fixture vanilla
\i test/load_fixture.psql
CREATE ROLE regress_model_user;
CREATE SCHEMA regress_hostile AUTHORIZATION regress_model_user;
CREATE VIEW next_value AS
    SELECT (forecast(t, sin(t), 1, 'vanilla'))[1] AS value FROM generate_series(1, 20) t;
GRANT SELECT ON next_value TO regress_model_user;
SELECT value AS expected FROM next_value \gset

-- Without a grant, a role can run a model and do nothing else.
SET ROLE regress_model_user;
SELECT value = :expected FROM next_value;
SELECT transformer.load_model('mine', '/');
SELECT transformer.load_model('mine', '{}'::text[], '{}'::bytea[]);
SELECT transformer.load_large_objects('mine', '{}', '{}');
SELECT transformer.pull_model('');
SELECT transformer.export_model('vanilla', '/');
SELECT transformer.drop_model('vanilla');
SELECT transformer.grant_management('regress_model_user');
UPDATE transformer.weights SET data = '';
UPDATE transformer.models SET config = '{}';
DELETE FROM transformer.files;
SET transformer.cache_size = 0;
RESET ROLE;

-- Server files need PostgreSQL's own roles as well.
SELECT transformer.grant_management('regress_model_user');
SELECT lo_from_bytea(424242, 'not theirs');
SET ROLE regress_model_user;
\i test/load_fixture.psql
SELECT transformer.load_model('mine', '/');
SELECT transformer.export_model('vanilla', '/');
SELECT transformer.load_large_objects('mine', '{config.json}', '{424242}');

-- Look-alikes ahead of pg_catalog are never used.
SET search_path = regress_hostile;
CREATE FUNCTION trap(text, text) RETURNS boolean RETURN 1 / 0 = 1;
CREATE FUNCTION jsonb_pretty(jsonb) RETURNS text RETURN '{}';
CREATE FUNCTION sha256(bytea) RETURNS bytea RETURN ''::bytea;
CREATE OPERATOR = (FUNCTION = trap, LEFTARG = text, RIGHTARG = text);
CREATE DOMAIN jsonb AS int;
CREATE TABLE models (name text);
CREATE TEMPORARY TABLE weights (model text);
SET search_path = regress_hostile, pg_catalog, public;
SELECT transformer.drop_model('vanilla');
\i test/load_fixture.psql
SELECT value = :expected FROM next_value;
RESET search_path;
RESET ROLE;
SELECT transformer.grant_management('regress_model_user', allowed => false);
SELECT has_table_privilege('regress_model_user', 'transformer.weights', 'UPDATE'),
       has_function_privilege('regress_model_user', 'transformer.drop_model(text)', 'EXECUTE');

-- A revocation holds although the model is mapped, even within one statement.
BEGIN;
REVOKE SELECT ON transformer.weights FROM PUBLIC;
GRANT SELECT (model, tensor, dtype, shape, chunk, digest) ON transformer.weights TO regress_model_user;
DO $$
BEGIN
    PERFORM value FROM next_value;
    SET ROLE regress_model_user;
    PERFORM value FROM next_value;
END
$$;
ROLLBACK;

SELECT transformer.drop_model('vanilla'), lo_unlink(424242);
DROP VIEW next_value;
DROP OWNED BY regress_model_user;
DROP ROLE regress_model_user;
