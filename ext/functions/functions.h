// Everything that the extension registers.
#pragma once

#include "sqlite/function.h"
#include "sqlite/table_function.h"

extern const TableFunction EXPERIMENTAL_FLAMEGRAPH;
extern const TableFunction FLAMEGRAPH;
extern const TableFunction FLAMEGRAPH_TOP;
extern const TableFunction FLAMEGRAPH_DIFF;
extern const TableFunction FLAMEGRAPH_TOP_DIFF;
extern const TableFunction FLAMEGRAPH_METRICS;
extern const TableFunction FLAMEGRAPH_INFO;
extern const TableFunction FLAMEGRAPH_SAMPLES;
extern const TableFunction FLAMEGRAPH_STACK;
extern const TableFunction FLAMEGRAPH_CPUPROFILES;

extern const SqlFunction FLAMEGRAPH_IMPORT;
extern const SqlFunction FLAMEGRAPH_DROP;
extern const SqlFunction FLAMEGRAPH_READ;
extern const SqlFunction FLAMEGRAPH_AGG;
extern const SqlFunction FLAMEGRAPH_MERGE;
extern const SqlFunction FLAMEGRAPH_MERGE_DEEPEST;
extern const SqlFunction FLAMEGRAPH_STACK_TEXT;
extern const SqlFunction FLAMEGRAPH_FOLDED;
extern const SqlFunction FLAMEGRAPH_SPEEDSCOPE;
extern const SqlFunction FLAMEGRAPH_TRACE_EVENTS;
extern const SqlFunction FLAMEGRAPH_PPROF;
extern const SqlFunction FLAMEGRAPH_SVG;
extern const SqlFunction FLAMEGRAPH_DIFF_SVG;
extern const SqlFunction FLAMEGRAPH_TEXT;

// The modules for CREATE VIRTUAL TABLE. Each adds a reference to the session for whatever it
// registers, with session_release as the destructor.
int tree_register(Session *session);
int perfetto_tree_register(Session *session);
