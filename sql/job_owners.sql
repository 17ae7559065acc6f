\set VERBOSITY terse
CREATE ROLE regress_owner;
CREATE ROLE regress_other;
CREATE SCHEMA regress_owner AUTHORIZATION regress_owner;
CREATE TABLE regress_owner.sales AS
SELECT shop, t, 10 + sin(t) AS amount FROM unnest('{regress_owner,hidden}'::text[]) shop, generate_series(1, 30) t;
ALTER TABLE regress_owner.sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_shop ON regress_owner.sales USING (shop = current_user);
GRANT SELECT ON regress_owner.sales TO regress_owner;

SET ROLE regress_owner;
SELECT transformer.schedule('mine', NULL, 'sales', 't', 'amount', 1, '{shop}');
RESET ROLE;

-- Whoever starts it, the job has its owner's rights.
SELECT status, series FROM transformer.run_job('mine');
SELECT shop FROM regress_owner.mine_forecasts;
SELECT series FROM transformer.job_scores('mine');
SELECT current_user = session_user AS restored;
REVOKE SELECT ON regress_owner.sales FROM regress_owner;
SELECT status, error FROM transformer.run_job('mine');
GRANT SELECT ON regress_owner.sales TO regress_owner;

-- The owner's trigger cannot get back to the superuser who started the run.
SET ROLE regress_owner;
CREATE FUNCTION reset_role() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RESET ROLE; RETURN NEW; END';
CREATE TRIGGER reset_role BEFORE INSERT ON mine_forecasts FOR EACH ROW EXECUTE FUNCTION reset_role();
RESET ROLE;
SELECT status, error FROM transformer.run_job('mine', force => true);
DROP TRIGGER reset_role ON regress_owner.mine_forecasts;

-- Another role can neither see it, run it nor change it.
CREATE TEMP TABLE copied AS SELECT * FROM transformer.jobs WHERE name = 'mine';
UPDATE copied SET name = 'forged', target = 'public.forged';
GRANT SELECT ON copied TO regress_other;
SET SESSION AUTHORIZATION regress_other;
SELECT (SELECT count(*) FROM transformer.jobs) AS jobs, (SELECT count(*) FROM transformer.job_runs) AS runs;
SELECT source FROM transformer.job_definitions;
SELECT transformer.run_job('mine');
SELECT transformer.job_scores('mine');
SELECT transformer.unschedule('mine');
SELECT transformer.schedule('mine', NULL, 'SELECT 1 AS t, 2 AS v', 't', 'v');
UPDATE transformer.jobs SET source = 'other';
DELETE FROM transformer.jobs RETURNING name;
DELETE FROM transformer.job_definitions;
INSERT INTO transformer.jobs TABLE copied;
INSERT INTO transformer.job_runs VALUES ('mine', now(), '0', 'ok', 0, 0, 0);
\set VERBOSITY sqlstate
SELECT * FROM copied, transformer.run_as_owner(ROW(copied.*)::transformer.jobs, 'SELECT 1') AS (one int);
\set VERBOSITY terse
RESET SESSION AUTHORIZATION;

-- Look-alikes ahead of pg_catalog in the search path are not used.
SET ROLE regress_owner;
CREATE FUNCTION trap(int, int) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$;
CREATE FUNCTION trap(text, text) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$;
CREATE FUNCTION format(text, text) RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$;
CREATE OPERATOR = (LEFTARG = int, RIGHTARG = int, FUNCTION = trap);
CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = trap);
SET search_path = regress_owner, pg_catalog, public;
SELECT transformer.schedule('mine', NULL, 'sales', 't', 'amount', 1, '{shop}', keep => '1 day');
SELECT status FROM transformer.run_job('mine');
SELECT status FROM transformer.run_job('mine', force => true);
SELECT status FROM transformer.job_scores('mine');
RESET search_path;
RESET ROLE;

-- A job outlives its owner, but can then only be removed.
SET client_min_messages = error;
DROP SCHEMA regress_owner CASCADE;
DROP TABLE copied;
DROP ROLE regress_owner, regress_other;
SELECT status, error FROM transformer.run_job('mine');
SELECT transformer.unschedule('mine');
