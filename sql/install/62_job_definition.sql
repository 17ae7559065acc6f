CREATE FUNCTION transformer.qualified_source(source text, argument_name text) RETURNS text
AS 'MODULE_PATHNAME', 'transformer_qualified_source' LANGUAGE C STRICT;
COMMENT ON FUNCTION transformer.qualified_source IS
    'Internal: a table, or a query in parentheses, with the schema of every name spelled out';

CREATE FUNCTION transformer.source_columns(
    source text, time_col text, value_col text, id_cols text[], past_cols text[], known_cols text[])
RETURNS TABLE ("time" text, value text, ids text[], past text[], known text[])
AS 'MODULE_PATHNAME', 'transformer_source_columns' LANGUAGE C;
COMMENT ON FUNCTION transformer.source_columns IS 'Internal: the columns that a forecast would use';

CREATE FUNCTION transformer.check_job(job transformer.jobs) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    taken text := min(name) FROM unnest(job.id_cols || job.time_col) name WHERE name = ANY (
        '{origin,step,forecast,lower,upper,quantiles,model_digest,made_at}');
    sharing text := min(name) FROM transformer.jobs WHERE target = job.target AND name <> job.name;
BEGIN
    IF job.keep < interval '0' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep must not be negative';
    ELSIF taken IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the target needs the column name "%s" for itself', taken),
            HINT = 'Rename the column in a query or a view, and use that as the source.';
    ELSIF sharing IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is the target of job "%s"', job.target, sharing);
    ELSIF job.target = job.source THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the target cannot be the source';
    ELSIF job.cron IS NOT NULL AND concat(job.source, job.target, job.calendar) ~ 'pg_temp(_\d+)?\.'
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'pg_cron cannot see a temporary table of this session';
    END IF;
END
$$;
COMMENT ON FUNCTION transformer.check_job IS 'Internal: refuses what a dry run would not notice';

CREATE FUNCTION transformer.create_target(job transformer.jobs) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format(
        'CREATE TABLE %s AS SELECT %s, %I AS origin, 0 AS step, 0::float8 AS forecast,
            0::float8 AS lower, 0::float8 AS upper, NULL::text AS model_digest, now() AS made_at %s
        FROM %s s WITH NO DATA',
        job.target, transformer.column_list(job.id_cols || job.time_col), job.time_col,
        CASE WHEN cardinality(job.quantiles) > 0 THEN ', NULL::float8[] AS quantiles' END,
        job.source);
    EXECUTE format('CREATE UNIQUE INDEX ON %s (%s) NULLS NOT DISTINCT', job.target,
                   transformer.column_list(job.id_cols || '{origin,step}'::text[]));
    IF job.keep IS NOT NULL THEN
        EXECUTE format('CREATE INDEX ON %s (made_at)', job.target);
    END IF;
    -- An id may be NULL, so there is no primary key, and a published table needs this to delete.
    EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', job.target);
END
$$;
COMMENT ON FUNCTION transformer.create_target IS 'Internal: creates the table for a job''s forecasts';

CREATE FUNCTION transformer.dry_run(job transformer.jobs) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    run record;
BEGIN
    SELECT * INTO run FROM transformer.forecast_job(job, force => true, max_series => 100);

    -- A source may still be empty or short, but more rows will not mend these.
    IF run.series = 0 AND run.warning ~ 'duplicate time|no regular spacing' THEN
        RAISE data_exception USING
            MESSAGE = format('job "%s" would forecast nothing', job.name), DETAIL = run.warning;
    END IF;
    RAISE SQLSTATE 'TFDRY';
EXCEPTION WHEN SQLSTATE 'TFDRY' THEN
    NULL; -- what the run wrote is undone
END
$$;
COMMENT ON FUNCTION transformer.dry_run IS 'Internal: tries a job on its first series';

CREATE FUNCTION transformer.update_cron(job transformer.jobs) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry text := 'transformer:' || job.name;
    command text := format('SELECT transformer.run_job(%L)', job.name);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        IF job.cron IS NULL THEN
            RETURN;
        END IF;
        RAISE feature_not_supported USING
            MESSAGE = 'a cron schedule needs the pg_cron extension in this database',
            DETAIL = format('Install it (on Debian, postgresql-%s-cron), add pg_cron to '
                || 'shared_preload_libraries, set cron.database_name to %L, restart, and run '
                || 'CREATE EXTENSION pg_cron.',
                current_setting('server_version_num')::int / 10000, current_database()),
            HINT = format('Or pass NULL as cron, and have any scheduler run: %s', command);
    END IF;

    -- Only a superuser can have found a job whose owner is gone.
    IF to_regrole(quote_ident(job.owner)) IS NULL THEN
        DELETE FROM cron.job WHERE jobname = entry AND username = job.owner;
        RETURN;
    END IF;

    -- An entry runs as the role that made it. One that was restored may name another port or database.
    PERFORM FROM transformer.run_as_owner(job, format(
        'SELECT cron.unschedule(jobid) FROM cron.job WHERE jobname = %L AND username = current_user',
        entry)) AS (removed boolean);
    IF job.cron IS NOT NULL THEN
        PERFORM FROM transformer.run_as_owner(job, format(
            'SELECT cron.schedule(%L::text, $1.cron, %L::text)', entry, command)) AS (id bigint);
    END IF;
