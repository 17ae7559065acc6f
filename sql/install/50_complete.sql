-- Text completion. A call with a temperature and no seed draws afresh each time it is evaluated.

CREATE FUNCTION complete(
	prompt text, model text = NULL, max_tokens int = 64, temperature float8 = 0,
	top_k int = NULL, top_p float8 = NULL, seed bigint = NULL, stop text[] = NULL,
	beams int = NULL, chat boolean = false, system text = NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_complete'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION complete(text, text, int, float8, int, float8, bigint, text[], int, boolean, text) IS
	'Continues a prompt, or with chat answers it, and returns only the new text';

CREATE FUNCTION complete(
	prompt text[], model text = NULL, max_tokens int = 64, temperature float8 = 0,
	top_k int = NULL, top_p float8 = NULL, seed bigint = NULL, stop text[] = NULL,
	beams int = NULL, chat boolean = false, system text = NULL)
RETURNS text[]
AS 'MODULE_PATHNAME', 'transformer_complete_array'
LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION complete(text[], text, int, float8, int, float8, bigint, text[], int, boolean, text) IS
	'Completes each prompt of an array, many at a time';

CREATE FUNCTION complete_batch(
	prompt text, model text = NULL, max_tokens int = 64, temperature float8 = 0,
	top_k int = NULL, top_p float8 = NULL, seed bigint = NULL, stop text[] = NULL,
	beams int = NULL, chat boolean = false, system text = NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_complete_window'
LANGUAGE c WINDOW STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION complete_batch(text, text, int, float8, int, float8, bigint, text[], int, boolean, text) IS
	'complete() as a window function, OVER (), which reads ahead and runs many rows at a time';

CREATE FUNCTION next_tokens(
	prompt text, model text = NULL, k int = 10, chat boolean = false, system text = NULL)
RETURNS TABLE (token text, token_id int, logit float8, probability float8)
AS 'MODULE_PATHNAME', 'transformer_next_tokens'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION next_tokens IS 'The k likeliest tokens after a prompt, likeliest first';

CREATE FUNCTION transformer.generate(
	ids int[], model text = NULL, max_tokens int = 64, beams int = NULL, temperature float8 = 0,
	top_k int = NULL, top_p float8 = NULL, seed bigint = NULL, first_token int = NULL)
RETURNS int[]
AS 'MODULE_PATHNAME', 'transformer_generate'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION transformer.generate IS
	'Completes a sequence of token ids and returns the new ones, the end token included';

