#include "formats/foreign.h"

#include <limits.h>
#include <stdio.h>

#include "base/os.h"

#define SIGNATURE(literal) SIGNATURE_AND(literal, "")
#define SIGNATURE_AND(literal, later)                                                              \
  {literal, sizeof(literal) - 1}, { later, sizeof(later) - 1 }
#define DOTNET_TRACE "a .NET trace; convert it with `dotnet-trace convert --format Speedscope FILE`"
#define FROM_INSTRUMENTS "open it in speedscope, and export it from there"
#define SPINDUMP "a report of Apple's spindump; record the process with `sample PID 10 -file FILE`"
#define LEGACY_PPROF "a legacy pprof profile; convert it with `go tool pprof -proto BINARY FILE`"

static const struct {
  Text signature;
  Text later; // what must follow somewhere, if the signature alone is too common
  const char *advice;
} FOREIGN_FORMATS[] = {
    {SIGNATURE("JAVA PROFILE 1.0.1, "), "the text of the JDK's hprof agent; record again with "
                                        "format=b, or with `jcmd PID GC.heap_dump`"},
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
    {SIGNATURE("Nettrace\24"), DOTNET_TRACE},
    {SIGNATURE("Nettrace\0"), DOTNET_TRACE},
    {SIGNATURE_AND("desc: ", "\ntime_unit: "),
     "a heap profile of Valgrind's massif; read it with `ms_print`, or record again with "
     "`valgrind --xtree-memory=full`, which writes a callgrind file"},
    {SIGNATURE("memray\0"), "a memray capture; convert it with `memray transform speedscope FILE`"},
    {SIGNATURE_AND("go 1.", " trace\0"),
     "a Go execution trace; take a profile from it with "
     "`go tool trace -pprof=sched FILE`, or with net, sync or syscall for sched"},
    {SIGNATURE_AND("<?xml", "<trace-query-result"),
     "an export of Instruments; convert it with `inferno-collapse-xctrace FILE`"},
    {SIGNATURE_AND("Weight\t", "Symbol Name"),
     "a call tree copied from Instruments; " FROM_INSTRUMENTS},
    {SIGNATURE_AND("Running Time\t", "Symbol Name"),
     "a call tree copied from Instruments; " FROM_INSTRUMENTS},
    {SIGNATURE_AND("Bytes Used\t", "Symbol Name"),
     "a call tree copied from Instruments; " FROM_INSTRUMENTS},
    {SIGNATURE_AND("", "\nData Source:      "), SPINDUMP}, // a line of JSON may come first
    {SIGNATURE_AND("Date/Time:", "\nSteps:  "), SPINDUMP},
    {SIGNATURE("# tracer: "),
     "the text of ftrace; record the events with `perf record -g -e EVENT`"},
    {SIGNATURE("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_PPROF},
    {SIGNATURE("\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY_PPROF},
    {SIGNATURE("SQLite format 3\0"), "an SQLite database; open or ATTACH it instead"},
    {SIGNATURE("\177ELF"), "a program, not a profile; record it with `perf record -g`"},
};

const char *foreign_format_advice(Text start) {
  for (size_t i = 0; i < COUNT_OF(FOREIGN_FORMATS); i++)
    if (text_starts_with(start, FOREIGN_FORMATS[i].signature) &&
        text_contains(start, FOREIGN_FORMATS[i].later))
      return FOREIGN_FORMATS[i].advice;
  return NULL;
}

static const struct {
  const char *member, *advice;
} FOLDERS[] = {
    {"data.0", "a recording of `perf record --threads`; convert it with `perf script -i FOLDER`"},
    {"kcore_dir", "a recording of `perf record --kcore`; give the file `data` in it"},
    {"form.template", "a trace of Instruments; " FROM_INSTRUMENTS},
};

const char *foreign_folder_advice(Text member) {
  for (size_t i = 0; i < COUNT_OF(FOLDERS); i++)
    if (text_equals(member, text_of(FOLDERS[i].member))) return FOLDERS[i].advice;
  return NULL;
}

void foreign_explain_folder(Task *task, const char *path) {
  for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) {
    char member[PATH_MAX];
    FileStatus status;
    int size = snprintf(member, sizeof member, "%s/%s", path, FOLDERS[i].member);
    if (size < 0 || (size_t)size >= sizeof member || !os_path_status(member, &status)) continue;
    task_explain(task, "; this is %s", FOLDERS[i].advice);
    return;
  }
}
