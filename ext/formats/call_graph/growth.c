#include "formats/call_graph/growth.h"

uint32_t growth_step(Growth *growth, uint32_t parent, uint32_t function, uint32_t site) {
  const CallGraph *graph = growth->flow->graph;
  Builder *builder = growth->flow->builder;
  uint32_t *frame = &growth->frames[site == NONE ? graph->sites.count + function : site];
  if (*frame == NONE) {
    Symbol symbol = graph->functions.items[function].symbol;
    if (site != NONE) {
      symbol.source_file = graph->sites.items[site].source_file;
      symbol.line = graph->sites.items[site].line;
      if (!symbol.line) symbol.line = NO_NUMBER;
    }
    *frame = builder_frame(builder, symbol.name, graph->functions.items[function].mapping, 0,
                           &symbol, symbol_has_place(symbol));
  }
  growth->steps++;
  task_tick(growth->task, 1);
  return builder_callsite(builder, parent, *frame);
}
