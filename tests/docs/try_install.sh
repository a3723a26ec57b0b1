#!/usr/bin/env bash
# Installs Studiolo into ./venv and uses it as a newcomer would. Run it in an empty folder:
#   try_install.sh 3.13 git+file:///path/to/checkout
set -euo pipefail
python=$1 source=$2
export VIRTUAL_ENV=$PWD/venv PATH=$PWD/venv/bin:$PATH STUDIOLO_STORE=$PWD/runs.db STUDIOLO_TOKEN=a-token-for-this-try

uv venv --quiet --python "$python" venv
uv pip install --quiet "studiolo @ $source"
if uv pip list --quiet | grep -iE '^(starlette|uvicorn|sqlalchemy|psycopg|temporalio|mcp|opentelemetry|xllamacpp|numpy)'; then
  echo "The base install pulled in the packages of an extra." >&2
  exit 1
fi
studiolo init hello
studiolo check hello --strict
studiolo run hello --set name=Ada | grep 'Hello, Ada!'
studiolo test hello
(studiolo run hello Ask 2>&1 || true) | grep '"local" extra.*pip install .*xllamacpp'
(studiolo serve hello --port 0 2>&1 || true) | grep '"server" extra.*pip install .*uvicorn'

uv pip install --quiet "studiolo[local,server] @ $source"
studiolo run hello Ask
studiolo logs last | grep 'Count Letters  success'

port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
studiolo serve hello --port "$port" &
trap 'kill $!; wait' EXIT
get() { curl --silent --fail --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused --header "Authorization: Bearer $STUDIOLO_TOKEN" "http://127.0.0.1:$port$1"; }
get /runs | grep -o '"operation":"Ask","status":"success"'
get / | grep -i '<title>'
