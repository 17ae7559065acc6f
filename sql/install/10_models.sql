-- No foreign keys: a parallel restore loads these tables in any order.
CREATE TABLE transformer.models (
    name text PRIMARY KEY,
    family text NOT NULL,
    task text NOT NULL,
    parameters bigint NOT NULL,
    config jsonb NOT NULL,
    origin text,
    loaded_at timestamptz NOT NULL DEFAULT pg_catalog.now(),
    format_version int NOT NULL DEFAULT 1
);
COMMENT ON TABLE transformer.models IS 'One row for each model';
COMMENT ON COLUMN transformer.models.task IS 'forecast or text';
COMMENT ON COLUMN transformer.models.config IS 'The checkpoint''s config.json; an edit shows in the next call';
COMMENT ON COLUMN transformer.models.format_version IS 'The layout of this model''s rows in weights and files';

CREATE TABLE transformer.weights (
    model text NOT NULL,
    tensor text COLLATE pg_catalog."C" NOT NULL,
    dtype text NOT NULL,
    shape int[] NOT NULL,
    chunk int NOT NULL,
    data bytea NOT NULL,
    digest bytea GENERATED ALWAYS AS (pg_catalog.sha256(data)) STORED,
    PRIMARY KEY (model, tensor, chunk)
);
COMMENT ON TABLE transformer.weights IS 'The tensors of each model, under the checkpoint''s own names';
COMMENT ON COLUMN transformer.weights.dtype IS 'float32, float16 or bfloat16';
COMMENT ON COLUMN transformer.weights.chunk IS 'Counts from 0; a tensor is its chunks, joined';
COMMENT ON COLUMN transformer.weights.data IS 'Elements, row-major and little-endian';

CREATE TABLE transformer.files (
    model text NOT NULL,
    file text COLLATE pg_catalog."C" NOT NULL,
    data bytea NOT NULL,
    digest bytea GENERATED ALWAYS AS (pg_catalog.sha256(data)) STORED,
    PRIMARY KEY (model, file)
);
COMMENT ON TABLE transformer.files IS 'The tokenizer and generation files of each model';

-- Weights do not compress, and uncompressed values can be read in slices.
ALTER TABLE transformer.weights ALTER data SET STORAGE EXTERNAL;
ALTER TABLE transformer.files ALTER data SET STORAGE EXTERNAL;

SELECT pg_catalog.pg_extension_config_dump('transformer.models', $$WHERE name <> 'builtin'$$);
SELECT pg_catalog.pg_extension_config_dump('transformer.weights', $$WHERE model <> 'builtin'$$);
SELECT pg_catalog.pg_extension_config_dump('transformer.files', $$WHERE model <> 'builtin'$$);

GRANT SELECT ON transformer.models, transformer.weights, transformer.files TO PUBLIC;

