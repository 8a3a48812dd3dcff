// The labels and the versions that a log gives away: in the output of collect_env and pip, in
// pytest's header, and in what GitHub prints of a job.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/labels.h"
#include "proto/environment.pb.h"

namespace torchdog::importer {

class Facts {
 public:
  // How surely a source says what the tests ran on. Of two that are as sure, the later counts.
  enum Trust { kAskedFor, kInstalled, kReported, kUsed };

  void Read(std::string_view line);
  void Set(const std::string& label, std::string_view value, Trust trust);
  // Takes what `other` knows better.
  void Absorb(const Facts& other);

  // A label on which the two cannot both be right, or nothing.
  std::string Disagreement(const Facts& other) const;
  bool empty() const { return labels_.empty() && environment_.packages().empty(); }
  Labels labels() const;
  pb::Environment environment() const;
  const std::string& job_url() const { return job_url_; }

 private:
  struct Value {
    std::string text;
    Trust trust = kAskedFor;
  };

  void ReadField(const std::string& key, std::string_view value);
  void ReadPackages(std::string_view line);
  void AddPackage(std::string name, std::string_view version);
  void AddGpu(std::string_view description);
  void SetVersion(const std::string& name, std::string_view text, Trust trust);
  void SetOs(std::string_view description, Trust trust);

  std::map<std::string, Value> labels_;
  pb::Environment environment_;
  std::string job_url_;
  bool in_package_table_ = false;
  bool in_gpu_list_ = false;
};

}  // namespace torchdog::importer
