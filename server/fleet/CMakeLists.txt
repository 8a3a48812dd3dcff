torchdog_library(fleet
  SOURCES cell.cc cell_activity.cc cell_events.cc cell_verdict.cc dispatch.cc fleet.cc incident_log.cc matching.cc
          pool.cc pool_losses.cc roll.cc session.cc shared_work.cc
  USES query
  PRIVATE spdlog::spdlog)
