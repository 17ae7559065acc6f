# Loading and the packed cache when processes die, disks fill and others work at the same time.
use TransformerTest;
use File::Path qw(remove_tree);
use IPC::Run;
use JSON::PP;
use List::Util qw(product);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs /proc and prlimit' unless $^O eq 'linux';

my $node = start_node('cache', conf => "max_connections = 30\nrestart_after_crash = on");
my $cache = $node->data_dir . '/base/pgsql_tmp/pgsql_tmp.transformer';
my ($vanilla, $direct) = (fixture('vanilla'), fixture('vanilla_direct'));
my $forecast = q{SELECT forecast(day, close, 3, 'm') FROM prices};

sub cached_files
{
	return map { s/.*\.packed$/packed/r } glob "$cache/*";
}

# A session that has been sent some statements, and that lasts until finish_session.
sub start_session
{
	my ($name, $statements) = @_;
	my $session = { input => "$statements;\n", output => '' };

	$session->{run} = IPC::Run::start([ 'psql', '-XAtq', $node->connstr('postgres') . " application_name=$name" ],
		\$session->{input}, '>&', \$session->{output});
	$session->{run}->pump_nb while length $session->{input};
	return $session;
}

sub finish_session
{
	my ($session) = @_;

	$session->{run}->finish;
	return $session->{output} =~ s/\n$//r;
}

# The process of a session, once it is in the given state.
sub await
{
	my ($name, $condition) = @_;
	my $rows = "FROM pg_stat_activity WHERE application_name = '$name' AND $condition";

	wait_until($node, "SELECT count(*) = 1 $rows");
	return sql($node, "SELECT pid $rows");
}

# Until the session ends, whatever reads or writes a large chunk stops halfway.
sub block_chunks
{
	my $toast = sql($node, "SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 'transformer.weights'::regclass");
	my $session = start_session('blocker', "BEGIN; REINDEX INDEX ${toast}_index");

	await('blocker', "state = 'idle in transaction' AND query ~ 'REINDEX'");
	return $session;
}

sub kill_and_recover
{
	my ($pid) = @_;
	my $position = -s $node->logfile;

	kill 'KILL', $pid;
	$node->wait_for_log(qr/ready to accept connections/, $position);
	return;
}

# The fixture with 65536 hidden units of zeros, which makes 34 MB.
sub write_large_model
{
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my $header = decode_json(unpack 'Q</a', slurp_file("$vanilla/model.safetensors"));
	my $size = 0;

	delete $header->{__metadata__};
	for my $tensor (values %$header)
	{
		$tensor->{shape} = [ map { $_ == 40 ? 65536 : $_ } @{ $tensor->{shape} } ];
		$tensor->{data_offsets} = [ 0 + $size, $size + 4 * product @{ $tensor->{shape} } ];
		$size = $tensor->{data_offsets}[1];
	}
	append_to_file("$folder/config.json", slurp_file("$vanilla/config.json") =~ s/"d_ff": 40/"d_ff": 65536/r);
	append_to_file("$folder/model.safetensors", pack('Q</a', encode_json($header)) . "\0" x $size);
	return $folder;
}

create_prices($node, series => 1, days => 30);
load_fixture($node, 'm', 'vanilla');
my $expected = sql($node, $forecast);

subtest 'killed while loading' => sub {
	my $blocker = block_chunks();
	my $loader = start_session('loader', "SELECT transformer.load_model('m', '$direct', true)");

	kill_and_recover(await('loader', "wait_event_type = 'Lock'"));
	finish_session($_) for $loader, $blocker;
	is(sql($node, $forecast), $expected, 'the old model is whole');
};

subtest 'killed while packing' => sub {
	remove_tree($cache);
	my $blocker = block_chunks();
	my $packer = start_session('packer', $forecast);
	my $pid = await('packer', "wait_event_type = 'Lock'");

	is(scalar(grep { $_ ne 'packed' } cached_files()), 2, 'a lock and a half-written file');
	kill_and_recover($pid);
	finish_session($_) for $packer, $blocker;
	is(sql($node, $forecast), $expected, 'the same forecast');
	is_deeply([ cached_files() ], ['packed'], 'only a whole file is left');
};

