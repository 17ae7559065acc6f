-- Whatever a job's owner wrote is evaluated only inside run_as_owner.

CREATE FUNCTION transformer.forecast_into(
    target regclass, source text, time_col text, value_col text, horizon int, id_cols text[],
    model text, level float8, quantiles float8[], frequency interval, agg text, calendar text,
    context int, min_value float8, max_value float8, past_cols text[], known_cols text[],
    keep interval, force boolean, max_series int)
RETURNS TABLE (series bigint, failed_series bigint, rows bigint, warning text)
AS 'MODULE_PATHNAME', 'transformer_forecast_into' LANGUAGE C;
COMMENT ON FUNCTION transformer.forecast_into IS
    'Internal: adds to a table the forecasts that it lacks';

CREATE FUNCTION transformer.score_target(
    target regclass, source text, time_col text, value_col text, id_cols text[],
    frequency interval, agg text, calendar text, context int)
RETURNS TABLE (
    series text, n bigint, mae float8, rmse float8, coverage float8, direction float8,
    naive_mae float8, skill float8, status text)
AS 'MODULE_PATHNAME', 'transformer_score_target' LANGUAGE C;
COMMENT ON FUNCTION transformer.score_target IS 'Internal: scores the forecasts in a table';

CREATE FUNCTION transformer.column_list(columns text[], pattern text = '%I', separator text = ', ')
RETURNS text LANGUAGE sql STABLE
RETURN (SELECT pg_catalog.string_agg(pg_catalog.format(pattern, name), separator ORDER BY place)
        FROM pg_catalog.unnest(columns) WITH ORDINALITY listed (name, place));
COMMENT ON FUNCTION transformer.column_list IS 'Internal: formats and joins column names';

-- One descent of an index on (ids, time) finds both the next series and its latest time.
CREATE FUNCTION transformer.latest_times_query(job transformer.jobs) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needed CONSTANT text[] := job.id_cols || job.time_col || job.value_col;
    direction text;
    latest_times text;
    plan jsonb;
BEGIN
    -- The index may have the time in either order.
    FOREACH direction IN ARRAY '{DESC,ASC}'::text[] LOOP
        latest_times := format(
            'WITH RECURSIVE found_series AS ((%1$s %6$s %2$s) UNION ALL
                SELECT next.* FROM found_series,
                    LATERAL (%1$s %7$s AND (%3$s) %4$s (%5$s) %2$s) next)
            SELECT * FROM found_series',
            format('SELECT %s FROM %s s WHERE',
                   transformer.column_list(job.id_cols || job.time_col), job.source),
            format('ORDER BY %s, %I DESC LIMIT 1',
                   transformer.column_list(job.id_cols, '%I ' || direction), job.time_col),
            transformer.column_list(job.id_cols, 's.%I'),
            CASE direction WHEN 'ASC' THEN 'OPERATOR(pg_catalog.>)'
                           ELSE 'OPERATOR(pg_catalog.<)' END,
            transformer.column_list(job.id_cols, 'found_series.%I'),
            transformer.column_list(needed, '%I IS NOT NULL', ' AND '),
            -- The same, but hidden from the index, which would test the rest of its page with it.
            transformer.column_list(needed, '(%I IS NOT NULL) IS TRUE', ' AND '));
        SELECT explained INTO plan
        FROM transformer.run_as_owner(job, 'EXPLAIN (FORMAT JSON) ' || latest_times)
            AS (explained json);

        IF plan @? 'strict $.**."Index Cond" ? (@ like_regex "found_series")'
           AND jsonb_path_query_array(plan, 'strict $.**."Node Type"', silent => true) <@
               '["CTE Scan", "Recursive Union", "WorkTable Scan", "Nested Loop", "Memoize", "Limit",
                 "Index Scan", "Index Only Scan", "Append", "Merge Append", "Subquery Scan",
                 "Result"]' THEN
            RETURN latest_times;
        END IF;
    END LOOP;
    RETURN NULL;
EXCEPTION WHEN undefined_function THEN
    RETURN NULL; -- the type of an id has operators of its own
END
$$;
COMMENT ON FUNCTION transformer.latest_times_query IS
    'Internal: a query for each series'' latest time, or NULL if no index can answer it';

-- This only saves reading: forecast_into itself skips the series that have not changed.
CREATE FUNCTION transformer.changed_rows_query(job transformer.jobs) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    all_rows text := format('SELECT %s FROM %s s', transformer.column_list(
        job.id_cols || job.time_col || job.value_col || job.past_cols || job.known_cols),
        job.source);
    latest_times text;
    nullable_ids text[];
