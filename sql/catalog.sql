-- What the extension puts in the catalogs.
\pset format unaligned
\pset tuples_only on
SET IntervalStyle = postgres;
SET jit = off;
CREATE TEMPORARY VIEW member AS
SELECT classid, objid, pg_describe_object(classid, objid, 0) AS description
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e' AND extname = 'transformer';
CREATE TEMPORARY VIEW routine AS
SELECT p.* FROM member JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid;

-- Every object has a comment. Row types and array types come with their table or type.
SELECT description FROM member
WHERE (classid, objid) NOT IN (SELECT classoid, objoid FROM pg_description WHERE objsubid = 0)
  AND (classid, objid) NOT IN (SELECT tableoid, oid FROM pg_type WHERE typrelid <> 0 OR typelem <> 0);

-- Nothing runs with its owner's rights.
SELECT oid::regprocedure FROM routine WHERE prosecdef;

-- Every table has a primary key, for logical replication, and is dumped.
SELECT c.oid::regclass FROM member JOIN pg_class c ON classid = c.tableoid AND c.oid = objid
WHERE relkind = 'r' AND NOT (
    EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) AND
    EXISTS (SELECT FROM pg_extension WHERE c.oid = ANY (extconfig)));

-- The promised calls. Arguments and result columns may be added only at the end.
CREATE TEMPORARY TABLE promised (name text, arguments text, columns text);
COPY promised FROM STDIN (DELIMITER '|');
transformer.pull_model|repo name=NULL revision='main' replace=false|
transformer.load_model|name path replace=false|
transformer.load_model|name filenames contents replace=false|
transformer.export_model|name path|
transformer.drop_model|name|
transformer.prewarm|name|
transformer.tensor|model tensor|
transformer.info||
forecast|source time_col=NULL value_col=NULL horizon=10 id_cols=NULL model=NULL level=0.8 quantiles=NULL frequency=NULL agg=NULL calendar=NULL timezone=NULL until=NULL as_of=NULL context=NULL min_value=NULL max_value=NULL past_cols=NULL known_cols=NULL|series step ts forecast lower upper quantiles status local_ts
forecast_series|times vals horizon=10 model=NULL|step ts forecast lower upper quantiles
backtest|source time_col=NULL value_col=NULL horizon=10 id_cols=NULL model=NULL origins=20 stride=NULL season=NULL|series n mae rmse mase wql coverage direction naive_mae seasonal_naive_mae skill p_value
backtest_points|source time_col=NULL value_col=NULL horizon=10 id_cols=NULL model=NULL origins=20 stride=NULL|series origin step ts actual forecast lower upper
forecast_anomalies|source time_col=NULL value_col=NULL id_cols=NULL model=NULL last=100 level=NULL|series ts actual forecast lower upper is_anomaly
forecast_inspect|source time_col=NULL value_col=NULL|series
forecast_plot|source time_col=NULL value_col=NULL|
transformer.train|name source time_col=NULL value_col=NULL horizon=10 id_cols=NULL base='builtin' config=NULL max_time='00:01:00' seed=0 replace=false|name steps train_loss valid_loss valid_mae base_mae naive_mae
transformer.schedule|name cron source time_col=NULL value_col=NULL horizon=10 id_cols=NULL model=NULL target=NULL keep=NULL|
transformer.run_job|name force=false|
transformer.unschedule|name|
transformer.job_scores|name|
translate_text|input source_lang=NULL target_lang=NULL model=NULL beams=NULL max_tokens=NULL split=true|
translate_batch|input source_lang=NULL target_lang=NULL model=NULL beams=NULL max_tokens=NULL split=true|
complete|prompt model=NULL max_tokens=64 temperature=0 top_k=NULL top_p=NULL seed=NULL stop=NULL beams=NULL chat=false|
complete_batch|prompt model=NULL max_tokens=64 temperature=0 top_k=NULL top_p=NULL seed=NULL stop=NULL beams=NULL chat=false|
next_tokens|prompt model=NULL k|token token_id logit probability
transformer.tokenize|input model|
transformer.detokenize|ids model|
transformer.generate|ids model max_tokens beams|
transformer.attention|input model|stack layer head query_pos query_token key_pos key_token weight
transformer.attention_plot|input model|
\.

-- An argument without a default above may have any.
CREATE TEMPORARY VIEW actual AS
SELECT specific_name, replace(routine_schema || '.', 'public.', '') || routine_name AS name,
       coalesce(string_agg(parameter_name || coalesce('=' || split_part(parameter_default, '::', 1), '') || ' ', ''
                           ORDER BY ordinal_position) FILTER (WHERE parameter_mode <> 'OUT'), '') AS arguments,
       coalesce(string_agg(parameter_name || ' ', '' ORDER BY ordinal_position)
                    FILTER (WHERE parameter_mode <> 'IN'), '') AS columns
FROM information_schema.routines LEFT JOIN information_schema.parameters USING (specific_schema, specific_name)
WHERE routine_schema IN ('public', 'transformer') GROUP BY 1, 2;

SELECT name, (SELECT string_agg(a.arguments || '-> ' || a.columns, E'\n') FROM actual a WHERE a.name = p.name)
FROM promised p
WHERE NOT EXISTS (
    SELECT FROM actual a
    WHERE a.name = p.name AND starts_with(a.columns, p.columns)
      AND a.arguments ~ ('^' || regexp_replace(p.arguments, '(\S+) ?', '\1(=\\S+)? ', 'g')));
