#include "common/display/incident_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "common/display/stack_text.h"
#include "common/names.h"
#include "common/signature.h"
#include "common/text.h"

namespace torchdog {
namespace {

using Incident = pb::Incident;

constexpr std::size_t kBriefOutputLines = 12;
constexpr std::size_t kBriefTracebackLines = 40;
constexpr std::size_t kBriefLineWidth = 240;
constexpr std::size_t kHeadlineKernelWidth = 80;

std::string CauseWords(Incident::Cause cause) {
  static const std::map<Incident::Cause, const char*> kWords = {
      {Incident::CAUSE_GPU_WAIT, "GPU wait"},
      {Incident::CAUSE_CHILD, "waiting on a child"},
      {Incident::CAUSE_LOCK_FILE, "lock file"},
      {Incident::CAUSE_UNINTERRUPTIBLE, "uninterruptible sleep"},
      {Incident::CAUSE_IO, "input or output"}};
  const auto words = kWords.find(cause);
  return words == kWords.end() ? Name(cause) : words->second;
}

std::string Subject(const Incident& incident) {
  if (!incident.test().empty()) {
    return fmt::format("in {} ({})", incident.test(), Name(incident.phase()));
  }
  if (incident.signature() == kBrokenGpuSignature && incident.devices_size() == 1) {
    return fmt::format("on GPU {}", incident.devices(0));
  }
  if (incident.phase() == pb::PHASE_STARTUP) return "at start-up";
  if (incident.phase() == pb::PHASE_CALL && incident.after_test().empty()) return "in the command";
  // A log that falls silent or is cut off does not show whether a test was running.
  const bool unseen = incident.silent_s() > 0 || incident.kind() == Incident::KIND_INFRA;
  if (incident.phase() == pb::PHASE_CALL && unseen) {
    return "after " + incident.after_test();
  }
  const char* when = incident.phase() == pb::PHASE_EXIT ? "at exit" : "outside any test";
  if (incident.after_test().empty()) return when;
  return fmt::format("{}, after {}", when, incident.after_test());
}

// A bar down the side marks text as the test's own, for people and for programs that read logs.
std::string Quote(std::string_view text, std::size_t brief_lines, const Style& style) {
  const std::string printable = Printable(text);
  const std::vector<std::string_view> lines = Lines(printable);
  const std::size_t cut = style.brief ? lines.size() - std::min(lines.size(), brief_lines) : 0;
  std::string quoted = cut > 0 ? fmt::format("  | ... {}\n", Plural(cut, "earlier line")) : "";
  for (const std::string_view line : std::views::drop(lines, static_cast<std::ptrdiff_t>(cut))) {
    quoted += fmt::format("  |{}{}\n", line.empty() ? "" : " ",
                          style.brief ? Ellipsize(line, kBriefLineWidth) : std::string(line));
  }
  return quoted;
}

// faulthandler's report would crowd out the process's last words, and says less than the stacks.
std::string_view BeforeFaulthandler(std::string_view output) {
  const std::size_t at = output.rfind("Fatal Python error: ");
  const bool found = output.find("(most recent call first)", at) != std::string_view::npos;
  return found ? output.substr(0, at) : output;
}

std::string FormatOutput(std::string_view output, const Style& style) {
  return Trim(output).empty() ? "" : "  Output:\n" + Quote(output, kBriefOutputLines, style);
}

std::string FormatChain(const Incident& incident) {
  std::string text;
  for (const Incident::Link& link : incident.chain()) {
    const std::string thread =
        link.tid() == link.pid() ? "" : fmt::format("thread {} of ", link.tid());
    text += fmt::format("  {}{}process {} {}\n", text.empty() ? "   " : "-> ", thread, link.pid(),
                        OneLine(link.doing()));
  }
  return text;
}

}  // namespace

std::string DescribeCover(const pb::Cover& cover) {
  return OneLine(fmt::format("{} ({} by entry {}{}{})", cover.reason(), Name(cover.how()),
                             cover.entry(), cover.link().empty() ? "" : ", ", cover.link()));
}

std::string Headline(const Incident& incident, const Style& style) {
  std::string kind = Uppercase(Name(incident.kind()));
  std::ranges::replace(kind, '_', ' ');
  const bool has_cause =
      incident.cause() != Incident::CAUSE_UNSPECIFIED && incident.kind() != Incident::KIND_INFRA;
  std::string why = has_cause ? ": " + CauseWords(incident.cause()) : "";
  if (!incident.kernel().empty()) {
    why += fmt::format("{} kernel {}", has_cause ? ',' : ':',
                       Ellipsize(OneLine(incident.kernel()), kHeadlineKernelWidth));
  }
  if (!incident.likely_test().empty()) {
    why += fmt::format(" (a guess: in {})", OneLine(incident.likely_test()));
  }
  if (incident.has_cover()) why += " (quarantined)";
  return fmt::format("{} {}{}", style.Red(kind), style.Bold(OneLine(Subject(incident))), why);
}

std::string FormatIncident(const Incident& incident, const Style& style) {
  std::string text =
      fmt::format("{}\n  {}\n", Headline(incident, style), OneLine(incident.reason()));
  for (const std::string& line : incident.evidence()) text += fmt::format("  {}\n", OneLine(line));
  if (incident.chain_size() > 1) text += "  The chain of waits:\n" + FormatChain(incident);

  std::vector<std::uint32_t> first = {incident.tid()};
  for (const Incident::Link& link : std::views::reverse(incident.chain())) {
    if (link.tid() != incident.tid()) first.push_back(link.tid());
  }
  const std::string stacks = FormatSnapshot(incident.snapshot(), first, style);
  if (!stacks.empty()) text += "\n" + stacks;
  const bool has_fault = incident.kind() == Incident::KIND_CRASH && incident.tid() != 0;
  const std::string output = FormatOutput(
      style.brief && has_fault ? BeforeFaulthandler(incident.output()) : incident.output(), style);
  if (!output.empty()) text += "\n" + output;
  text += fmt::format("\n  Signature:     {}\n", OneLine(incident.signature()));
  if (!incident.family().empty()) {
    text += fmt::format("  Family:        {}\n", OneLine(incident.family()));
  }
  if (incident.has_cover()) {
    text += fmt::format("  Quarantined:   {}\n", DescribeCover(incident.cover()));
  }
  if (!incident.command().empty()) {
    text += fmt::format("  Run it again:  {}\n", OneLine(incident.command()));
  }
  return text;
}

std::string FormatFailure(const pb::Attempt& attempt, const Style& style) {
  const std::string& details = attempt.details().empty() ? attempt.message() : attempt.details();
  return Quote(Trim(details), kBriefTracebackLines, style) + FormatOutput(attempt.output(), style);
}

}  // namespace torchdog
