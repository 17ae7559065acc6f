# shellcheck shell=bash
# Runs suites of tests one after another, and adds up their results.

passed=0
failed=0
failed_suites=()

# suite TITLE COMMAND...: counts the tests that prove, pg_regress or a closing line reports. A
# command that reports none counts as one test.
suite() {
	local log status=0 start=$SECONDS good bad
	log=$(mktemp)
	printf '\n== %s\n' "$1"
	"${@:2}" 2>&1 | tee "$log" || status=$?
	read -r good bad < <(perl -ne '
		$all += $1 if /^Files=\d+, Tests=(\d+)/ or /All (\d+) tests passed/;
		$bad += $1 if /Tests: \d+ Failed: (\d+)/;
		($bad, $all) = ($bad + $1, $all + $2) if /(\d+) of (\d+) tests failed/;
		($all, $bad) = ($1 + $2, $2) if /^(\d+) passed, (\d+) failed$/;
		END { printf "%d %d\n", $all - $bad, $bad }' "$log")
	rm "$log"
	if ((status == 0)); then
		((good > 0)) || good=1
	else
		((bad > 0)) || bad=1
		failed_suites+=("$1")
	fi
	passed=$((passed + good))
	failed=$((failed + bad))
	echo "-- $1: $((SECONDS - start)) s"
}

close_tally() {
	echo
	((failed == 0)) || printf 'FAILED: %s\n' "${failed_suites[@]}"
	echo "$passed passed, $failed failed"
	((failed == 0))
}
