-- Roles reach the two tables only through views of their own jobs. Row-level security would do the
-- same, but would make pg_dump fail for the owner of the database.

CREATE TABLE transformer.job_definitions (
    name text PRIMARY KEY,
    owner name NOT NULL,
    cron text,
    source text NOT NULL,
    time_col text NOT NULL,
    value_col text NOT NULL,
    horizon int NOT NULL,
    id_cols text[],
    model text NOT NULL,
    target text NOT NULL,
    keep interval,
    level float8,
    quantiles float8[],
    frequency interval,
    agg text,
    calendar text,
    timezone text NOT NULL,
    context int,
    min_value float8,
    max_value float8,
    past_cols text[],
    known_cols text[],
    search_path text NOT NULL,
    UNIQUE (owner, target)
);
COMMENT ON TABLE transformer.job_definitions IS 'The jobs of all roles; see transformer.jobs';

CREATE TABLE transformer.job_history (
    job text,
    started_at timestamptz,
    duration interval NOT NULL,
    status text NOT NULL,
    series bigint NOT NULL,
    failed_series bigint NOT NULL,
    rows bigint NOT NULL,
    error text,
    warning text,
    PRIMARY KEY (job, started_at)
);
COMMENT ON TABLE transformer.job_history IS 'The runs of all roles'' jobs; see transformer.job_runs';

SELECT pg_catalog.pg_extension_config_dump('transformer.job_definitions', '');
SELECT pg_catalog.pg_extension_config_dump('transformer.job_history', '');

-- Only a superuser sees a job whose owner no longer exists.
CREATE VIEW transformer.jobs WITH (security_barrier) AS
SELECT * FROM transformer.job_definitions
WHERE pg_catalog.pg_has_role(
    coalesce(pg_catalog.to_regrole(pg_catalog.quote_ident(owner))::oid, 0::oid), 'USAGE')
WITH CHECK OPTION;
COMMENT ON VIEW transformer.jobs IS 'Your forecasting jobs';

CREATE VIEW transformer.job_runs WITH (security_barrier) AS
SELECT * FROM transformer.job_history WHERE job IN (SELECT name FROM transformer.jobs)
WITH CHECK OPTION;
COMMENT ON VIEW transformer.job_runs IS 'The latest runs of your jobs, with counts and errors';

-- No UPDATE: ON CONFLICT DO UPDATE would reach rows that the views hide.
GRANT SELECT, INSERT, DELETE ON transformer.jobs, transformer.job_runs TO PUBLIC;
GRANT SELECT (name, owner) ON transformer.job_definitions TO PUBLIC;
GRANT SELECT ON transformer.job_definitions, transformer.job_history TO pg_database_owner;

CREATE FUNCTION transformer.find_job(job_name text) RETURNS transformer.jobs
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    job transformer.jobs;
    other_owner name;
BEGIN
    SELECT * INTO job FROM transformer.jobs WHERE name = job_name;
    IF FOUND THEN
        RETURN job;
    END IF;
    SELECT owner INTO other_owner FROM transformer.job_definitions WHERE name = job_name;
    IF FOUND THEN
        RAISE insufficient_privilege
            USING MESSAGE = format('job "%s" belongs to role "%s"', job_name, other_owner);
    END IF;
    RAISE undefined_object USING MESSAGE = format('job "%s" does not exist', job_name),
        HINT = 'transformer.jobs lists your jobs.';
END
$$;
COMMENT ON FUNCTION transformer.find_job IS 'Internal: one of your jobs, or an error';

CREATE FUNCTION transformer.lock_job(job_name text) RETURNS void LANGUAGE sql
RETURN pg_catalog.pg_advisory_xact_lock(
    pg_catalog.hashtextextended('transformer job ' || job_name, 0));
COMMENT ON FUNCTION transformer.lock_job IS
    'Internal: waits for other transactions that run or change a job';

CREATE FUNCTION transformer.run_as_owner(job transformer.jobs, query text) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'transformer_run_as_owner' LANGUAGE C STRICT;
COMMENT ON FUNCTION transformer.run_as_owner IS
    'Internal: runs a query with a job''s owner, search path and time zone, and the job as $1';
