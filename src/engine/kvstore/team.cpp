#include "kvstore/team.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mx {

Team Team::assemble(const std::vector<Context>& contexts, Placement placement) {
  Team team;
  if (placement.is_distributed && Job::current().size() > 1) team.job = &Job::current();
  if (!team.job && contexts.size() == 1) return team;

  const bool is_able = !placement.sums_on_cpu && can_group(contexts);
  const auto own = static_cast<int64_t>(is_able ? contexts.size() : 0);
  const std::vector<int64_t> counts = team.job ? team.job->gather(own) : std::vector<int64_t>{own};
  if (std::count(counts.begin(), counts.end(), 0) > 0) return team;

  const auto cards_before = [&](auto end) {
    return static_cast<int>(std::accumulate(counts.begin(), end, int64_t{0}));
  };
  const auto broadcast = [&](std::string bytes) {
    return team.job ? team.job->broadcast(std::move(bytes)) : bytes;
  };
  const int rank = team.job ? team.job->rank() : 0;
  team.cards = &group_for(
      contexts, {cards_before(counts.begin() + rank), cards_before(counts.end()), broadcast});
  return team;
}

}  // namespace mx
