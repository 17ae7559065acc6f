CREATE FUNCTION transformer.tokenize(input text, model text = NULL) RETURNS int[]
AS 'MODULE_PATHNAME', 'transformer_tokenize'
LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION transformer.tokenize IS
	'The token ids that a model is fed for a text, with any start and end tokens';

CREATE FUNCTION transformer.detokenize(ids int[], model text = NULL) RETURNS text
AS 'MODULE_PATHNAME', 'transformer_detokenize'
LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION transformer.detokenize IS 'The text of token ids, without special tokens';

