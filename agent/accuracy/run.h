// A comparison as an ordinary run, in which each model is a test.
#pragma once

#include <string>
#include <vector>

#include "agent/accuracy/comparison.h"
#include "agent/journal/run_folder.h"
#include "common/labels.h"

namespace torchdog::accuracy {

struct Check {
  // These stand where a test's file and its node id do.
  std::string File() const { return "accuracy/" + suite; }
  std::string TestOf(const Model& model) const { return File() + "::" + model.name; }
  // The same whenever the same rows are compared in the same way, under one key and labels.
  std::string Id() const;

  std::string suite;  // "inductor_torchbench_inference"
  std::string key;
  Labels labels;
  std::vector<std::string> paths;  // Of the results.
  std::int64_t unix_time_s = 0;    // When they were written.
  std::string job_url;
  bool strict = false;
  std::string cut_short;  // Why the results are not whole, if they are not.
  std::vector<Model> models;
};

// Throws MachineError.
void WriteJournal(const Check& check, const RunFolder& folder);

}  // namespace torchdog::accuracy
