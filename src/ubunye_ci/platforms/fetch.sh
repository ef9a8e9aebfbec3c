#!/bin/sh
# An include brings only YAML, so bin/generate copies these lines into the templates.
# They set $root to the folder in UBUNYE_CI_SOURCE, or to $scratch after fetching URL@REF there.
# shellcheck disable=SC2034,SC2154
root=${UBUNYE_CI_SOURCE:-https://github.com/ubunye/action}
unset UBUNYE_CI_SOURCE # it may hold a password
if [ ! -d "$root" ]; then
  path=${root#*://} && path=${path#*/} && ref=v1
  case $path in *[@#]*) ref=${path#*[@#]} && root=${root%?"$ref"} ;; esac
  git init --quiet "$scratch/source"
  if ! git -C "$scratch/source" fetch --quiet --depth 1 -- "$root" "$ref"; then
    echo "error: The input 'source' must be a folder, or a git URL with @REF after it." >&2
    exit 2
  fi
  git -C "$scratch/source" checkout --quiet --detach FETCH_HEAD
  root=$scratch/source
fi
