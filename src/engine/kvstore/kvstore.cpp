#include "kvstore/kvstore.h"

#include <utility>

#include "base/error.h"
#include "kvstore/local_store.h"

namespace mx {

Placement placement_of(const std::string& type) {
  const std::pair<const char*, Placement> placements[] = {
      {"local", {true, true}},
      {"device", {false, true}},
      {"local_update_cpu", {true, true}},
      {"local_allreduce_cpu", {true, false}},
      {"local_allreduce_device", {false, false}},
      {"nccl", {false, false}},
      {"dist_sync", {true, true, true}},
      {"dist_device_sync", {false, false, true}}};
  std::vector<std::string> types;
  for (const auto& [name, placement] : placements) {
    if (type == name) return placement;
    types.emplace_back(name);
  }
  if (type == "dist_async") {
    fail(ErrorKind::kUnsupported, "The key-value store \"", type,
         "\" is not supported. Use \"dist_sync\", whose ranks step together.");
  }
  fail(ErrorKind::kArgument, "The type of a key-value store must be one of ", quoted_list(types),
       ", not \"", type, "\".", suggest(type, types));
}

std::shared_ptr<KVStore> make_kvstore(const std::string& type) {
  return std::make_shared<LocalStore>(placement_of(type).is_distributed ? &Job::current()
                                                                        : nullptr);
}

}  // namespace mx
