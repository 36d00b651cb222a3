#!/usr/bin/env bash
# Fetches the source sets that `smol-lsp eval` is measured on, into FOLDER/{development,final,prose},
# and those for the closers and blocks benchmarks, into FOLDER/syntax-{development,final}.
# Needs pip, npm and Debian 12's apt. The code keeps its own licences; never commit it.
set -euo pipefail
mkdir -p "${1:?usage: corpus.sh FOLDER}"
target=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# keep SET NAME FOLDER SUFFIX
keep() {
  mkdir -p "$target/$1/$2"
  (cd "$3" && find . -type f -name "*.$4" -not -name '*.d.ts' -not -path '*/__tests__/*' -not -path '*/tests/*' \
    -print0 | xargs -0 cp --parents -t "$target/$1/$2")
}
pypi() {
  python3 -m pip download -q --no-deps --only-binary :all: -d "wheel-$2" "$2==$3"
  python3 -m zipfile -e "wheel-$2"/*.whl "$2"
  keep "$1" "$2" "$2/$2" py
}
node_package() {
  local name=${2##*/}
  mkdir -p "$name"
  tar xf "$(npm pack --silent "$2@$3")" -C "$name"
  keep "$1" "$name" "$name/package/src" ts
}
debian() {
  apt-get download -qq "$2" 2>/dev/null
  dpkg -x "$2"_*.deb "$2"
  keep "$1" "$3" "$(echo "$2"/$4)" "$5"
}

pypi development werkzeug 3.1.3
pypi development jinja2 3.1.6
node_package development immer 10.1.1
node_package development mobx 6.13.5
debian development lua-penlight pl usr/share/lua/5.1/pl lua
debian development lua-busted busted usr/share/lua/5.1/busted lua
debian development librust-serde-json-dev serde_json 'usr/share/cargo/registry/*/src' rs
debian development librust-toml-dev toml 'usr/share/cargo/registry/*/src' rs

pypi final httpx 0.28.1
pypi final click 8.1.8
node_package final @tanstack/query-core 5.62.7
node_package final @trpc/server 10.45.2
debian final luarocks luarocks usr/share/lua/5.1/luarocks lua
debian final lua-check luacheck usr/share/lua/5.1/luacheck lua
debian final librust-url-dev url 'usr/share/cargo/registry/*/src' rs
debian final librust-csv-dev csv 'usr/share/cargo/registry/*/src' rs

for name in immer mobx serde-json toml; do
  mkdir -p "$target/prose/$name"
  cp "$(find . -ipath "*$name*" -iname readme.md -type f | sort | head -n 1)" "$target/prose/$name/README.md"
done

# The same sets, widened to twelve languages.
for set in development final; do
  mkdir -p "$target/syntax-$set"
  cp -r "$target/$set/." "$target/syntax-$set"
done
tsx() {
  mkdir -p "$2"
  tar xf "$(npm pack --silent "$2@$3")" -C "$2"
  keep "$1" "$2" "$2/package/src" tsx
}
tsx syntax-development ra-core 5.4.0
debian syntax-development golang-github-spf13-cobra-dev cobra usr/share/gocode/src go
apt-get download -qq openjdk-17-source 2>/dev/null
dpkg -x openjdk-17-source_*.deb jdk
python3 -m zipfile -e jdk/usr/lib/jvm/openjdk-17/lib/src.zip jdk
keep syntax-development jdk-http jdk/java.net.http java
debian syntax-development nlohmann-json3-dev json usr/include hpp
debian syntax-development ruby-rack rack usr rb
debian syntax-development bats bats usr bash
debian syntax-development elpa-helm helm usr/share/emacs el
debian syntax-development python3-django django usr/lib/python3/dist-packages/django html
debian syntax-development npm npm usr md

tsx syntax-final ra-ui-materialui 5.4.0
debian syntax-final golang-github-gin-gonic-gin-dev gin usr/share/gocode/src go
keep syntax-final jdk-sql jdk/java.sql.rowset java
debian syntax-final libcereal-dev cereal usr/include hpp
debian syntax-final ruby-sinatra sinatra usr rb
debian syntax-final dracut-core dracut usr/lib/dracut sh
debian syntax-final elpa-magit magit usr/share/emacs el
debian syntax-final sphinx-common sphinx usr html
debian syntax-final node-undici undici usr md
