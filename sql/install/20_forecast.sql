CREATE FUNCTION forecast(
    source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, model text = NULL, level float8 = 0.8, quantiles float8[] = NULL,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    until timestamptz = NULL, as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL,
    OUT series text, OUT step int, OUT ts timestamptz, OUT forecast float8, OUT lower float8,
    OUT upper float8, OUT quantiles float8[], OUT status text, OUT local_ts timestamp)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'transformer_forecast' LANGUAGE C;
COMMENT ON FUNCTION forecast IS
    'Forecasts each series of a table, view or query: one row a step, with its time, median and band';

-- PostgreSQL cannot work out a polymorphic result column while a polymorphic argument is left to its
-- default, so forecast_series takes as_of as this text, to which every kind of time converts.
CREATE TYPE transformer.moment;
CREATE FUNCTION transformer.moment_in(cstring) RETURNS transformer.moment
AS 'textin' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION transformer.moment_out(transformer.moment) RETURNS cstring
AS 'textout' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE transformer.moment (
    INPUT = transformer.moment_in, OUTPUT = transformer.moment_out, LIKE = text, CATEGORY = 'S');
COMMENT ON TYPE transformer.moment IS 'A date, timestamp or integer given as as_of to forecast_series';
COMMENT ON FUNCTION transformer.moment_in IS 'Input function of transformer.moment';
COMMENT ON FUNCTION transformer.moment_out IS 'Output function of transformer.moment';

DO $$
DECLARE
    source text;
BEGIN
    FOREACH source IN ARRAY '{date,timestamp,timestamptz,int2,int4,int8,text,varchar}'::text[] LOOP
        EXECUTE pg_catalog.format(
            'CREATE CAST (pg_catalog.%1$I AS transformer.moment) WITH INOUT AS IMPLICIT; '
            'COMMENT ON CAST (pg_catalog.%1$I AS transformer.moment) IS %2$L',
            source, 'For the as_of argument of forecast_series');
    END LOOP;
END
$$;

CREATE FUNCTION forecast_series(
    times anyarray, vals float8[], horizon int = 10, model text = NULL, level float8 = 0.8,
    quantiles float8[] = NULL, frequency interval = NULL, agg text = NULL, calendar text = NULL,
    timezone text = NULL, until timestamptz = NULL, as_of transformer.moment = NULL,
    context int = NULL, min_value float8 = NULL, max_value float8 = NULL,
    OUT step int, OUT ts anyelement, OUT forecast float8, OUT lower float8, OUT upper float8,
    OUT quantiles float8[], OUT status text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'transformer_forecast_series'
LANGUAGE C STABLE PARALLEL RESTRICTED COST 10000 ROWS 10 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION forecast_series IS
    'Forecasts one series given as arrays of times and values; ts has the type of the times';

CREATE FUNCTION forecast_inspect(
    source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, model text = NULL, level float8 = 0.8, quantiles float8[] = NULL,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    until timestamptz = NULL, as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL,
    OUT series text, OUT frequency interval, OUT pattern text, OUT points int, OUT gaps int,
    OUT duplicates int, OUT status text, OUT rows_read bigint, OUT ignored int,
    OUT first_ts timestamptz, OUT last_ts timestamptz, OUT next_ts timestamptz,
    OUT seasons float8[])
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'transformer_forecast_inspect' LANGUAGE C;
COMMENT ON FUNCTION forecast_inspect IS
    'Shows what forecast, given the same arguments, makes of each series: its spacing, gaps and status';
