LOAD 'transformer';
SELECT name, setting, unit FROM pg_settings
WHERE name IN ('transformer.forecast_model', 'transformer.precision', 'transformer.work_mem',
               'transformer.train_mem')
ORDER BY name;
SET transformer.precision = 'half';
SET transformer.threads = 0;