END
$$;
COMMENT ON FUNCTION transformer.update_cron IS
    'Internal: registers a job with pg_cron, or removes it there if its cron is NULL';

-- `existing` is the table that the caller's search path finds for the target, and `home` the schema
-- in which it creates tables.
CREATE FUNCTION transformer.define_job(job transformer.jobs, existing regclass, home name)
RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[] := coalesce(parse_ident(job.target), ARRAY[job.name || '_forecasts']);
    earlier transformer.jobs;
BEGIN
    IF coalesce(octet_length(job.name), 0) NOT BETWEEN 1 AND 50 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a job needs a name of 1 to 50 bytes';
    ELSIF existing IS NULL AND cardinality(parts) = 1 AND home IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = 'no schema has been selected to create the target in';
    END IF;
    job.target := coalesce(
        (pg_identify_object('pg_class'::regclass, existing, 0)).identity,
        transformer.column_list(
            (CASE cardinality(parts) WHEN 1 THEN home::text || parts ELSE parts END)::name[],
            '%I', '.'));

    SELECT * INTO job.time_col, job.value_col, job.id_cols, job.past_cols, job.known_cols
    FROM transformer.source_columns(
        job.source, job.time_col, job.value_col, job.id_cols, job.past_cols, job.known_cols);
    job.model := coalesce(job.model, current_setting('transformer.forecast_model'));
    PERFORM transformer.check_job(job), transformer.lock_job(job.name);

    SELECT * INTO earlier FROM transformer.jobs WHERE name = job.name AND owner = job.owner;
    IF FOUND THEN
        DELETE FROM transformer.jobs WHERE name = job.name;
    ELSIF EXISTS (SELECT FROM transformer.job_definitions WHERE name = job.name) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('job "%s" exists, and belongs to another role', job.name);
    END IF;
    IF to_regclass(job.target) IS NULL THEN
        PERFORM transformer.create_target(job);
    END IF;
    PERFORM transformer.dry_run(job);

    INSERT INTO transformer.jobs SELECT job.*;
    IF job.cron IS NOT NULL OR earlier.cron IS NOT NULL THEN
        PERFORM transformer.update_cron(job);
    END IF;
    RETURN job.target;
END
$$;
COMMENT ON FUNCTION transformer.define_job IS 'Internal: checks and stores a job';

-- This part alone runs under the caller's search path. Its own names are bound when it is created.
CREATE FUNCTION transformer.schedule(
    name text, cron text = NULL, source text = NULL, time_col text = NULL, value_col text = NULL,
    horizon int = 10, id_cols text[] = NULL, model text = NULL, target text = NULL,
    keep interval = NULL, level float8 = 0.8, quantiles float8[] = NULL, frequency interval = NULL,
    agg text = NULL, calendar text = NULL, timezone text = NULL, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL, past_cols text[] = NULL,
    known_cols text[] = NULL)
RETURNS text LANGUAGE sql
RETURN transformer.define_job(
    ROW(name, current_user, cron, transformer.qualified_source(source, 'source'), time_col,
        value_col, horizon, id_cols, model, target, keep, level, quantiles, frequency, agg,
        transformer.qualified_source(calendar, 'calendar'),
        coalesce(timezone, pg_catalog.current_setting('TimeZone')),
        context, min_value, max_value, past_cols, known_cols,
        pg_catalog.concat_ws(', ', 'pg_catalog', transformer.column_list(ARRAY(
            SELECT listed::text FROM pg_catalog.unnest(pg_catalog.current_schemas(false)) listed
            WHERE NOT pg_catalog.starts_with(listed::text, 'pg_'))), 'pg_temp'))::transformer.jobs,
    pg_catalog.to_regclass(target), pg_catalog.current_schema());
COMMENT ON FUNCTION transformer.schedule IS
    'Defines or redefines a job that keeps a table of forecasts up to date; returns that table';

CREATE FUNCTION transformer.unschedule(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    removed transformer.jobs;
BEGIN
    PERFORM transformer.lock_job(name);
    removed := transformer.find_job(name);
    IF removed.cron IS NOT NULL THEN
        removed.cron := NULL;
        PERFORM transformer.update_cron(removed);
    END IF;
    DELETE FROM transformer.job_runs WHERE job = removed.name;
    DELETE FROM transformer.jobs WHERE jobs.name = removed.name;
END
$$;
COMMENT ON FUNCTION transformer.unschedule IS 'Removes a job and its history; its target stays';

CREATE FUNCTION transformer.register_jobs() RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    SELECT name FROM transformer.jobs job, transformer.update_cron(job)
    WHERE cron IS NOT NULL ORDER BY name;
END;
COMMENT ON FUNCTION transformer.register_jobs IS
    'Registers your jobs with pg_cron again, as after a restore; returns their names';
