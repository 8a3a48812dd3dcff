#include "server/triage/archive.h"

#include "server/store/codec.h"

namespace torchdog {

const Variant& Archive::VariantOf(RowId cell) {
  if (const auto known = variants_.find(cell); known != variants_.end()) return known->second;
  const auto labels = db_.Value<std::string>(
      "SELECT labels FROM cells JOIN variants ON variants.id = variant WHERE cells.id = ?", cell);
  return variants_.try_emplace(cell, ReadLabels(labels.value_or(""))).first->second;
}

const Setting& Archive::SettingOf(RowId cell, int seat) {
  const auto [found, is_new] = settings_.try_emplace({cell, seat});
  Setting& setting = found->second;
  if (!is_new) return setting;
  using Text = std::string;
  const auto [id, name, runner, started_at, environment, job_url, imported, run, key] =
      db_.Row<RowId, Text, Text, std::int64_t, RowId, Text, bool, RowId, Text>(
             R"(SELECT sessions.id, name, runner, started_at, environment, job_url, imported, run, key
                FROM sessions JOIN cells ON cells.id = cell JOIN runs ON runs.id = run
                WHERE cell = ? AND seat = ?)",
             cell, seat)
          .value();
  const Variant& variant = VariantOf(cell);
  setting = {.id = id, .run = run, .variant = &variant, .factors = RowOf(environment)};
  // A log names a few packages, which says nothing of the rest.
  if (imported) setting.factors.lists_every_package = false;
  factors_.AddLabels(setting.factors, variant.labels);
  factors_.AddLabels(setting.factors, {{"rocm", variant.rocm}, {"runner", runner}});

  pb::Point& point = setting.point;
  if (!variant.rocm.empty()) point.set_rocm(variant.rocm);
  if (!variant.torch.empty()) point.set_torch(variant.torch);
  point.set_run(key);
  point.set_cell(cell);
  point.set_session(name);
  point.set_runner(runner);
  point.set_started_at(started_at);
  if (!job_url.empty()) point.set_job_url(job_url);
  return setting;
}

const Factors::Row& Archive::RowOf(RowId environment) {
  const auto [found, is_new] = environments_.try_emplace(environment);
  if (is_new) {
    const auto blob =
        db_.Value<Blob>("SELECT environment FROM environments WHERE id = ?", environment);
    factors_.AddEnvironment(found->second, Unpacked<pb::Environment>(blob.value()));
  }
  return found->second;
}

}  // namespace torchdog
