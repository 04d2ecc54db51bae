#!/bin/bash
# Written by planctl. Usage: members.sh URL CONFIG RELOAD...
# Puts the members of the feed at URL into CONFIG, and runs RELOAD if that changes it.
# A feed that does not answer, or that has no items, leaves the members as they are.
set -euo pipefail
url=$1 config=$2
shift 2

feed=$(curl --silent --show-error --fail --globoff --noproxy '*' --max-time 10 "$url")
items=$(grep -oE '"planctl:members:[a-z]+:[0-9]+": *"[0-9a-f.: ]*"' <<<"$feed" | sort) || exit 0

ITEMS=$items awk '
	BEGIN {
		n = split(ENVIRON["ITEMS"], items, "\n")
		for (i = 1; i <= n; i++) {
			split(items[i], quoted, "\"")
			split(quoted[2], key, ":")
			pools[key[3]] = pools[key[3]] " " quoted[4]
		}
	}
	$1 != "server" { print }
	$1 == "#" && $2 == "members" {
		n = split(pools[$3], members, " ")
		for (i = 1; i <= n; i++) if (!seen[$4, members[i]]++) print "  server " members[i] " " members[i] ":" $4
	}
' "$config" >"$config.new"

if [[ $(<"$config") == "$(<"$config.new")" ]]; then
	rm "$config.new"
else
	mv "$config.new" "$config"
	touch "$config.unloaded"
fi
# The flag outlasts a reload that fails, so that the next run tries again.
if [[ -e $config.unloaded ]]; then
	"$@"
	rm "$config.unloaded"
fi
