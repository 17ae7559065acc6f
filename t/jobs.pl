# Runs of a job that overlap, are cancelled, or die with the server; and copies of a job.
use TransformerTest;
use Test::More;
use IPC::Run;

my $node = start_node('jobs', init => { allows_streaming => 'logical' });
my $run = "SELECT status, series FROM transformer.run_job('live')";
my $state = 'SELECT count(*), (SELECT count(*) FROM transformer.job_runs) FROM live_forecasts';

create_prices($node);

# A run stops in the middle of its writing for as long as the table `gate` has no row.
sql($node, <<~'SQL');
	SELECT transformer.schedule('live', NULL, 'prices', horizon => 3, id_cols => '{symbol}');
	CREATE TABLE gate ();
	CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
	    WHILE NOT EXISTS (TABLE gate) LOOP PERFORM pg_sleep(0.05); END LOOP;
	    RETURN NEW;
	END $$;
	CREATE TRIGGER wait_at_gate BEFORE INSERT ON live_forecasts FOR EACH ROW
	WHEN (NEW.symbol = 'S3' AND current_setting('transaction_isolation') = 'read committed')
	EXECUTE FUNCTION wait_at_gate();
	SQL

# Returns, once the statements wait for this event, a function that gives their output.
sub start_waiting
{
	my ($statements, $event) = @_;
	my $output = '';
	my $psql = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', $statements ],
		'>', \$output, '2>&1');

	wait_until($node, "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = '$event'");
	return sub { $psql->finish; chomp $output; return $output; };
}

my $killed = start_waiting($run, 'PgSleep');
is(sql($node, $state), '0|0', 'nothing of a run shows before its end');
$node->stop('immediate');
$killed->();
$node->start;
is(sql($node, $state), '0|0', 'a server killed during a run keeps none of it');

like(sql_error($node, "SET statement_timeout = '200ms'; $run"), qr/57014/, 'a run can be cancelled');
is(sql($node, $state), '0|0', 'and then leaves nothing');

my $first = start_waiting($run, 'PgSleep');
my $second = start_waiting($run, 'advisory');
sql($node, 'INSERT INTO gate DEFAULT VALUES');
is($first->(), 'ok|4', 'the next run does all the work');
is($second->(), 'ok|0', 'a run that overlaps it waits, and finds nothing to do');
is(sql($node, $state), '12|2', 'each forecast is there once');

sql($node, "DELETE FROM gate; INSERT INTO prices VALUES ('S3', '2024-04-30', 112)");
$first = start_waiting($run, 'PgSleep');
$second = start_waiting("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; $run", 'advisory');
sql($node, 'INSERT INTO gate DEFAULT VALUES');
is($first->(), 'ok|1', 'one series has changed');
like($second->(), qr/failed\|0$/, 'a run whose snapshot cannot see that is recorded as failed');
is(sql($node, $state), '15|4', 'and adds no duplicates');

# The owner of a database can dump it, with the jobs of other roles.
sql($node, <<~'SQL');
	CREATE ROLE keeper LOGIN;
	ALTER DATABASE postgres OWNER TO keeper;
	GRANT SELECT ON ALL TABLES IN SCHEMA public TO keeper;
	SQL
$node->command_like([ 'pg_dump', '--username=keeper', 'postgres' ],
	qr/^live\t.*\tpublic\.live_forecasts\t/m, 'a dump needs no superuser');

my $subscriber = start_node('subscriber');
my $address = $node->connstr('postgres') =~ s/'/''/gr;

create_prices($subscriber);
sql($node, 'CREATE PUBLICATION jobs FOR TABLE live_forecasts, transformer.job_definitions, transformer.job_history');
sql($subscriber, <<~"SQL");
	SELECT transformer.schedule('live', NULL, 'prices', id_cols => '{symbol}');
	SELECT transformer.unschedule('live');
	CREATE SUBSCRIPTION jobs CONNECTION '$address' PUBLICATION jobs;
	SQL
$subscriber->wait_for_subscription_sync;
like(sql_error($subscriber, $run), qr/55000: job "live" cannot run here/, 'a subscriber does not run a job');
is(sql($subscriber, $state), '15|4', 'it has only what the publisher sent');
sql($subscriber, 'DROP SUBSCRIPTION jobs');
is(sql($subscriber, $run), 'ok|0', 'until it takes over');

done_testing();
