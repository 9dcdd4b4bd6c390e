#include "backend/gpu/groups.h"

#include <map>
#include <set>
#include <utility>

#include "backend/gpu/device.h"
#include "backend/gpu/selection.h"

namespace mx::gpu {
namespace {

Runtime& runtime_of(int card) { return static_cast<GpuDevice&>(device(card)).active(); }

}  // namespace

bool can_group(const std::vector<int>& cards) {
  return std::set<int>(cards.begin(), cards.end()).size() == cards.size() &&
         runtime_of(cards.front()).can_group();
}

DeviceGroup& group_for(const std::vector<int>& cards, const DeviceGroup::Membership& membership) {
  using Key = std::pair<std::vector<int>, int>;
  // Never destroyed: at exit the driver may be gone.
  static auto& groups = *new std::map<Key, std::unique_ptr<DeviceGroup>>;
  std::unique_ptr<DeviceGroup>& group = groups[{cards, membership.size}];
  if (!group) {
    std::vector<Runtime*> runtimes;
    runtimes.reserve(cards.size());
    for (const int card : cards) runtimes.push_back(&runtime_of(card));
    group = runtimes.front()->group(runtimes, membership);
  }
  return *group;
}

}  // namespace mx::gpu