BEGIN
    PERFORM FROM transformer.run_as_owner(job, format('SELECT 1 FROM %s LIMIT 1', job.target))
        AS (one int);
    IF NOT FOUND THEN
        RETURN job.source;
    ELSIF coalesce(cardinality(job.id_cols), 0) = 0 THEN
        RETURN format(
            '%s WHERE NOT EXISTS (SELECT FROM %s WHERE origin =
                (SELECT pg_catalog.max(%I) FROM %s s WHERE %I IS NOT NULL))',
            all_rows, job.target, job.time_col, job.source, job.value_col);
    END IF;

    latest_times := transformer.latest_times_query(job);
    IF latest_times IS NULL THEN
        RETURN job.source;
    END IF;
    nullable_ids := ARRAY(
        SELECT unnest(job.id_cols) EXCEPT SELECT attname FROM pg_attribute
        WHERE attrelid = CASE WHEN job.source NOT LIKE '(%' THEN to_regclass(job.source) END
            AND attnotnull);

    -- Sorting by step keeps the search of the target to its index, whatever its statistics say.
    -- OFFSET 0 keeps the planner, which cannot know how few have changed, to the source's.
    -- The unknown limit makes it walk that index, where a bitmap would save nothing: a stream leaves
    -- each row of a series on another page.
    RETURN format(
        'SELECT changed_rows.*
        FROM (SELECT * FROM (%1$s) latest
              WHERE (SELECT true FROM %2$s made WHERE made.origin = latest.%3$I AND %4$s
                     ORDER BY made.step LIMIT 1) IS NULL
              OFFSET 0) changed,
            LATERAL (%5$s WHERE %6$s ORDER BY %3$I LIMIT (SELECT NULL::int)) changed_rows
        UNION ALL %5$s WHERE %7$s',
        latest_times, job.target, job.time_col,
        transformer.column_list(job.id_cols, 'made.%1$I OPERATOR(pg_catalog.=) latest.%1$I', ' AND '),
        all_rows,
        transformer.column_list(job.id_cols, 's.%1$I OPERATOR(pg_catalog.=) changed.%1$I', ' AND '),
        coalesce(transformer.column_list(nullable_ids, '%I IS NULL', ' OR '), 'false'));
END
$$;
COMMENT ON FUNCTION transformer.changed_rows_query IS
    'Internal: a source with at least the series whose latest time has changed';

CREATE FUNCTION transformer.forecast_job(job transformer.jobs, force boolean, max_series int = NULL)
RETURNS TABLE (series bigint, failed_series bigint, rows bigint, warning text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF NOT force THEN
        job.source := transformer.changed_rows_query(job);
    END IF;
    RETURN QUERY SELECT * FROM transformer.run_as_owner(job, format(
        'SELECT * FROM transformer.forecast_into(
            $1.target::regclass, $1.source, $1.time_col, $1.value_col, $1.horizon, $1.id_cols,
            $1.model, $1.level, $1.quantiles, $1.frequency, $1.agg, $1.calendar, $1.context,
            $1.min_value, $1.max_value, $1.past_cols, $1.known_cols, $1.keep, %L, %L)',
        force, max_series)) AS (a bigint, b bigint, c bigint, d text);
END
$$;
COMMENT ON FUNCTION transformer.forecast_job IS 'Internal: a run, without the lock and the record';

CREATE FUNCTION transformer.run_job(name text, force boolean = false) RETURNS transformer.job_runs
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    runs_kept CONSTANT int := 10000;
    job transformer.jobs;
    run transformer.job_runs;
BEGIN
    PERFORM transformer.lock_job(name);
    job := transformer.find_job(name);

    -- Rows written here would collide with the publisher's, and stop the replication.
    IF EXISTS (SELECT FROM pg_subscription_rel, pg_identify_object('pg_class'::regclass, srrelid, 0)
               WHERE identity = job.target) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('job "%s" cannot run here: a subscription fills %s', name, job.target),
            HINT = 'Run it on the publisher.';
    END IF;

    run := ROW(name, clock_timestamp(), NULL, 'ok', 0, 0, 0, NULL, NULL);
    BEGIN
        SELECT * INTO run.series, run.failed_series, run.rows, run.warning
        FROM transformer.forecast_job(job, force IS TRUE);
    EXCEPTION WHEN OTHERS OR assert_failure THEN
        run.status := 'failed';
        run.error := SQLERRM;
        RAISE WARNING 'job "%" failed: %', name, SQLERRM;
    END;
    run.duration := clock_timestamp() - run.started_at;

    DELETE FROM transformer.job_runs expired WHERE expired.job = name AND started_at <= (
        SELECT started_at FROM transformer.job_runs recent WHERE recent.job = name
        ORDER BY started_at DESC OFFSET runs_kept - 1 LIMIT 1);
    INSERT INTO transformer.job_runs SELECT run.*;
    RETURN run;
END
$$;
COMMENT ON FUNCTION transformer.run_job IS
    'Forecasts the series of a job whose latest time has changed, or with force all of them';

CREATE FUNCTION transformer.job_scores(name text)
RETURNS TABLE (
    series text, n bigint, mae float8, rmse float8, coverage float8, direction float8,
    naive_mae float8, skill float8, status text)
LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM transformer.run_as_owner(transformer.find_job(name),
        'SELECT * FROM transformer.score_target(
            $1.target::regclass, $1.source, $1.time_col, $1.value_col, $1.id_cols, $1.frequency,
            $1.agg, $1.calendar, $1.context)')
    AS (series text, n bigint, mae float8, rmse float8, coverage float8, direction float8,
        naive_mae float8, skill float8, status text);
END;
COMMENT ON FUNCTION transformer.job_scores IS
    'Scores a job''s past forecasts against the values that have since arrived';
