-- Translation. The name translate is taken: pg_catalog's function would win, and swap letters.
-- A higher COST would start the JIT compiler, to no gain, even for a table of one row.

CREATE FUNCTION translate_text(
	input text, source_lang text = NULL, target_lang text = NULL, model text = NULL,
	beams int = NULL, max_tokens int = NULL, split boolean = true)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_translate'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 SUPPORT transformer.read_ahead_support;
COMMENT ON FUNCTION translate_text(text, text, text, text, int, int, boolean) IS
	'Translates a text sentence by sentence, and keeps its layout';

CREATE FUNCTION translate_text(
	input text[], source_lang text = NULL, target_lang text = NULL, model text = NULL,
	beams int = NULL, max_tokens int = NULL, split boolean = true)
RETURNS text[]
AS 'MODULE_PATHNAME', 'transformer_translate_array'
LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION translate_text(text[], text, text, text, int, int, boolean) IS
	'Translates each text of an array, many at a time';

CREATE FUNCTION translate_batch(
	input text, source_lang text = NULL, target_lang text = NULL, model text = NULL,
	beams int = NULL, max_tokens int = NULL, split boolean = true)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_translate_window'
LANGUAGE c WINDOW STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION translate_batch(text, text, text, text, int, int, boolean) IS
	'translate_text() as a window function, OVER (), which reads ahead and runs many rows at a time';

