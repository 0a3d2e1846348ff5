#!/bin/sh
# Builds zoneinfo.zip from a release of IANA's time zone database, which is in the public domain:
#
#	internal/base/tz/update.sh tzdata2026f.tar.gz
#
# It needs zic and zip. The files are "fat" and not compressed, because Go finds a listed
# transition faster than it evaluates a rule, and reads no other kind of archive for ZONEINFO.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/zoneinfo.zip
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xzf "$1" -C "$work"
cd "$work"
zic -b fat -d zones africa antarctica asia australasia europe northamerica southamerica etcetera factory backward
cp version zones/+VERSION
cd zones
find . -type f -exec touch -t 200001010000 {} +
rm -f "$archive"
find . ! -type d | LC_ALL=C sort | zip -q -0 -X -@ "$archive"
