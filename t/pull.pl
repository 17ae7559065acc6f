# pull_model against a hub on loopback that fails in the ways that networks and hubs do.
use TransformerTest;
use File::Copy qw(copy);
use MockHub;
use PostgreSQL::Test::Utils;
use Test::More;

my $vanilla = fixture('vanilla');
my $size = -s "$vanilla/model.safetensors";

# A repository whose weights, on the storage host, go through $change.
sub with_weights
{
	my ($change) = @_;

	return { folder => $vanilla, hook => sub { $change->(@_) if $_[0]{storage} } };
}

my $bert = PostgreSQL::Test::Utils::tempdir();
append_to_file("$bert/config.json", '{"model_type": "bert"}');
copy("$vanilla/model.safetensors", $bert);

my $large = PostgreSQL::Test::Utils::tempdir();
copy("$vanilla/config.json", $large);
append_to_file("$large/model.safetensors", 'x' x 3_000_000);

my $hub = MockHub->start(
	'ok/plain' => $vanilla,
	'ok/t5' => fixture('t5'),
	'ok/shards' => fixture('formats/marian_shards'),
	'ok/private' => { folder => $vanilla, hook => sub { %{ $_[1] } = (status => 401) unless $_[0]{token} || $_[0]{storage} } },
	'ok/busy' => with_weights(sub { %{ $_[1] } = (status => (429, 503)[ $_[0]{count} - 1 ]) if $_[0]{count} <= 2 }),
	'ok/cut' => with_weights(sub { $_[1]{cut} = 20_000 }),
	'ok/no_ranges' => with_weights(
		sub {
			%{ $_[1] } = (status => 200, body => slurp_file("$vanilla/model.safetensors"));
			$_[1]{cut} = 20_000 if $_[0]{count} == 1;
		}),
	'ok/flipped_once' => with_weights(sub { substr($_[1]{body}, -2, 1) ^= "\1" if $_[0]{count} == 1 }),
	'bad/flipped' => with_weights(sub { substr($_[1]{body}, -2, 1) ^= "\1" }),
	'bad/short' => with_weights(sub { chop $_[1]{body} }),
	'bad/down' => with_weights(sub { %{ $_[1] } = (status => 500) }),
	'bad/stalled' => { folder => $large, hook => sub { @{ $_[1] }{qw(cut stall)} = (1_000_000, 1) if $_[0]{storage} } },
	'bad/config' => { folder => $vanilla, hook => sub { $_[1]{body} =~ s/20/21/ } },
	'bad/huge' => { folder => $vanilla, hook => sub { $_[1]{headers}{'Content-Length'} = 10**10 } },
	'bad/moved' => { folder => $vanilla, hook => sub { $_[1]{headers}{'X-Repo-Commit'} = 'a' x 40 if $_[1]{status} == 302 } },
	'bad/scheme' => { folder => $vanilla, hook => sub { %{ $_[1] } = (status => 302, headers => { Location => "file://$vanilla/config.json" }) } },
	'bad/bert' => $bert,
	'bad/empty' => PostgreSQL::Test::Utils::tempdir());

# The server inherits these.
$ENV{HF_ENDPOINT} = $hub->endpoint . '/';
$ENV{HF_TOKEN} = "from_environment\n";
$ENV{no_proxy} = '*';

my $node = start_node('pull');
load_fixture($node, 'reference', 'vanilla');

sub same_weights
{
	my ($name) = @_;

	return sql($node, <<~"SQL") eq '1';
		SELECT count(DISTINCT digests) + 2 - count(*) FROM (
			SELECT array_agg(digest ORDER BY tensor) AS digests FROM transformer.weights
			WHERE model IN ('reference', '$name') GROUP BY model) m
		SQL
}

is(sql($node, "SELECT transformer.pull_model('ok/plain')"), 'plain', 'the name is the part after the slash');
ok(same_weights('plain'), 'the weights are those of the folder');
is(sql($node, "SELECT origin FROM transformer.models WHERE name = 'plain'"), "ok/plain\@$MockHub::COMMIT", 'the commit is recorded');
my @requests = $hub->requests;
is(scalar(grep { /^127\.0\.0\.1 \S+ from_environment / } @requests), @requests - 1, 'the hub gets HF_TOKEN');
ok((grep { $_ eq 'localhost /ok/plain/resolve/main/model.safetensors - -' } @requests), 'the storage host does not');
ok(!(grep { /expected\.json|pytorch/ } @requests), 'only needed files are asked for');

like(sql_error($node, "SELECT transformer.pull_model('ok/plain')"), qr/22023: model "plain" already exists/, 'a name in use');
is(scalar $hub->requests, 0, 'is refused before any download');

