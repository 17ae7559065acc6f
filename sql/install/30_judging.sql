CREATE FUNCTION backtest(
    source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, model text = NULL, origins int = 20, stride int = NULL,
    season int = NULL, level float8 = 0.8, quantiles float8[] = NULL,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL)
RETURNS TABLE (
    series text, n bigint, mae float8, rmse float8, mase float8, wql float8, coverage float8,
    direction float8, naive_mae float8, seasonal_naive_mae float8, skill float8, p_value float8,
    origins int, season int, status text)
AS 'MODULE_PATHNAME', 'transformer_backtest' LANGUAGE C;
COMMENT ON FUNCTION backtest IS
    'Scores forecasts from past origins, per series, beside the last-value and seasonal baselines';

CREATE FUNCTION backtest_points(
    source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, model text = NULL, origins int = 20, stride int = NULL,
    season int = NULL, level float8 = 0.8, quantiles float8[] = NULL,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL)
RETURNS TABLE (
    series text, origin timestamptz, step int, ts timestamptz, actual float8, forecast float8,
    lower float8, upper float8, quantiles float8[], naive float8, seasonal_naive float8,
    scale float8, status text, local_origin timestamp, local_ts timestamp,
    int_origin bigint, int_ts bigint)
AS 'MODULE_PATHNAME', 'transformer_backtest_points' LANGUAGE C;
COMMENT ON FUNCTION backtest_points IS 'The forecasts and actual values that backtest scores';

CREATE FUNCTION forecast_anomalies(
    source text, time_col text = NULL, value_col text = NULL, id_cols text[] = NULL,
    model text = NULL, last int = 100, level float8 = NULL,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL)
RETURNS TABLE (
    series text, ts timestamptz, actual float8, forecast float8, lower float8, upper float8,
    is_anomaly boolean, status text, local_ts timestamp, int_ts bigint)
AS 'MODULE_PATHNAME', 'transformer_forecast_anomalies' LANGUAGE C;
COMMENT ON FUNCTION forecast_anomalies IS
    'Compares each recent value with the band that was forecast from the values before it';

CREATE FUNCTION forecast_plot(
    source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, model text = NULL, level float8 = 0.8,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    until timestamptz = NULL, as_of anycompatible = NULL::text, context int = NULL,
    min_value float8 = NULL, max_value float8 = NULL,
    past_cols text[] = NULL, known_cols text[] = NULL, history int = NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_forecast_plot' LANGUAGE C;
COMMENT ON FUNCTION forecast_plot IS 'An SVG of history, median and band, one panel a series';