subtest 'others wait for a builder, and take over' => sub {
	remove_tree($cache);
	my $blocker = block_chunks();
	my $packer = start_session('packer', $forecast);
	my $pid = await('packer', "wait_event_type = 'Lock'");
	my $waiter = start_session('waiter', $forecast);

	await('waiter', "wait_event_type = 'Extension'");
	like(sql_error($node, "SET statement_timeout = 200; $forecast"), qr/57014/, 'the wait can be cancelled');
	sql($node, "SELECT pg_terminate_backend($pid, 60000)");
	await('waiter', "wait_event_type = 'Lock'");
	is(scalar(grep { !/lock$/ } cached_files()), 1, 'a terminated builder leaves nothing');
	remove_tree($cache);
	finish_session($_) for $packer, $blocker;
	is(finish_session($waiter), $expected, 'the waiter builds it, even as the folder is deleted');
};

# A limit on file size fails a write partway, as a full disk does, and needs no root.
subtest 'no space while packing' => sub {
	my (undef, $output, $error) = $node->psql('postgres', <<~"SQL", on_error_stop => 0);
		CHECKPOINT;
		SELECT pg_backend_pid() AS pid \\gset
		\\setenv BACKEND :pid
		\\! prlimit --pid \$BACKEND --fsize=20000:
		$forecast;
		\\! prlimit --pid \$BACKEND --fsize=unlimited:; ls $cache
		$forecast;
		SQL

	like($error, qr/ERROR:  could not write ".*packed"/, 'an error');
	is($output, $expected, 'no file is left, and the session goes on');
};

subtest 'replaced and uncached under 20 connections' => sub {
	my $scripts = PostgreSQL::Test::Utils::tempdir();

	sql($node, 'CREATE TABLE answers (origin text, answer float8[])');
	sql($node, "SELECT transformer.load_model('m', '$_', true); INSERT INTO answers SELECT '$_', ($forecast)")
	  for $direct, $vanilla;
	is(sql($node, 'SELECT count(DISTINCT answer) FROM answers'), 2, 'the two models differ');

	# Division by zero ends the run if an answer is not that of the statement's own snapshot.
	append_to_file("$scripts/use", "SELECT 1 / count(*) FROM answers JOIN transformer.models USING (origin) WHERE name = 'm' AND answer = ($forecast)");
	append_to_file("$scripts/replace", "SELECT transformer.load_model('m', CASE WHEN random() < 0.5 THEN '$direct' ELSE '$vanilla' END, true)");
	append_to_file("$scripts/delete", "\\shell rm -rf $cache 2>/dev/null || true");
	$node->command_like(
		[ qw(pgbench -n -c 20 -t 40), (map { ('-f', "$scripts/$_") } qw(use@8 replace@1 delete@1)), 'postgres' ],
		qr{processed: 800/800}, 'every answer is right');
};

subtest 'a session gives up a deleted file for the one that others share' => sub {
	my $mappings = q{SELECT regexp_count(m, 'packed\n'), regexp_count(m, 'packed .deleted') FROM pg_read_file('/proc/self/maps') m};

	load_fixture($node, 'm', 'vanilla');
	is(sql($node, <<~"SQL"), "$expected\n$expected\n0|1\n$expected\n\n$expected\n1|0", 'once there is one');
		$forecast;
		\\! rm -r $cache
		$forecast; $mappings;
		\\! psql -XAt "${\ $node->connstr('postgres') }" -c "$forecast"
		SELECT pg_sleep(2.1);
		$forecast; $mappings;
		SQL
};

