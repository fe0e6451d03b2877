# The default root of Paddock's container back end:
#
#   docker build -t paddock-default image
#
# Paddock brings its own guest, user and entry point, so this only installs tools.
ARG BASE=docker.io/library/debian:bookworm-slim
FROM $BASE

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bash build-essential ca-certificates curl file git jq less nodejs npm openssh-client patch \
      pkg-config procps python3 python3-pip python3-venv ripgrep tmux unzip vim-tiny xz-utils \
 && rm -rf /var/lib/apt/lists/*

ENV LANG=C.UTF-8 SHELL=/bin/bash EDITOR=vi
