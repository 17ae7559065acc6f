# Jobs on pg_cron's clock, which ticks once a minute: this test waits for two ticks.
use TransformerTest;
use Test::More;

plan skip_all => 'pg_cron is not installed for this server' unless has_pg_cron();

my $node = start_node('cron',
	conf => "shared_preload_libraries = pg_cron\ncron.use_background_workers = on");
my $entries = 'SELECT jobname, username, schedule FROM cron.job ORDER BY 1';
my $rows = 'SELECT count(*) FROM live_forecasts';

create_prices($node);
load_fixture($node, 'marian', 'marian');
sql($node, <<~'SQL');
	CREATE EXTENSION pg_cron;
	CREATE ROLE analyst LOGIN;
	GRANT USAGE ON SCHEMA cron TO analyst;
	GRANT CREATE ON SCHEMA public TO analyst;
	GRANT SELECT ON prices TO analyst;
	SET ROLE analyst;
	SELECT transformer.schedule('live', '0 0 1 1 *', 'prices', horizon => 3, id_cols => '{symbol}');
	SELECT transformer.schedule('live', '* * * * *', 'prices', horizon => 3, id_cols => '{symbol}');
	SQL
is(sql($node, $entries), 'transformer:live|analyst|* * * * *', 'a redefined job has one entry');
like(
	sql_error($node, "SELECT transformer.schedule('bad', 'daily', 'prices', id_cols => '{symbol}')"),
	qr/22023: invalid schedule/, 'a bad schedule is refused');
is(sql($node, "SELECT to_regclass('bad_forecasts')"), '', 'and leaves no target');

sql($node, 'DELETE FROM cron.job');
is(sql($node, 'SELECT transformer.register_jobs()'), 'live', 'lost entries can be made again');
is(sql($node, $entries), 'transformer:live|analyst|* * * * *', 'for the owner, not the caller');

# The recipe of docs/scheduling.md.
sql($node, <<~'SQL');
	CREATE TABLE reviews (id int PRIMARY KEY, body text, french text);
	INSERT INTO reviews VALUES (1, 'The cat eats.'), (2, NULL);
	CREATE PROCEDURE translate_reviews() BEGIN ATOMIC
	    WITH pending AS (
	        SELECT id, body FROM reviews WHERE french IS NULL AND body IS NOT NULL
	        ORDER BY id LIMIT 500 FOR UPDATE SKIP LOCKED)
	    UPDATE reviews SET french = done.french
	    FROM (SELECT id, translate_batch(body, model => 'marian') OVER () AS french FROM pending) done
	    WHERE reviews.id = done.id;
	END;
	SELECT cron.schedule('reviews', '* * * * *', 'CALL translate_reviews()');
	SQL

wait_until($node, "SELECT ($rows) > 0 AND count(french) = 1 FROM reviews");
is(sql($node, $rows), 4 * 3, 'the job fills its table unattended');

$node->restart;
sql($node, "INSERT INTO prices VALUES ('S1', '2024-04-30', 112)");
sql($node, "INSERT INTO reviews VALUES (3, 'Good morning.')");
wait_until($node, "SELECT ($rows) > 12 AND count(french) = 2 FROM reviews");
is(sql($node, $rows), 4 * 3 + 3, 'and again after a restart, for the series that changed');
is(sql($node, "SELECT count(*) FROM reviews WHERE french = translate_text(body, model => 'marian')"),
	2, 'new rows are translated');

sql($node, "SELECT transformer.unschedule('live'), cron.unschedule('reviews')");
is(sql($node, $entries), '', 'unschedule removes the entry');

done_testing();
