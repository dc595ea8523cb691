// flamegraph_svg, flamegraph_diff_svg and flamegraph_text.
#include "functions/comparison.h"
#include "functions/functions.h"
#include "render/render.h"
#include "render/svg/palette.h"

enum { OPTIONS_OF_PICTURES = OPTIONS_OF_TREES | OPTIONS_DRAW };

typedef bool (*Painter)(const Options *options, const Scene *scene, Buffer *out);

static bool paint_svg(const Options *options, const Scene *scene, Buffer *out) {
  const char *const *names = scene->diff ? TREND_PALETTE_NAMES : PALETTE_NAMES;
  int palette = options->colors ? option_choose(out->task, options->colors, names) : 0;
  return palette < 0 ? task_locate(out->task, "option 'colors'")
                     : render_svg(scene, (unsigned)palette, out);
}

static bool paint_text(const Options *options, const Scene *scene, Buffer *out) {
  if (!options->colors && !options->has_icicle) return render_outline(scene, out);
  return task_fail(out->task,
                   "option '%s' is for SVG; text takes only 'title' and 'width' of those",
                   options->colors ? "colors" : "icicle");
}

static void paint(Call *call, sqlite3_context *context, const Options *options,
                  const WeightedTree *sides, const Diff *diff, Painter painter) {
  Scene scene = {.sides = sides,
                 .diff = diff,
                 .query = &options->query,
                 .has_min_pct = options->has_min_pct,
                 .has_max_depth = options->has_max_depth,
                 .title = options->title,
                 .width = options->width,
                 .icicle = options->icicle,
                 .has_icicle = options->has_icicle};
  Buffer out = {.task = &call->task};
  painter(options, &scene, &out);
  result_buffer(context, &out, SQLITE_TEXT);
}

static bool paint_source(Call *call, sqlite3_context *context, sqlite3_value **arguments,
                         Painter painter) {
  Subject subject;
  WeightedTree weighted = {0};
  const Query *query = &subject.options.query;
  if (subject_open(call, arguments, OPTIONS_OF_PICTURES, &subject) &&
      weighted_tree_build(&call->task, subject.source.indexed, &query->selection, &query->shape,
                          false, &weighted))
    paint(call, context, &subject.options, &weighted, NULL, painter);
  weighted_tree_free(&weighted);
  subject_close(&subject);
  return task_ok(&call->task);
}

static bool run_svg(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return paint_source(call, context, arguments, paint_svg);
}

static bool run_text(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  return paint_source(call, context, arguments, paint_text);
}

static bool run_diff_svg(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  Comparison comparison;
  if (comparison_open(call, arguments, OPTIONS_OF_PICTURES, false, &comparison))
    paint(call, context, &comparison.options, comparison.diff.sides, &comparison.diff, paint_svg);
  comparison_close(&comparison);
  return task_ok(&call->task);
}

const SqlFunction FLAMEGRAPH_SVG = {.name = "flamegraph_svg", .most_arguments = 2, .run = run_svg};
const SqlFunction FLAMEGRAPH_TEXT = {
    .name = "flamegraph_text", .most_arguments = 2, .run = run_text};
const SqlFunction FLAMEGRAPH_DIFF_SVG = {
    .name = "flamegraph_diff_svg", .most_arguments = 3, .run = run_diff_svg};
