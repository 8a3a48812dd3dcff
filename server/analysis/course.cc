#include "server/analysis/course.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

namespace torchdog {
namespace {

using History = std::span<const Observation>;

constexpr double kLuck = 0.01;
// Splitting takes time in the square of the bad runs, so those before the last so many are one.
constexpr std::size_t kMostSplits = 200;

// Of a history. It begins and ends with a bad observation.
struct Spell {
  std::size_t first;
  std::size_t last;
};

// The split that explains the history best, if nothing fails between spells and each has its own
// rate. Each pays for choosing where it starts, so a flake is one long spell and not many short
// ones.
std::vector<Spell> FindSpells(History history) {
  std::vector<std::size_t> bad;
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (history[i].bad) bad.push_back(i);
  }
  const double price = std::log(static_cast<double>(history.size()));
  std::vector<double> best(bad.size() + 1, -std::numeric_limits<double>::infinity());
  std::vector<std::size_t> start(bad.size() + 1, 0);
  best[0] = 0;
  const std::size_t first_split = bad.size() - std::min(bad.size() - 1, kMostSplits);
  for (std::size_t end = first_split; end <= bad.size(); ++end) {
    for (std::size_t begin = 0; begin < end; begin = std::max(begin + 1, first_split)) {
      const std::size_t length = bad[end - 1] - bad[begin] + 1;
      const double score =
          best[begin] - price + LogOddsAtAnyRate({end - begin, length - (end - begin)});
      if (score > best[end]) std::tie(best[end], start[end]) = std::pair(score, begin);
    }
  }
  std::vector<Spell> spells;
  for (std::size_t end = bad.size(); end > 0; end = start[end]) {
    spells.insert(spells.begin(), {bad[start[end]], bad[end - 1]});
  }
  return spells;
}

Tally TallyOf(History history) {
  Tally tally;
  for (const Observation& observation : history) tally.Add(observation.bad);
  return tally;
}

// The first pass of an unbroken row of them that had other versions than `bad`.
template <typename Passes>
const Setting* FirstChanged(Passes passes, const Setting& bad, const Factors& factors) {
  for (const Observation& observation : passes) {
    if (observation.bad) break;
    if (!factors.Differences(observation.setting->factors, bad.factors).empty()) {
      return observation.setting;
    }
  }
  return nullptr;
}

// A lone failure does not end the story of a longer spell, and several lone ones are one flake.
Spell TellingSpell(const std::vector<Spell>& spells, std::size_t observations) {
  const auto is_lone = [](const Spell& spell) { return spell.first == spell.last; };
  if (std::ranges::all_of(spells, is_lone)) return {spells.front().first, spells.back().last};
  if (spells.back().last + 1 == observations) return spells.back();
  return *std::ranges::find_if_not(std::views::reverse(spells), is_lone);
}

// One line has few runs, so what all the lines say of where the problem occurs settles the doubts:
// a short spell before this one may be its start, and its own first failure may be a stray.
Spell WithTrueStart(Spell spell, const std::vector<Spell>& spells, History history,
                    const Factors& factors) {
  using Place = Observation::Place;
  for (const Spell& earlier : std::views::reverse(spells)) {
    if (earlier.first >= spell.first) continue;
    if (earlier.last > earlier.first + 1 || history[earlier.first].place != Place::kInside) break;
    spell.first = earlier.first;
  }
  if (spell.first == spell.last || history[spell.first + 1].bad) return spell;
  const Observation& first = history[spell.first];
  std::size_t next = spell.first + 1;
  while (!history[next].bad) ++next;
  // As when a pull request fails where its nightly passes.
  const auto is_twin = [&](std::size_t other) {
    return other < history.size() && !history[other].bad &&
           factors.Differences(history[other].setting->factors, first.setting->factors).empty();
  };
  const bool is_refuted =
      (is_twin(spell.first - 1) || is_twin(spell.first + 1)) && !is_twin(next - 1);
  const bool is_stray = first.place == Place::kOutside && history[next].place == Place::kInside;
  if (is_stray || (is_refuted && next < spell.last)) spell.first = next;
  return spell;
}

}  // namespace

bool CouldBeLuck(Tally record, std::size_t passes) {
  const double share = static_cast<double>(passes) / static_cast<double>(record.total());
  return share < 1 && std::pow(1 - share, record.bad) >= kLuck;
}

Course TraceCourse(History history, const Factors& factors) {
  const std::vector<Spell> spells = FindSpells(history);
  const Spell spell = WithTrueStart(TellingSpell(spells, history.size()), spells, history, factors);
  const History before = history.first(spell.first);
  const History during = history.subspan(spell.first, spell.last - spell.first + 1);
  const History after = history.subspan(spell.last + 1);

  Course course{.first_bad = during.front().setting,
                .last_bad = history[spells.back().last].setting,
                .first_seen = history[spells.front().first].setting,
                .all = TallyOf(history),
                .spell = TallyOf(during),
                .passes_since = history.size() - spells.back().last - 1};
  const auto recovered =
      static_cast<std::size_t>(std::ranges::count(during, true, &Observation::recovered));
  course.flaky = 4 * (course.spell.good + recovered) >= during.size();

  // A pass with the very same versions says less than the one before it. But the tests' own code
  // has no version, so it may be all that there is.
  course.last_good = FirstChanged(std::views::reverse(before), *course.first_bad, factors);
  if (course.last_good == nullptr && !before.empty()) course.last_good = before.back().setting;
  if (after.empty()) return course;

  course.fixed = FirstChanged(after, *during.back().setting, factors);
  const bool passed_unchanged = course.fixed != after.front().setting;
  if (passed_unchanged && course.spell.bad == 1) course.flaky = true;
  const bool has_nightlies = !course.last_bad->variant->rocm.empty();
  if (course.fixed == nullptr && after.size() > 1 && !has_nightlies)
    course.fixed = after.front().setting;
  if (course.flaky && CouldBeLuck(course.spell + TallyOf(after), after.size()))
    course.fixed = nullptr;
  return course;
}

}  // namespace torchdog
