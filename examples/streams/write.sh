#!/bin/sh
# Appends 500 batches of 10 rows to the engine of setup.sql, for two symbols:
#
#   hyades sql -f setup.sql
#   HYADES_URL=$FIRST_NODE sh write.sh A B & HYADES_URL=$SECOND_NODE sh write.sh C D; wait
#   hyades sql -c 'SELECT count(*), count(*) - count(factor1) FROM factors'     # 10000 and 8
set -eu
for batch in $(seq 500); do
	echo "INSERT INTO test SELECT localtimestamp, (ARRAY['$1', '$2'])[1 + n % 2], $batch * 10 + n FROM generate_series(0, 9) n ORDER BY n;"
done | "${HYADES:-hyades}" sql >/dev/null