subtest 'a snapshot keeps its model' => sub {
	my $reader = start_session('reader', 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM prices LIMIT 0');

	await('reader', "state = 'idle in transaction' AND query ~ 'prices'");
	sql($node, "SELECT transformer.drop_model('m'); VACUUM transformer.weights");
	$reader->{input} = "$forecast; COMMIT; $forecast;\n";
	like(finish_session($reader), qr/^\Q$expected\E\n.*model "m" does not exist/s, 'until it ends');
	load_fixture($node, 'm', 'vanilla');
};

my $large = write_large_model();
sql($node, "SELECT transformer.load_model('large', '$large')");

subtest 'eviction' => sub {
	my $after_prewarming = sub {
		my ($limit, @models) = @_;

		return sql($node,
			    "SET transformer.cache_size = '$limit'; SET transformer.precision = exact;\n"
			  . join('', map { "SELECT transformer.prewarm('$_') \\gset\n" } @models)
			  . "SELECT string_agg(value, ' ' ORDER BY value) FROM transformer.info() WHERE item = 'cached exact'");
	};

	remove_tree($cache);
	sql($node, "SELECT transformer.load_model('other', '$large'); UPDATE transformer.models SET config = config || '{\"x\": 1}' WHERE name = 'other'");
	is($after_prewarming->('40MB', qw(m large)), 'large m', 'what fits stays');
	is($after_prewarming->('40MB', qw(m other)), 'm other', 'the least recently used goes');
	is($after_prewarming->('1MB', qw(large)), 'large', 'a model over the limit is kept alone');
};

subtest 'errors and cancels leak nothing' => sub {
	my $marian = fixture('formats/marian_shards');
	my $zip = fixture('formats/zip');
	my $round = <<~"SQL";
		SELECT transformer.load_model('bad', '$zip');
		SELECT transformer.load_model('bad', '{config.json, model.safetensors}', '{"{}", "short"}'::bytea[]);
		SELECT transformer.prewarm('damaged');
		BEGIN; UPDATE transformer.models SET config = jsonb_set(config, '{x}', to_jsonb(random())) WHERE name = 'm';
		SELECT 1 / (0 * cardinality(($forecast))); ROLLBACK;
		SET statement_timeout = 3;
		SELECT transformer.prewarm('large'), pg_sleep(1);
		SELECT transformer.load_model('bad', '$marian'), pg_sleep(1);
		RESET statement_timeout;
		SQL
	my $usage = <<~'SQL';
		ROLLBACK; RESET statement_timeout;
		SELECT substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)'),
		       regexp_count(pg_read_file('/proc/self/maps'), 'packed'),
		       (SELECT count(*) FROM pg_ls_dir('/proc/self/fd'));
		SQL

	sql($node, <<~"SQL");
		SELECT transformer.load_model('damaged', '$vanilla');
		DELETE FROM transformer.weights WHERE model = 'damaged' AND tensor = 'head.bias';
		SQL
	my (undef, $output, $errors) =
	  $node->psql('postgres', "SET transformer.cache_size = 1;\n" . $round x 30 . $usage . $round x 170 . $usage, on_error_stop => 0);
	my ($before, $after) = map { [ split /\|/ ] } grep { /\d/ } split /\n/, $output;

	cmp_ok(scalar(() = $errors =~ /ERROR/g), '>=', 1200, 'over a thousand errors');
	cmp_ok($after->[0] - $before->[0], '<', 3000, 'memory, in kB');
	is($after->[1], $before->[1], 'mappings');
	cmp_ok($after->[2] - $before->[2], '<', 5, 'open files');
	is_deeply([ grep { $_ ne 'packed' } cached_files() ], [], 'files in the cache');
};

subtest 'export' => sub {
	my $folder = PostgreSQL::Test::Utils::tempdir() . '/exported';

	load_fixture($node, 't5', 't5');
	sql($node, "SELECT transformer.export_model('t5', '$folder'), transformer.load_model('copy', '$folder')");
	is(sql($node, "SELECT count(DISTINCT c) FROM (SELECT array_agg(($_->[1]) ORDER BY $_->[1]) c FROM transformer.$_->[0] GROUP BY $_->[2] HAVING $_->[2] IN ('t5', 'copy')) m"),
		1, "the same $_->[0] come back")
	  for [ 'weights', 'tensor, dtype, shape, digest', 'model' ], [ 'files', 'file, digest', 'model' ], [ 'models', 'config', 'name' ];
	like(sql_error($node, "SELECT transformer.export_model('m', '$folder')"), qr/22023: .* of another model/, 'two models are never mixed');
};

done_testing();
