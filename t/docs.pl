# Runs the SQL examples of the manual: each page from the top, in a new database.
# pull_model gets a tiny checkpoint of the right family from a mock hub.
use MockHub;
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;

my @stand_ins = (
	[ qr/opus-mt/ => 'marian' ],
	[ qr/chronos-bolt/ => 'chronos_bolt' ],
	[ qr/chronos-2/ => 'chronos2' ],
	[ qr/t5/ => 't5' ],
	[ qr/gpt2/ => 'gpt2' ],
	[ qr/bart/ => 'bart' ],
	[ qr/nllb/ => 'nllb' ],
	[ qr/m2m100/ => 'm2m100' ],
	[ qr/Qwen/ => 'qwen2' ],
	[ qr/SmolLM|Llama/ => 'llama' ]);

my %pages = map { $_ => slurp_file($_) } glob '*.md docs/*.md';
my %repositories;

for my $repository (map { /pull_model\(\s*'([^']+)'/g } values %pages)
{
	my ($match) = grep { $repository =~ $_->[0] } @stand_ins;

	$repositories{$repository} = fixture($match->[1]) if $match;
}

my $hub = MockHub->start(%repositories);
my $has_cron = has_pg_cron();
my $node = start_node('docs', conf => "transformer.hub_endpoint = '" . $hub->endpoint . "'\n" . ($has_cron ? <<'CONF' : ''));
shared_preload_libraries = pg_cron
cron.database_name = your_database
cron.launch_active_jobs = off
CONF

# The folder and the publisher that examples name become ours.
my $folder = PostgreSQL::Test::Utils::tempdir;
my $publisher = start_node('publisher', init => { allows_streaming => 'logical' });
my $connection = $publisher->connstr('postgres') =~ s/'/''/gr;

system_or_bail('cp', '-rL', fixture('marian'), "$folder/opus-mt-en-fr");
sql($publisher, $pages{'docs/sharding.md'} =~ /^(CREATE PUBLICATION .*)/m);

for my $page (sort keys %pages)
{
	my $text = $pages{$page} =~ s{/srv/models}{$folder}gr =~ s/CONNECTION '.*?'/CONNECTION '$connection'/gr;
	my $uses_cron = $page eq 'docs/scheduling.md';
	my $database = $uses_cron ? 'your_database' : $page =~ s/\W/_/gr;
	my ($script, $blocks) = ('', 0);

	# Prose becomes blank lines, so that errors have the page's line numbers.
	for my $part (split /^(\h*```sql\n.*?```)/ms, $text)
	{
		my ($example) = $part =~ /\A\h*```sql(\n.*)```\z/s;

		if ($example && !$has_cron && $example =~ /\* \* \* \*/)
		{
			diag "skipped, as pg_cron is not installed: an example of $page";
			undef $example;
		}
		$blocks++ if $example;
		$script .= $example // $part =~ tr/\n//cdr;
	}
	next unless $blocks;

	sql($node, qq{CREATE DATABASE "$database"});
	sql($node, 'CREATE EXTENSION pg_cron', $database) if $uses_cron && $has_cron;
	sql($node, 'CREATE EXTENSION transformer', $database) unless $script =~ /^CREATE EXTENSION transformer/m;
	my ($status, undef, $errors) = $node->psql($database, $script);

	is($status, 0, "the $blocks examples of $page") or diag $errors;
}

done_testing();
