// Copies parts of one profile into a builder, each once, as they are asked for.
#pragma once

#include "model/builder.h"

// As with the builder, results may be passed on unchecked.
typedef struct {
  Builder *builder;
  const Profile *from;
  uint32_t root; // the callsite that copied stacks hang from; set it before copying one
  uint32_t *strings, *frames, *callsites, *origins;
  Indices uncopied;
  VECTOR(Symbol) symbols;
  VECTOR(Label) labels;
} Copier;

// Call copier_free whatever happens.
bool copier_start(Copier *copier, Builder *builder, const Profile *from);
void copier_free(Copier *copier);

StringId copier_string(Copier *copier, StringId string);
uint32_t copier_callsite(Copier *copier, uint32_t callsite);
uint32_t copier_origin(Copier *copier, uint32_t origin);
// Adds the counts of lost samples and problems, and takes the metadata.
bool copier_notes(Copier *copier);
