#!/bin/sh
# How every wrapper starts this project: find the Python that the input names, then hand over.
#   launch.sh ci             run the command
#   launch.sh restore|save   say what to cache
#   launch.sh probe          print install=VERSION if that Python has to be installed first
set -eu
root=$(CDPATH='' cd "$(dirname "$0")/../../.." && pwd)
step=$1
read -r wanted <<END
${UBUNYE_CI_PYTHON:-${UBUNYE_CI_INPUT_PYTHON:-}}
END

version=
# shellcheck disable=SC2016 # an Azure macro that was never expanded
case $wanted in
  '' | '$('*')') set -- python3 python python3.12 python3.11 python3.13 python3.10 ;;
  [0-9]*)
    version=${wanted%.x}
    if [ "$version" = 3.1 ]; then version=3.10; fi # YAML reads an unquoted 3.10 as 3.1
    tools=${RUNNER_TOOL_CACHE:-${AGENT_TOOLSDIRECTORY:-/opt/hostedtoolcache}}
    set -- "python$version" python3 python "$tools/Python/$version"*/*/bin/python3
    ;;
  *) set -- "$wanted" ;;
esac

fits='import platform, sys
version = platform.python_version() + "."
sys.exit(sys.version_info < (3, 10) or not version.startswith(sys.argv[1]))'
for python; do
  # -I keeps the checkout's own files off the import path while the token is still here.
  "$python" -I -c "$fits" "${version:+$version.}" 2>/dev/null || continue
  case $step in
    probe) exit 0 ;;
    ci) exec "$python" -I "$root/bin/ubunye-ci" ci ;;
    *) exec "$python" -I "$root/src/ubunye_ci/installer/start.py" ubunye_ci.platforms.caching "$step" ;;
  esac
done

if [ "$step" = probe ]; then
  if [ $# -gt 1 ]; then printf 'install=%s\n' "${version:-3.12}"; fi
  exit 0
fi
echo "error: Found no Python 3.10 or newer that fits the input 'python' (${wanted:-not set})." \
  "Install one first, or give the path of one." >&2
exit 2
