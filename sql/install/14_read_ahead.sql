CREATE FUNCTION transformer.read_ahead_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'transformer_read_ahead_support'
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION transformer.read_ahead_support IS
	'Lets the planner batch calls of the models across rows';

