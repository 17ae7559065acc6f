\echo Use "CREATE EXTENSION transformer" to load this file. \quit

CREATE SCHEMA transformer;
COMMENT ON SCHEMA transformer IS 'Models, jobs and management functions of the transformer extension';
GRANT USAGE ON SCHEMA transformer TO PUBLIC;

