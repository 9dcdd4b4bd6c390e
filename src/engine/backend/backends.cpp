#include "backend/backends.h"

#include "backend/cpu/device.h"
#include "backend/gpu/groups.h"
#include "runtime/device.h"

namespace mx {
namespace {

std::vector<int> cards_among(const std::vector<Context>& contexts) {
  std::vector<int> cards;
  for (const Context context : contexts) {
    if (context.type == DeviceType::kGpu) cards.push_back(context.id);
  }
  return cards;
}

}  // namespace

Device& device_for(Context context) {
  return context.type == DeviceType::kCpu ? cpu::device() : gpu::device(context.id);
}

bool can_group(const std::vector<Context>& contexts) {
  const std::vector<int> cards = cards_among(contexts);
  return cards.size() == contexts.size() && gpu::can_group(cards);
}

DeviceGroup& group_for(const std::vector<Context>& contexts,
                       const DeviceGroup::Membership& membership) {
  return gpu::group_for(cards_among(contexts), membership);
}

}  // namespace mx
