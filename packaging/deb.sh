#!/bin/sh
# Builds BUILD/sojourn_VERSION_ARCHITECTURE.deb. Run it through `make deb`.
#
#   deb.sh BUILD LUA_SOURCE...
set -eu
umask 022

command -v dpkg-shlibdeps >/dev/null || { echo "make deb needs dpkg-shlibdeps (Debian: dpkg-dev)" >&2 && exit 1; }

build=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/sojourn

DESTDIR=$tree PREFIX=/usr packaging/install.sh stage "$build/sojourn" "$@"
strip --remove-section=.comment "$tree/usr/bin/sojourn"
gzip -9n "$tree/usr/share/man/man1/sojourn.1"
mkdir "$tree/DEBIAN"

version=$("$build/sojourn" -e 'print(require("sojourn").version)')
architecture=$(dpkg --print-architecture)
size=$(du -sk "$tree/usr" | cut -f 1)

# dpkg-shlibdeps wants to stand in a source package.
echo "Source: sojourn" >"$work/debian/control"
linked=$(cd "$work" && dpkg-shlibdeps -O debian/sojourn/usr/bin/sojourn)

sed -e '/^#/d' -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" \
    -e "s/@LINKED@/${linked#shlibs:Depends=}/" packaging/control.in >"$tree/DEBIAN/control"
echo "Maintainer: ${DEBFULLNAME:-Sojourn maintainers} <${DEBEMAIL:-root@localhost}>" >>"$tree/DEBIAN/control"
(cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$tree" "$build/sojourn_${version}_$architecture.deb"
