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
      {"nccl", {false, false}}};
  std::vector<std::string> types;
  for (const auto& [name, placement] : placements) {
    if (type == name) return placement;
    types.emplace_back(name);
  }
  if (type.rfind("dist_", 0) == 0) {
    fail(ErrorKind::kUnsupported, "The key-value store \"", type,
         "\" is not supported. Use \"local\", which works within one process.");
  }
  fail(ErrorKind::kArgument, "The type of a key-value store must be one of ", quoted_list(types),
       ", not \"", type, "\".", suggest(type, types));
}

std::shared_ptr<KVStore> make_kvstore(const std::string& type) {
  placement_of(type);
  return std::make_shared<LocalStore>();
}

}  // namespace mx
