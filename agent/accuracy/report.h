// A comparison, for people and for scripts.
#pragma once

#include <string>

#include "agent/accuracy/run.h"
#include "common/display/style.h"
#include "common/json.h"

namespace torchdog::accuracy {

// What its history or its rows add to a model's finding, if anything.
std::string NoteOf(const Model& model);

// A table of the models that are not as expected, and a line of counts.
std::string FormatCheck(const Check& check, const Style& style);
// With every model.
Json CheckJson(const Check& check);

}  // namespace torchdog::accuracy