sql($node, "SET transformer.hub_token = 'secret'; SELECT transformer.pull_model('ok/private', 'plain', 'refs/pr/1?x', true)");
like(($hub->requests)[0], qr{ /ok/private/resolve/refs%2Fpr%2F1%3Fx/config.json secret }, 'the setting wins, and a revision stays text');

sql($node, "SELECT transformer.pull_model('ok/t5')");
is(sql($node, "SELECT data FROM transformer.files WHERE model = 't5' AND file = 'spiece.model'"),
	'\x' . unpack('H*', slurp_file(fixture('t5/spiece.model'))), 'tokenizer files come too');
is(sql($node, "SELECT transformer.prewarm(transformer.pull_model('ok/shards')), 'ready'"), '|ready', 'shards of a PyTorch file');

for my $name (qw(busy cut no_ranges flipped_once))
{
	$hub->requests;
	like(sql_error($node, "SELECT transformer.pull_model('ok/$name')"), qr/NOTICE: .* trying model.safetensors again/, "$name: retried");
	ok(same_weights($name), "$name: whole in the end");
	is(join(' ', map { /^localhost .* (\S+)$/ } $hub->requests), '- 20000 40000', 'a cut download resumes') if $name eq 'cut';
}

my $models = sql($node, 'SELECT count(*) FROM transformer.models');
my %failures = (
	'bad/flipped' => qr/22000: could not download model.safetensors: its digest does not match/,
	'bad/short' => qr/22000: could not download model.safetensors: its size is \d+ bytes, not $size/,
	'bad/down' => qr/58030: could not download model.safetensors: HTTP status 500/,
	'bad/config' => qr/22000: could not download config.json: its digest does not match/,
	'bad/huge' => qr/54000: config.json is larger than 4 MB/,
	'bad/moved' => qr/22000: repository "bad\/moved" changed during the download/,
	'bad/scheme' => qr/58030: could not download config.json: Unsupported protocol/,
	'bad/empty' => qr/22023: the hub has no config.json of "bad\/empty" at revision "main"/,
	'bad/unknown' => qr/22023: the hub refused config.json .*status 401.*needs a token/s,
	'../x' => qr/22023: "..\/x" is not the name of a repository/,
	'a/b/c' => qr/is not the name of a repository/,
	'a/b?c' => qr/is not the name of a repository/,
	'' => qr/is not the name of a repository/);
like(sql_error($node, "SELECT transformer.pull_model('$_')"), $failures{$_}, "\"$_\" fails") for sort keys %failures;

$hub->requests;
like(sql_error($node, "SELECT transformer.pull_model('bad/bert')"), qr/0A000: models of type "bert" are not supported/, 'another family');
is(scalar $hub->requests, 1, 'is refused after config.json alone');
like(
	sql_error($node, "SET statement_timeout = '1s'; SELECT transformer.pull_model('bad/stalled')"),
	qr/NOTICE: .* downloading model.safetensors: [\d.]+ of 3.0 MB.*57014: canceling statement/s,
	'a stalled download reports progress and can be cancelled');
is(sql($node, 'SELECT count(*) FROM transformer.models'), $models, 'failures leave no model');
is(join(' ', grep { !/\.packed$/ } glob $node->data_dir . '/base/pgsql_tmp/*/*'), '', 'and no file');

sql($node, 'CREATE ROLE monitor IN ROLE pg_monitor; CREATE ROLE manager; SELECT transformer.grant_management(\'manager\')');
my $with_token = "LOAD 'transformer'; SET transformer.hub_token = 'secret';";
is( sql($node, "$with_token SET ROLE monitor; SHOW transformer.hub_token; SELECT count(*) FROM pg_settings s WHERE name ~ '^transformer' AND s::text ~ 'secret|from_env'"),
	"********\n0", 'a monitoring role cannot read the token');
like(sql_error($node, "$with_token SET ROLE manager; SET transformer.hub_endpoint = 'x'"), qr/42501/, 'a manager cannot redirect it');
sql_error($node, "SET ROLE manager; SET transformer.hub_endpoint = '${\ $hub->endpoint }/elsewhere'; SELECT transformer.pull_model('ok/plain', 'managed')");
ok(same_weights('managed') && !(grep { /elsewhere/ } $hub->requests), 'nor by setting it before the library loads');
like(sql_error($node, "$with_token ALTER $_ SET transformer.hub_token = 'secret'"), qr/ERROR/, "ALTER $_ would expose the token")
  for 'SYSTEM', 'DATABASE postgres', 'ROLE manager';

$node->append_conf('postgresql.conf', "transformer.hub_token = 'in_file'");
$node->restart;
like(sql_error($node, "SELECT transformer.pull_model('ok/plain', replace => true)"), qr/WARNING: .* every role can read it/, 'so does postgresql.conf');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'transformer'");
$node->restart;
is(sql_error($node, "SELECT transformer.pull_model('ok/plain', replace => true)"), '', 'unless the library is preloaded');

done_testing();
