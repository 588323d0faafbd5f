#!/usr/bin/env bash
# Builds the .deb, the rock and the wheel from a copy of the working tree, deletes the copy, and uses Sojourn from each.
# It needs root or sudo. Every package that it installs, it removes.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD

die() { echo "packaging/check.sh: $*" >&2 && exit 1; }
as_root() { if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi; }
apt_get() { as_root env DEBIAN_FRONTEND=noninteractive apt-get -y -qq -o DPkg::Lock::Timeout=300 "$@" >/dev/null; }
is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

added=()
install_packages() {
    local plan
    plan=$(apt-get --simulate --no-install-recommends install "$@")
    # An upgrade has the old version in brackets after the name. Such a package was here before, and stays.
    mapfile -t -O "${#added[@]}" added < <(awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }' <<<"$plan")
    apt_get --no-install-recommends --no-remove install "$@"
}

clean_up() {
    cd /
    rm -rf "$work"
    [ "${#added[@]}" -eq 0 ] || as_root dpkg --purge "${added[@]}" >/dev/null
}

# What a user does, in an empty folder and with the `sojourn` that PATH finds.
use() { # EXPECTED_EXECUTABLE PREFIX
    cd "$(mktemp -d -p "$work")"
    hash -r
    [ "$(command -v sojourn)" -ef "$1" ] || die "sojourn is $(command -v sojourn), not $1"
    sojourn run queueing preset=crisscross_IL iterations=2 threads=1 quiet=true >/dev/null
    grep -q '^learned,' runs/1-queueing/results.csv
    sojourn -e "$LINEAR_ALGEBRA"
    sojourn -e 'require("sojourn").plot.convert("runs/1-queueing/plots/results.svg", "results.pdf")'

    cp -r "$2/share/sojourn/examples/c_env/." .
    PKG_CONFIG_PATH=$2/share/pkgconfig make --silent
    sojourn run ppo env=./admission.so iterations=2 eval.episodes=20 threads=1 quiet=true >/dev/null
    grep -q '^threshold' runs/2-ppo/results.csv
}

# Loads OpenBLAS and LAPACKE.
LINEAR_ALGEBRA='local sojourn = require "sojourn"
  local solution = sojourn.linalg.solve(sojourn.tensor.new { { 2, 0 }, { 0, 4 } }, sojourn.tensor.new { 2, 2 })
  assert(solution:sum():item() == 1.5)'

# A machine has one set of packages, so checks take turns.
exec 9</var/lib/dpkg
flock 9
! is_installed sojourn || die "the package sojourn is installed, and this check would remove it"
work=$(mktemp -d)
trap clean_up EXIT
chmod 755 "$work" # apt reads the package as another user
unset SOJOURN_EXECUTABLE LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4

missing=()
for package in dpkg-dev git lua5.4 luarocks; do is_installed "$package" || missing+=("$package"); done
if [ "${#missing[@]}" -gt 0 ]; then
    apt_get update || echo "could not refresh the package lists; trying with those at hand" >&2
    install_packages "${missing[@]}"
fi
tools/setup.sh check build test python
python=$(tools/setup.sh python)
export MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}

echo "== building the .deb, the wheel, and the rock from a git URL"
mkdir -p "$work/sojourn/build"
tar -cf - --exclude=./.git --exclude=./build --exclude=./runs . | tar -C "$work/sojourn" -xf -
[ ! -d build/objects ] || cp -a build/objects "$work/sojourn/build" # spares one of the two builds
cd "$work/sojourn"
git init --quiet
git add .
git -c user.name=check -c user.email=check@localhost commit --quiet --message "The working tree"
make --silent deb rockspec wheel >/dev/null
pip_install() { "$python" -m pip install --quiet --no-index --no-deps --no-build-isolation --root-user-action ignore "$@"; }
pip_install --target "$work/from_checkout" .
pip_install --target "$work/from_wheel" build/*.whl
mv build/*.deb "$work/sojourn.deb"
mv build/*.rockspec "$work"
cp -r tests/fixtures/rock "$work/rock"
cd "$work"
rocks() { luarocks --lua-version 5.4 --tree "$work/tree" --only-server "$work" "$@"; }
rocks install sojourn-dev-1.rockspec >rock.log || { cat rock.log && die "the rock did not build"; }
rm -rf "$work/sojourn"

echo "== from the wheel, and from pip in the checkout"
for folder in from_wheel from_checkout; do
    PYTHONPATH=$work/$folder "$python" -W ignore - <<'PYTHON'
import pathlib, gymnasium.utils.env_checker, sojourn
assert (pathlib.Path(sojourn.__file__).parent / "py.typed").exists()
assert sojourn._process.find_executable().startswith(sojourn.__path__[0])
env = sojourn.make("bandit")
gymnasium.utils.env_checker.check_env(env, skip_render_check=True)
assert "optimal" in env.rules
PYTHON
done

echo "== from the rock"
(cd "$work/rock" && rocks make >/dev/null)
eval "$(rocks path)"
use "$work/tree/bin/sojourn" "$(rocks show --rock-dir sojourn)"
sojourn -e 'assert(require("twice")(21) == 42)'
lua5.4 -e "$LINEAR_ALGEBRA"
lua5.4 -e 'local run = require("sojourn").run.train("ppo", {
    env = "./admission.so", iterations = 2, threads = 2, quiet = true, eval = { episodes = 20 } })
  assert(#run:metrics() == 2)'
lua5.4 "$(rocks show --rock-dir sojourn)/share/sojourn/examples/parallel.lua" >/dev/null

echo "== from the .deb"
install_packages "$work/sojourn.deb"
! grep -qF "$checkout/" /usr/bin/sojourn || die "the executable names the checkout"
rocks remove sojourn >/dev/null
[ ! -e "$work/tree/bin/sojourn" ] || die "luarocks remove left the command"
PATH=/usr/bin:$PATH
use /usr/bin/sojourn /usr
sojourn -e 'assert(require("twice")(21) == 42)'
echo "the .deb, the rock and the wheel work"
