# Training as other connections see it: progress, notices, cancelling and the time limit.
use IPC::Run;
use Test::More;
use TransformerTest;

my $node = start_node('train');
create_prices($node, days => 2000);
sql($node, 'CREATE ROLE onlooker; CREATE ROLE monitor IN ROLE pg_read_all_stats');

# Its batches are so large that it would not stop by itself for minutes.
my $train = q{SELECT * FROM transformer.train('slow', 'prices', 'day', 'close', 5, '{symbol}', 'vanilla',
	'{"d_model": 32, "batch_size": 256}', max_time => '1 hour')};

for my $ending ([ 'pg_cancel_backend', qr/canceling statement/ ],
	[ 'pg_terminate_backend', qr/terminating connection/ ])
{
	my ($signal, $message) = @$ending;
	my ($out, $errors) = ('', '');
	my $client = IPC::Run::start([ 'psql', '-X', '-d', $node->connstr('postgres'), '-c', $train ],
		'>', \$out, '2>', \$errors);

	wait_until($node, 'SELECT steps > 1 FROM transformer.training_progress');
	is( sql($node, q{SET ROLE monitor;
			SELECT name, base, phase, progress BETWEEN 0 AND 1, train_loss > 0, time_left <= '1 hour'
			FROM transformer.training_progress}),
		'slow|vanilla|training|t|t|t',
		'another connection sees the progress');
	is(sql($node, 'SET ROLE onlooker; SELECT pid > 0, name, steps FROM transformer.training_progress'),
		't||', 'an unrelated role sees only the process');

	sql($node, "SELECT $signal(pid) FROM transformer.training_progress");
	$client->finish;
	like($errors, qr/NOTICE:  step 1: .* s left/, 'a notice gives the time left');
	like($errors, $message, "$signal ends it");
	wait_until($node, 'SELECT count(*) = 0 FROM transformer.training_progress');
	is(sql($node, "SELECT count(*) FROM transformer.weights WHERE model = 'slow'"), 0, 'nothing is left behind');
}

is(sql($node, $train =~ s/\*/stopped/r =~ s/1 hour/1 second/r), 'max_time', 'max_time ends it and keeps the model');
is(sql($node, "SELECT forecast(day, close, 1, 'slow') IS NOT NULL FROM prices WHERE symbol = 'S1'"), 't', 'which forecasts');

# The size that a refusal names is enough, because a batch is cut into pieces that fit.
my $small = q{SELECT steps FROM transformer.train('small', 'prices', 'day', 'close', 5, '{symbol}', 'vanilla',
	'{"d_model": 256, "encoder_layers": 3, "decoder_layers": 2, "max_steps": 1, "batch_size": 16}')};
my ($needed) = sql_error($node, "SET transformer.train_mem = '8MB'; $small") =~ /54000: .* needs (\d+) MB/;

ok($needed > 80, "4.5 million parameters are refused with the size they need: $needed MB");
is(sql($node, "SET transformer.train_mem = '${needed}MB'; $small"), 1, 'and train in that much');

done_testing();
