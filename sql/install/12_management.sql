CREATE FUNCTION transformer.load_model(name text, path text, replace boolean DEFAULT false)
    RETURNS text AS 'MODULE_PATHNAME', 'transformer_load_folder' LANGUAGE C;
COMMENT ON FUNCTION transformer.load_model(text, text, boolean) IS
    'Loads a checkpoint from a folder on the server; needs pg_read_server_files';

CREATE FUNCTION transformer.load_model(name text, filenames text[], contents bytea[], replace boolean DEFAULT false)
    RETURNS text AS 'MODULE_PATHNAME', 'transformer_load_bytes' LANGUAGE C;
COMMENT ON FUNCTION transformer.load_model(text, text[], bytea[], boolean) IS
    'Loads a checkpoint from the client; the contents of a repeated file name are joined in order';

CREATE FUNCTION transformer.load_large_objects(name text, filenames text[], objects oid[], replace boolean DEFAULT false)
    RETURNS text AS 'MODULE_PATHNAME', 'transformer_load_large_objects' LANGUAGE C;
COMMENT ON FUNCTION transformer.load_large_objects(text, text[], oid[], boolean) IS
    'Loads a checkpoint of any size from large objects, such as those of psql''s \lo_import';

CREATE FUNCTION transformer.pull_model(repo text, name text DEFAULT NULL, revision text DEFAULT 'main',
                                       replace boolean DEFAULT false)
    RETURNS text AS 'MODULE_PATHNAME', 'transformer_pull_model' LANGUAGE C;
COMMENT ON FUNCTION transformer.pull_model(text, text, text, boolean) IS
    'Downloads a Hugging Face repository and loads it; name defaults to the part after the slash';

CREATE FUNCTION transformer.export_model(name text, path text)
    RETURNS void AS 'MODULE_PATHNAME', 'transformer_export_model' LANGUAGE C;
COMMENT ON FUNCTION transformer.export_model(text, text) IS
    'Writes a model to a folder on the server, as safetensors; needs pg_write_server_files';

CREATE FUNCTION transformer.drop_model(name text)
    RETURNS void AS 'MODULE_PATHNAME', 'transformer_drop_model' LANGUAGE C;
COMMENT ON FUNCTION transformer.drop_model(text) IS 'Removes a model and its packed copies';

CREATE FUNCTION transformer.prewarm(name text)
    RETURNS void AS 'MODULE_PATHNAME', 'transformer_prewarm' LANGUAGE C;
COMMENT ON FUNCTION transformer.prewarm(text) IS
    'Builds a model''s packed copy in the session''s precision, ahead of the first call';

CREATE FUNCTION transformer.tensor(model text, tensor text)
    RETURNS real[] AS 'MODULE_PATHNAME', 'transformer_tensor' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION transformer.tensor(text, text) IS 'One tensor of a model, as an array of its shape';

CREATE FUNCTION transformer.info()
    RETURNS TABLE (item text, value text, bytes bigint)
    AS 'MODULE_PATHNAME', 'transformer_info' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION transformer.info() IS 'The version, the kernels in use, and the cached models with their sizes';

