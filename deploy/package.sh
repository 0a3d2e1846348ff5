#!/usr/bin/env bash
# Packs bin/hyades into a tarball and a .deb: package.sh VERSION DIR
set -euo pipefail
umask 022
version=${1#v} out=$2 arch=$(go env GOARCH)
[[ $version == [0-9]*.* ]] || version=0.0.0+$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

name=hyades-$version-linux-$arch
tree=$work/$name
mkdir -p "$tree/licenses"
strip -o "$tree/hyades" bin/hyades
cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples deploy "$tree"
cp console/LICENSES.txt "$tree/licenses/console.txt"
cp "$(go env GOROOT)/LICENSE" "$tree/licenses/go.txt"
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/hyades | sort -u | while read -r module dir; do
	mkdir -p "$tree/licenses/$module"
	(cd "$dir" && find . -type f -iregex '.*/\(licen[cs]e\|copying\|notice\|unlicense\)[^/]*' ! -name '*.go' -exec cp --parents --no-preserve=mode -t "$tree/licenses/$module" {} +)
	[[ -n $(ls "$tree/licenses/$module") ]] || { echo "$module has no licence" >&2; exit 1; }
done
tar -C "$work" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"

deb=$work/deb
install -Dm755 "$tree/hyades" "$deb/usr/bin/hyades"
install -Dm644 deploy/hyades.service "$deb/lib/systemd/system/hyades.service"
install -Dm644 deploy/hyades.toml "$deb/etc/hyades/hyades.toml"
mkdir -p "$deb/DEBIAN" "$deb/usr/share/doc"
rm "$tree/hyades"
mv "$tree" "$deb/usr/share/doc/hyades"
echo /etc/hyades/hyades.toml >"$deb/DEBIAN/conffiles"
cat >"$deb/DEBIAN/control" <<END
Package: hyades
Version: $version
Architecture: $arch
Maintainer: The Hyades project
Section: database
Priority: optional
Depends: libc6 (>= $(objdump -T bin/hyades | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -1)), libstdc++6, adduser
Description: clustered analytical database that speaks the PostgreSQL protocol
 The service is installed stopped. Edit /etc/hyades/hyades.toml, and then
 run "systemctl enable --now hyades".
END
cat >"$deb/DEBIAN/postinst" <<'END'
#!/bin/sh
set -e
getent passwd hyades >/dev/null || adduser --system --group --no-create-home --home /var/lib/hyades hyades
[ ! -d /run/systemd/system ] || systemctl daemon-reload
END
cat >"$deb/DEBIAN/prerm" <<'END'
#!/bin/sh
set -e
[ "$1" != remove ] || [ ! -d /run/systemd/system ] || systemctl disable --now hyades
END
chmod 755 "$deb/DEBIAN/postinst" "$deb/DEBIAN/prerm"
dpkg-deb --root-owner-group -Zgzip --build "$deb" "$out/hyades_${version}_$arch.deb"
