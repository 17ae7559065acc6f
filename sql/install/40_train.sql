CREATE FUNCTION transformer.train(
    name text, source text, time_col text = NULL, value_col text = NULL, horizon int = 10,
    id_cols text[] = NULL, base text = 'builtin', config jsonb = NULL,
    max_time interval = '1 minute', seed bigint = 0, replace boolean = false,
    frequency interval = NULL, agg text = NULL, calendar text = NULL, timezone text = NULL,
    as_of anycompatible = NULL::text, min_value float8 = NULL, max_value float8 = NULL,
    OUT name text, OUT steps bigint, OUT train_loss float8, OUT valid_loss float8,
    OUT valid_mae float8, OUT base_mae float8, OUT naive_mae float8, OUT improved boolean,
    OUT stopped text, OUT windows_per_second float8)
    AS 'MODULE_PATHNAME', 'transformer_train' LANGUAGE C;
COMMENT ON FUNCTION transformer.train IS
    'Fine-tunes a forecasting model on a table, or with base => ''vanilla'' trains a classic Transformer, and stores it';
REVOKE EXECUTE ON FUNCTION transformer.train FROM PUBLIC;

CREATE FUNCTION transformer.get_training_progress()
    RETURNS TABLE (pid int, name text, base text, phase text, steps bigint, progress float8,
                   train_loss float8, valid_mae float8, base_mae float8, started_at timestamptz,
                   time_left interval)
    AS 'MODULE_PATHNAME', 'transformer_training_progress' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION transformer.get_training_progress IS 'The rows of the view training_progress';

CREATE VIEW transformer.training_progress AS SELECT * FROM transformer.get_training_progress();
COMMENT ON VIEW transformer.training_progress IS 'One row for each connection that is training a model in this database';
GRANT SELECT ON transformer.training_progress TO PUBLIC;
