# A model hub on loopback that serves folders as the Hugging Face Hub serves repositories.
#
#   my $hub = MockHub->start('owner/name' => '/folder', 'other/name' => { folder => ..., hook => ... });
#   SET transformer.hub_endpoint = '${\ $hub->endpoint }'
#
# Weights are redirected to the host name "localhost", which stands for a storage host. A hook is
# given the request (file, revision, token, storage, range, and count, which numbers the requests
# for a path) and the response (status, headers, body), and may change the response. Setting its
# `cut` to a number of bytes closes the connection after those; with `stall` it stays open.
package MockHub;

use strict;
use warnings;

use Digest::SHA qw(sha1_hex sha256_hex);
use IO::Socket::INET;
use POSIX ();
use PostgreSQL::Test::Utils;

our $COMMIT = '0123456789abcdef' x 2 . '01234567';

sub start
{
	my ($class, %repositories) = @_;
	my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 16) or die "listen: $!";
	my $self = bless {
		repositories => { map { $_ => ref $repositories{$_} ? $repositories{$_} : { folder => $repositories{$_} } } keys %repositories },
		port => $listener->sockport,
		log => PostgreSQL::Test::Utils::tempdir() . '/requests',
		owner => $$,
	}, $class;

	append_to_file($self->{log}, '');
	$self->{pid} = fork // die "fork: $!";
	return $self if $self->{pid};

	local $SIG{PIPE} = 'IGNORE';
	local $SIG{TERM} = 'DEFAULT';
	$listener->timeout(1);
	while (getppid == $self->{owner})
	{
		my $client = $listener->accept or next;
		eval { $self->serve($client); 1 } or warn $@;
	}
	POSIX::_exit(0);
}

sub endpoint
{
	my ($self) = @_;

	return "http://127.0.0.1:$self->{port}";
}

# Lines of "host path token range" since the last call.
sub requests
{
	my ($self) = @_;
	my @lines = split /\n/, slurp_file($self->{log});

	truncate $self->{log}, 0;
	return @lines;
}

sub read_request
{
	my ($self, $client) = @_;
	my $head = do { local $/ = "\r\n\r\n"; <$client> } // '';
	my %request;

	($request{path}) = $head =~ /^GET (\S+)/ or return;
	($request{host}) = $head =~ /^Host: ([^:\r]+)/mi;
	($request{token}) = $head =~ /^Authorization: Bearer (\S+)/mi;
	($request{range}) = $head =~ /^Range: bytes=(\d+)-/mi;
	@request{qw(repository revision file)} = $request{path} =~ m{^/(.+)/resolve/([^/]+)/([^/]+)$};
	$request{storage} = $request{host} eq 'localhost';
	$request{count} = ++$self->{counts}{"$request{host}$request{path}"};
	append_to_file($self->{log}, join(' ', map { $_ // '-' } @request{qw(host path token range)}) . "\n");
	return \%request;
}

sub respond
{
	my ($self, $request, $folder) = @_;
	my $path = "$folder/$request->{file}";

	return { status => 404 } unless -f $path;

	my $body = slurp_file($path);
	my %headers = ('X-Repo-Commit' => $COMMIT, ETag => '"' . sha1_hex('blob ' . length($body) . "\0$body") . '"');

	if ($request->{storage})
	{
		%headers = (ETag => '"' . 'f' x 64 . '"');
	}
	elsif ($path =~ /\.(safetensors|bin)$/)
	{
		return {
			status => 302,
			headers => {
				'X-Repo-Commit' => $COMMIT,
				'X-Linked-ETag' => '"' . sha256_hex($body) . '"',
				'X-Linked-Size' => length $body,
				Location => "http://localhost:$self->{port}$request->{path}",
			}
		};
	}
	return { status => 200, headers => \%headers, body => $body } unless $request->{range};
	return { status => 416 } if $request->{range} >= length $body;
	$headers{'Content-Range'} = sprintf 'bytes %d-%d/%d', $request->{range}, length($body) - 1, length $body;
	return { status => 206, headers => \%headers, body => substr $body, $request->{range} };
}

sub serve
{
	my ($self, $client) = @_;
	my $request = $self->read_request($client) or return;
	my $repository = $self->{repositories}{ $request->{repository} // '' };
	my $response = $repository ? $self->respond($request, $repository->{folder}) : { status => 401 };

	$repository->{hook}->($request, $response) if $repository && $repository->{hook};

	my $body = $response->{body} // '';
	my %headers = ('Content-Length' => length $body, Connection => 'close', %{ $response->{headers} // {} });

	print $client "HTTP/1.1 $response->{status} Mock\r\n", (map { "$_: $headers{$_}\r\n" } sort keys %headers),
	  "\r\n", substr($body, 0, $response->{cut} // length $body);
	<$client> if $response->{stall};
	return;
}

sub DESTROY
{
	my ($self) = @_;
	local $?;

	return unless $self->{pid} && $self->{owner} == $$;
	kill 'KILL', $self->{pid};
	waitpid $self->{pid}, 0;
	return;
}

1;
