#!/usr/bin/env bash
# Installs the benchmark's peers at pinned versions, and prints the PATH that
# finds them. It needs Debian and Go, and micromamba for Node 22.
#
#     PATH=$(bench/peers.sh [DIRECTORY]) make bench
set -euo pipefail

fence_version=0.1.16
srt_version=0.0.84
node_version=22.22.3

umask 022 # the benchmark also runs them as an unprivileged user
prefix=$(realpath -m "${1:-${PADDOCK_TOOLS:-/opt/paddock-ci}}")

install_peers() {
	mkdir -p "$prefix/bin" "$prefix/srt"
	if ! hash bwrap socat rg 2>/dev/null; then
		local as_root=()
		((EUID == 0)) || as_root=(sudo)
		"${as_root[@]}" apt-get update -q
		"${as_root[@]}" apt-get install -qy --no-install-recommends bubblewrap socat ripgrep
	fi
	if [[ $(go version -m "$prefix/bin/fence" 2>/dev/null) != *$'\t'"v$fence_version"$'\t'* ]]; then
		GOBIN=$prefix/bin go install "github.com/Use-Tusk/fence/cmd/fence@v$fence_version"
	fi
	if [[ $("$prefix/node22/bin/node" --version 2>/dev/null) != "v$node_version" ]]; then
		micromamba create -y -p "$prefix/node22" -c conda-forge "nodejs=$node_version"
	fi
	local srt=@anthropic-ai/sandbox-runtime@$srt_version
	npm ls --prefix "$prefix/srt" "$srt" >/dev/null 2>&1 ||
		npm install --prefix "$prefix/srt" --save-exact --no-audit --no-fund "$srt"
}

PATH=$prefix/bin:$prefix/srt/node_modules/.bin:$prefix/node22/bin:$PATH
install_peers >&2
echo "$PATH"
