# Batching of plain calls where it takes a second session, or a fresh one.
use TransformerTest;
use Test::More;

my $node = start_node('read_ahead', conf => "client_min_messages = error");
load_fixture($node, 'marian', 'marian');
sql($node, <<~'SQL');
	CREATE TABLE notes AS
	SELECT i AS id, 'The cat eats ' || i AS body, NULL::text AS result FROM generate_series(1, 10) i;
	SQL

like(sql($node, 'EXPLAIN SELECT translate_text(body) FROM notes'),
	qr/ReadAhead/, "a session's first query is batched without preloading");
unlike(sql($node, 'SET transformer.read_ahead = off; EXPLAIN SELECT translate_text(body) FROM notes'),
	qr/ReadAhead/, 'unless that is turned off');

is( sql($node, <<~'SQL'), "1\n2\n1", 'a cursor that loads the library can still move backwards');
	BEGIN;
	DECLARE walk CURSOR FOR SELECT id + 0 * length(translate_text(body)) FROM notes LIMIT 5;
	FETCH 2 FROM walk;
	FETCH BACKWARD 1 FROM walk;
	COMMIT;
	SQL

# Another transaction changes four rows after the UPDATE has read them ahead.
my $other = IPC::Run::start(
	[ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', <<~'SQL' ]);
	UPDATE notes SET body = 'Hello world' WHERE id = 3;
	UPDATE notes SET result = 'taken' WHERE id = 5;
	DELETE FROM notes WHERE id = 7;
	UPDATE notes SET body = NULL WHERE id = 9;
	SELECT FROM pg_advisory_xact_lock(1);
	DO $$ BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP;
	END $$;
	SQL
wait_until($node, "SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory'");
like(sql($node, <<~'SQL'), qr/ReadAhead/, 'the UPDATE reads ahead');
	EXPLAIN ANALYZE UPDATE notes SET result = coalesce(translate_text(body), 'no body')
	WHERE result IS NULL AND translate_text(body) IS NOT NULL
	SQL
$other->finish;

is( sql($node, <<~'SQL'),
	SET transformer.read_ahead = off;
	SELECT string_agg(id::text, ',' ORDER BY id) FROM notes WHERE result = translate_text(body);
	SELECT coalesce(result, 'none') FROM notes WHERE id IN (5, 9) ORDER BY id;
	SELECT translate_text('Hello world') <> translate_text('The cat eats 3');
	SQL
	"1,2,3,4,6,8,10\ntaken\nnone\nt",
	'a changed row is translated again, and those that no longer qualify are left alone');

done_testing();
