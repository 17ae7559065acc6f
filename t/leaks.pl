# A thousand errors and cancels in one connection leak no memory, thread, mapping or file.
use Test::More;
use TransformerTest;
use Workload;

my $node = start_node('leaks', conf => "transformer.max_threads = 3\ntransformer.threads = 3\njit = off");

create_tables($node);
load_models($node);

# Private kilobytes, threads, mappings, and open files other than the tables and WAL that the server keeps open.
my $resources = <<~'SQL';
	SELECT substring(status, 'RssAnon:\s*(\d+)') AS kilobytes, substring(status, 'Threads:\s*(\d+)') AS threads,
	       regexp_count(pg_read_file('/proc/self/maps'), '\n') AS mappings, pg_backend_pid() AS pid
	FROM pg_read_file('/proc/self/status') status \gset
	\setenv pid :pid
	\echo resources :kilobytes :threads :mappings `ls -l /proc/$pid/fd | grep -cvE '/(base/[0-9]+|global|pg_wal)/'`
	SQL

my @errors = (
	q{SELECT forecast('prices', 'day', 'absent')},
	q{SELECT forecast(day, close) FROM prices},
	q{SELECT forecast('SELECT day, 1 / (day - date ''2024-04-01'') FROM prices')},
	q{SELECT backtest('prices', 'day', 'close', id_cols => '{symbol}', level => 0.99999)},
	q{SELECT translate_text(body, 'en', 'xx', 't5') FROM reviews},
	q{SELECT complete(repeat(body, 100), 'gpt2') FROM reviews},
	q{SELECT transformer.load_model('bad', '{config.json,model.safetensors}', ARRAY['{"model_type": "gpt2"}', 'junk']::bytea[])},
	q{SELECT transformer.load_model('bad', '} . fixture('t5') . q{'), 1 / (random() * 0)::int});
my @cancelled = (
	q{SELECT forecast('prices', 'day', 'close', 10000, '{symbol}', 'vanilla')},
	q{SELECT backtest('prices', 'day', 'close', 10, '{symbol}', origins => 100, stride => 1) FROM generate_series(1, 1000)},
	q{SELECT translate_text(body || n, 'en', 'de', 't5') FROM reviews, generate_series(1, 10000) n},
	q{SELECT complete_batch(body || n, 'gpt2', beams => 4) OVER () FROM reviews, generate_series(1, 10000) n},
	q{SELECT transformer.train('tuned', 'prices', 'day', 'close', 5, '{symbol}')});

# Timeouts of 1 to 20 ms land all over a call. A failed transaction takes its setting with it.
sub failures
{
	my ($rounds) = @_;
	my $script = '';

	for my $round (1 .. $rounds)
	{
		my $timeout = 1 + $round % 20;

		$script .= "$_;\n" for @errors;
		$script .= "SET LOCAL statement_timeout = $timeout \\; $_;\n" for @cancelled;
	}
	return $script;
}

# The first measure follows a whole cycle of timeouts, so that every call has had its deepest run.
my (undef, $output, $errors) = $node->psql('postgres',
	failures(20) . $resources . failures(80) . $resources, on_error_stop => 0);
my ($before, $after) = map { [split] } $output =~ /^resources (.*)/mg;

cmp_ok(scalar(() = $errors =~ /ERROR:/g), '>=', 100 * (@errors + @cancelled), 'every statement failed');
cmp_ok($after->[0] - $before->[0], '<', 4096, 'private memory is level');
cmp_ok($after->[1], '<=', 3, 'there are no more threads than allowed');
cmp_ok($after->[2] - $before->[2], '<', 10, 'mappings are level');
is($after->[3], $before->[3], 'open files are level');
note "before: @$before; after: @$after";

done_testing();
