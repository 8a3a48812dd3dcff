// The variants and settings of stored sessions, each read once in the course of a call.
#pragma once

#include <map>
#include <unordered_map>

#include "server/analysis/setting.h"
#include "server/store/database.h"

namespace torchdog {

// What it returns lasts as long as it does.
class Archive {
 public:
  explicit Archive(Database& db) : db_(db) {}

  Database& db() const { return db_; }
  const Factors& factors() const { return factors_; }

  const Variant& VariantOf(RowId cell);
  const Setting& SettingOf(RowId cell, int seat);

 private:
  const Factors::Row& RowOf(RowId environment);

  Database& db_;
  Factors factors_;
  std::unordered_map<RowId, Variant> variants_;  // By cell.
  std::unordered_map<RowId, Factors::Row> environments_;
  std::map<std::pair<RowId, int>, Setting> settings_;
};

}  // namespace torchdog
