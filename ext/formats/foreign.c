#include "formats/foreign.h"

#include "base/task.h"

#define SIGNATURE(literal) literal, sizeof(literal) - 1
#define LEGACY_PPROF "a legacy pprof profile; convert it with `go tool pprof -proto BINARY FILE`"

static const struct {
  const char *signature;
  size_t size;
  const char *advice;
} FOREIGN_FORMATS[] = {
    {SIGNATURE("FLR\0"), "a Java Flight Recorder (JFR) file; convert it to folded stacks with "
                         "async-profiler's `jfrconv -o collapsed FILE OUT`"},
    {SIGNATURE("JAVA PROFILE 1.0"),
     "a Java heap dump (hprof); load it into Perfetto's trace_processor, `export sqlite`, and call "
     "experimental_flamegraph('graph') on that database"},
    {SIGNATURE("heap profile:"), LEGACY_PPROF},
    {SIGNATURE("heap_v2/"), "a jemalloc heap profile; convert it with `jeprof --collapsed`"},
    {SIGNATURE("goroutine profile:"), LEGACY_PPROF},
    {SIGNATURE("threadcreate profile:"), LEGACY_PPROF},
    {SIGNATURE("--- contention"), LEGACY_PPROF},
    {SIGNATURE("--- mutex:"), LEGACY_PPROF},
    {SIGNATURE("--- threadz"), LEGACY_PPROF},
    {SIGNATURE("--- heapz"), LEGACY_PPROF},
    {SIGNATURE("--- symbol"), LEGACY_PPROF},
    {SIGNATURE("PeriodType: "), "a report of `pprof -raw`; give the profile that it was made from"},
    {SIGNATURE("packet {"), "a Perfetto trace in text form; encode it with `protoc "
                            "--encode=perfetto.protos.Trace perfetto_trace.proto`"},
    {SIGNATURE("SIMPLEPERF\1"),
     "a report of `simpleperf report-sample`; give the perf.data that it was made from"},
    {SIGNATURE("Nettrace\24"),
     "a .NET trace; convert it with `dotnet-trace convert --format Speedscope FILE`"},
    {SIGNATURE("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_PPROF},
    {SIGNATURE("\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_PPROF},
    {SIGNATURE("SQLite format 3\0"), "an SQLite database; open or ATTACH it instead"},
    {SIGNATURE("PK\3\4"), "a zip archive; unpack it first"},
    {SIGNATURE("\3757zXZ\0"),
     "compressed with xz; unpack it first, or pipe `xz -dc` to /dev/stdin"},
    {SIGNATURE("\4\"M\30"), "compressed with lz4; unpack it first"},
    {SIGNATURE("BZh91AY"), "compressed with bzip2; unpack it first"},
    {SIGNATURE("\177ELF"), "a program, not a profile; record it with `perf record -g`"},
};

const char *foreign_format_advice(Text start) {
  for (size_t i = 0; i < COUNT_OF(FOREIGN_FORMATS); i++)
    if (text_starts_with(start, (Text){FOREIGN_FORMATS[i].signature, FOREIGN_FORMATS[i].size}))
      return FOREIGN_FORMATS[i].advice;
  return NULL;
}
