#include "kvstore/communicators.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace mx {

Communicators Communicators::assemble(const std::vector<Context>& contexts, Placement placement) {
  Communicators peers;
  if (placement.is_distributed && Job::current().size() > 1) peers.job = &Job::current();
  if (!peers.job && contexts.size() == 1) return peers;

  const bool is_able = !placement.sums_on_cpu && can_group(contexts);
  const auto own = static_cast<int64_t>(is_able ? contexts.size() : 0);
  const std::vector<int64_t> counts =
      peers.job ? peers.job->gather(own) : std::vector<int64_t>{own};
  if (std::count(counts.begin(), counts.end(), 0) > 0) return peers;

  const auto cards_before = [&](auto end) {
    return static_cast<int>(std::accumulate(counts.begin(), end, int64_t{0}));
  };
  const auto broadcast = [&](std::string bytes) {
    return peers.job ? peers.job->broadcast(std::move(bytes)) : bytes;
  };
  const int rank = peers.job ? peers.job->rank() : 0;
  peers.cards = &group_for(
      contexts, {cards_before(counts.begin() + rank), cards_before(counts.end()), broadcast});
  return peers;
}

}  // namespace mx
