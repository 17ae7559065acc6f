# Past each limit of docs/operations.md, a server with little memory refuses with class 22, 54 or 0A.
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);
use TransformerTest;
use Workload;

my $MEMORY_CAP = 400 << 20;
my $node = start_node('limits');
my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;

system_or_bail('prlimit', "--pid=$postmaster", "--data=$MEMORY_CAP");
create_tables($node);
load_models($node);
like(sql_error($node, "SELECT length(repeat(body, 30000000)) FROM reviews"), qr/ERROR:  53200/, 'memory is capped');

my $prices = q{'prices', 'day', 'close', id_cols => '{symbol}'};
my $gpt2 = fixture('gpt2');
my $huge = PostgreSQL::Test::Utils::tempdir;

system_or_bail('cp', "$gpt2/config.json", $huge);
system_or_bail('truncate', '--size=65G', "$huge/model.safetensors");

# The checkpoint of gpt2, with one file's contents given by an expression.
sub checkpoint_with
{
	my ($file, $contents) = @_;

	return qq{transformer.load_model('bad', array_agg(name), array_agg(
		CASE name WHEN '$file' THEN $contents ELSE pg_read_binary_file('$gpt2/' || name) END))
		FROM pg_ls_dir('$gpt2') name};
}

sub config_with
{
	return checkpoint_with('config.json', qq{(pg_read_file('$gpt2/config.json')::jsonb || '{$_[0]}')::text::bytea});
}

sub tensors
{
	my $header = "($_[0])::bytea";
	my $length = "(SELECT string_agg(substr(int8send(length(h)), n, 1), '' ORDER BY n DESC) || h
	               FROM generate_series(1, 8) n, (SELECT $header AS h) header GROUP BY h)";

	return checkpoint_with('model.safetensors', $length);
}

sub training { return "transformer.train('bad', $prices, base => 'vanilla', $_[0])" }

my $empty = q{'{"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}'};

# What is asked, and the number or word by which the message states the limit.
my @refusals = (
	[ "forecast($prices, horizon => 10001)", 10000 ],
	[ 'forecast(day, close, 2147483647) FROM prices GROUP BY symbol', 10000 ],
	[ "forecast_series('{1,2,3}'::int[], '{1,2,3}', horizon => 10001)", 10000 ],
	[ "forecast($prices, quantiles => array_fill(0.5, '{126}'))", 125 ],
	[ "forecast($prices, level => 0.9999)", '0.9' ],
	[ "forecast($prices, frequency => '101 years')", 100 ],
	[ "forecast('prices', id_cols => ARRAY(SELECT 'c' || generate_series(1, 33)))", 32 ],
	[ "forecast($prices, known_cols => ARRAY(SELECT 'c' || generate_series(1, 257)))", 256 ],
	[ "forecast($prices, calendar => 'SELECT date ''2000-01-01'' + generate_series(1, 100000000)')", 4194304 ],
	[ "backtest($prices, origins => 100001)", 100000 ],
	[ "backtest($prices, season => 1000001)", 1000000 ],
	[ "forecast_anomalies($prices, last => 100001)", 100000 ],
	[ "forecast_plot($prices, history => 100001)", 100000 ],
	[ "forecast_plot('SELECT n / 3 AS id, n, 1.0 AS v FROM generate_series(0, 3002) n', 'n', 'v', 1, '{id}')", 1000 ],
	[ "transformer.schedule(repeat('x', 51), NULL, $prices)", 50 ],

	[ training('horizon => 1025'), 1024 ],
	[ training(q{config => '{"context": 4097}'}), 4096 ],
	[ training(q{config => '{"batch_size": 4097}'}), 4096 ],
	[ training(q{config => '{"d_model": 16384, "heads": 64, "encoder_layers": 256}'}), 'train_mem' ],

	[ "complete('The', 'gpt2', beams => 33)", 32 ],
	[ "translate_text('The', 'en', 'de', 't5', beams => 2147483647)", 32 ],
	[ "complete('The', 'gpt2', max_tokens => 2147483647)", 256 ],
	[ "translate_text('The', 'en', 'de', 't5', max_tokens => 65537)", 65536 ],
	[ "complete(repeat('cat ', 1000), 'gpt2')", 256 ],
	[ "transformer.generate(array_fill(1, '{1000000}'), 'gpt2')", 256 ],
	[ "complete(repeat('x', (4 << 20) + 1), 'gpt2')", 4 << 20 ],
	[ "translate_text(repeat('x', (16 << 20) + 1), 'en', 'de', 't5')", 16 << 20 ],
	[ "transformer.tokenize(repeat('x', (16 << 20) + 1), 'gpt2')", 16 << 20 ],
	[ "complete('The', 'gpt2', stop => array_fill('x'::text, '{65}'))", 64 ],
	[ "complete('The', 'gpt2', stop => ARRAY[repeat('x', 1025)])", 1024 ],
	[ "transformer.attention_plot(repeat('x ', 1000), 't5')", 'limit|memory|at most' ],

	[ "transformer.load_model(repeat('x', 201), '$gpt2')", 200 ],
	[ checkpoint_with('config.json', "repeat(' ', (4 << 20) + 1)::bytea"), '4 MB' ],
	[ checkpoint_with('vocab.json', "repeat(' ', (64 << 20) + 1)::bytea"), '64 MB' ],
	[ checkpoint_with('config.json', "repeat('[', 2049)::bytea"), 'depth' ],
	[ "transformer.load_model('bad', '$huge')", '64 GB|65536 MB' ],
	[ tensors("repeat(' ', (8 << 20) + 1)"), 'header' ],
	[ tensors("SELECT json_object_agg(n, json $empty)::text FROM generate_series(0, 50000) n"), 50000 ],
	[ tensors(q{'{"a": {"dtype": "F32", "shape": [0, 1, 1, 1, 1, 1, 1, 1, 1], "data_offsets": [0, 0]}}'}), 8 ],
	[ config_with('"n_embd": 16385'), 16384 ],
	[ config_with('"n_inner": 65537'), 65536 ],
	[ config_with('"n_layer": 257'), 256 ],
	[ config_with('"n_head": 257'), 256 ],
	[ config_with('"n_embd": 1024, "n_head": 1'), 512 ],
	[ config_with('"vocab_size": 1048577'), 1048576 ],
	[ config_with('"n_positions": 1048577'), 1048576 ],
	[ config_with('"n_embd": 16384, "n_head": 128, "n_layer": 256, "vocab_size": 1048576'), 'shape' ]);

my %seconds;

for (@refusals)
{
	my ($call, $limit) = @$_;
	my $start = time;
	my $error = sql_error($node, "SELECT $call");

	$seconds{ $call =~ s/\s+/ /gr } = time - $start;

	like($error =~ s/(?<=\d),(?=\d{3})//gr, qr/ERROR:  (22|54|0A)\w+: .*\b($limit)/s, substr($call =~ s/\s+/ /gr, 0, 110));
}
# Reported for docs/performance.md, but not judged: a busy machine must not fail a test.
my ($slowest) = sort { $seconds{$b} <=> $seconds{$a} } keys %seconds;

diag sprintf 'the slowest of %d refusals took %.2f s: %.160s', scalar @refusals, $seconds{$slowest}, $slowest;
is(sql($node, 'SELECT count(*) FROM transformer.models'), 4, 'nothing was stored');

is(sql($node, "SELECT count(forecast) FROM forecast($prices, horizon => 10000)"), 40000, 'the longest horizon works');
isnt(sql($node, "SELECT complete('The', 'gpt2', beams => 32, max_tokens => 250)"), '', 'so do the most beams');

done_testing();
