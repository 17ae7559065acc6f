-- What a model attends to, in a text or in a window of a series.

CREATE FUNCTION transformer.attention(
	input text, model text = NULL, stack text = NULL, layer int = NULL, head int = NULL)
RETURNS TABLE (stack text, layer int, head int, query_pos int, query_token text,
	key_pos int, key_token text, weight float8)
AS 'MODULE_PATHNAME', 'transformer_attention'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10000;
COMMENT ON FUNCTION transformer.attention(text, text, text, int, int) IS
	'The attention weights of a text model for a text';

CREATE FUNCTION transformer.attention_plot(
	input text, model text = NULL, stack text = NULL, layer int = NULL, head int = NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_attention_plot'
LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION transformer.attention_plot(text, text, text, int, int) IS
	'An SVG of the attention weights of a text model for a text';

CREATE FUNCTION transformer.attention(
	input float8[], model text = NULL, stack text = NULL, layer int = NULL, head int = NULL)
RETURNS TABLE (stack text, layer int, head int, query_pos int, query_token text,
	key_pos int, key_token text, weight float8)
AS 'MODULE_PATHNAME', 'transformer_attention'
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10000;
COMMENT ON FUNCTION transformer.attention(float8[], text, text, int, int) IS
	'The attention weights of a forecasting model for a window of values';

CREATE FUNCTION transformer.attention_plot(
	input float8[], model text = NULL, stack text = NULL, layer int = NULL, head int = NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'transformer_attention_plot'
LANGUAGE c STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION transformer.attention_plot(float8[], text, text, int, int) IS
	'An SVG of the attention weights of a forecasting model for a window of values';

