-- An aggregate takes no defaults, so each form is declared. SSPACE is the most that a series' rows
-- take, which keeps a hash aggregate from starting more series than it has memory for.

CREATE FUNCTION transformer.forecast_next(internal) RETURNS float8
AS 'MODULE_PATHNAME', 'transformer_forecast_next'
LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION transformer.forecast_next IS 'Final function of the aggregate forecast';

CREATE FUNCTION transformer.forecast_medians(internal) RETURNS float8[]
AS 'MODULE_PATHNAME', 'transformer_forecast_medians'
LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION transformer.forecast_medians IS 'Final function of the aggregate forecast';

CREATE FUNCTION transformer.forecast_add(internal, anyelement, anycompatible) RETURNS internal
AS 'MODULE_PATHNAME', 'transformer_forecast_add' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION transformer.forecast_add(internal, anyelement, anycompatible) IS
    'Transition function of the aggregate forecast';
CREATE AGGREGATE forecast(ts anyelement, value anycompatible) (
    SFUNC = transformer.forecast_add, STYPE = internal, SSPACE = 524288,
    FINALFUNC = transformer.forecast_next, PARALLEL = SAFE);
COMMENT ON AGGREGATE forecast(anyelement, anycompatible) IS
    'The next value of a series of times and values, in any order';

CREATE FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int) RETURNS internal
AS 'MODULE_PATHNAME', 'transformer_forecast_add' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int) IS
    'Transition function of the aggregate forecast';
CREATE AGGREGATE forecast(ts anyelement, value anycompatible, horizon int) (
    SFUNC = transformer.forecast_add, STYPE = internal, SSPACE = 524288,
    FINALFUNC = transformer.forecast_medians, PARALLEL = SAFE);
COMMENT ON AGGREGATE forecast(anyelement, anycompatible, int) IS
    'The next values of a series, as an array of medians';

CREATE FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int, text) RETURNS internal
AS 'MODULE_PATHNAME', 'transformer_forecast_add' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int, text) IS
    'Transition function of the aggregate forecast';
CREATE AGGREGATE forecast(ts anyelement, value anycompatible, horizon int, model text) (
    SFUNC = transformer.forecast_add, STYPE = internal, SSPACE = 524288,
    FINALFUNC = transformer.forecast_medians, PARALLEL = SAFE);
COMMENT ON AGGREGATE forecast(anyelement, anycompatible, int, text) IS
    'The next values of a series, from the named model';

CREATE FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int, jsonb) RETURNS internal
AS 'MODULE_PATHNAME', 'transformer_forecast_add' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION transformer.forecast_add(internal, anyelement, anycompatible, int, jsonb) IS
    'Transition function of the aggregate forecast';
CREATE AGGREGATE forecast(ts anyelement, value anycompatible, horizon int, options jsonb) (
    SFUNC = transformer.forecast_add, STYPE = internal, SSPACE = 524288,
    FINALFUNC = transformer.forecast_medians, PARALLEL = SAFE);
COMMENT ON AGGREGATE forecast(anyelement, anycompatible, int, jsonb) IS
    'The next values of a series, with model, frequency, agg, timezone, context, min_value or max_value';
