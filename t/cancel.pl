# Every long call stops on statement_timeout and on a cancel, and the connection goes on working.
# bench/cancel.py measures how soon.
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;

my $node = start_node('cancel', conf => "transformer.max_threads = 3\ntransformer.threads = 3");

load_fixture($node, 'classic', 'vanilla');
load_fixture($node, 'translator', 't5');
load_fixture($node, 'writer', 'gpt2');
sql($node, slurp_file('test/long_calls.sql'));
sql($node, 'CREATE EXTENSION dblink');

my $probe = q{SELECT forecast(n, value), complete('The cat', 'writer') FROM points WHERE id = 1};
my $expected = sql($node, $probe);
my $address = $node->connstr('postgres');

for my $name (split /\n/, sql($node, 'SELECT name FROM long_call'))
{
	my $statement = sql($node, "SELECT statement FROM long_call WHERE name = '$name'");
	my (undef, $output, $errors) = $node->psql('postgres', <<~"SQL", on_error_stop => 0, timeout => 60);
		SELECT FROM dblink_connect('other', \$\$$address\$\$) \\gset
		SELECT FROM dblink_send_query('other', format('SELECT pg_sleep(0.2), pg_cancel_backend(%s)', pg_backend_pid())) \\gset
		$statement;
		SET statement_timeout = '100ms';
		$statement;
		RESET statement_timeout;
		$probe;
		SQL

	is(join(', ', $errors =~ /ERROR:  (?:canceling statement due to )?(.*)/g),
		'user request, statement timeout', "$name stops");
	is($output, $expected, 'and the next call is right');
}
is(sql($node, 'SELECT count(*) FROM transformer.models'), 4, 'cancelled training stored nothing');

done_testing();
