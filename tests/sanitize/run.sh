#!/bin/sh
# Runs pytest on an extension that clang built with AddressSanitizer.
#
#   run.sh PYTHON PYTEST_ARGUMENT...
set -eu
python=$1
shift
here=$(cd "$(dirname "$0")" && pwd)
runtime=$(clang -print-file-name="libclang_rt.asan-$(uname -m).so")
[ -f "$runtime" ] || runtime=$(clang -print-file-name=libclang_rt.asan.so)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# The runtime must be loaded first in each program that hosts the extension, and in no other.
wrap() {
  printf '#!/bin/sh\nLD_PRELOAD="%s" exec "%s" "$@"\n' "$runtime" "$(command -v "$2")" >"$scratch/$1"
  chmod +x "$scratch/$1"
}
wrap sqlite3 sqlite3
wrap sanitized-python "$python"

# Reports go to files, where no test can swallow one. A stack of two frames names only malloc's
# caller, so that suppressing Python's own leaks does not hide those of code that Python called.
export ASAN_OPTIONS="log_path=$scratch/report:malloc_context_size=2:allocator_may_return_null=1"
# Before clang 17, the leak check crashes if a loaded library's thread-local data, such as libdw's,
# happens to start 16 bytes into a page: see issue 1322 of google/sanitizers.
export ASAN_OPTIONS="$ASAN_OPTIONS:intercept_tls_get_addr=0"
export LSAN_OPTIONS="suppressions=$here/leaks.txt:print_suppressions=0"
export UBSAN_OPTIONS="log_path=$scratch/report:print_stacktrace=1"
export PATH="$scratch:$PATH" PYTHONPATH="$here"

status=0
sanitized-python -m pytest -q -p sanitized_children "$@" || status=$?
for report in "$scratch"/report.*; do
  if [ -f "$report" ]; then
    cat "$report"
    status=1
  fi
done
exit $status
