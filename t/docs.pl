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
my $node = start_node('docs', conf => "transformer.hub_endpoint = '" . $hub->endpoint . "'");

for my $page (sort keys %pages)
{
	my ($script, $line, $inside, $blocks) = ('', 0, 0, 0);

	# Prose becomes blank lines, so that errors have the page's line numbers.
	for (split /\n/, $pages{$page})
	{
		$line++;
		$inside = 0 if /^\s*```/;
		$script .= ($inside ? $_ : '') . "\n";
		$inside = ++$blocks if /^\s*```sql\s*$/;
		diag "skipped, as it needs more than this machine: the example at $page:$line" if /^\s*```sql norun/;
	}
	next unless $blocks;

	sql($node, 'DROP DATABASE IF EXISTS page; CREATE DATABASE page');
	sql($node, 'CREATE EXTENSION transformer', 'page') unless $script =~ /^CREATE EXTENSION transformer/m;
	my ($status, undef, $errors) = $node->psql('page', $script);

	is($status, 0, "the $blocks examples of $page") or diag $errors;
}

done_testing();
