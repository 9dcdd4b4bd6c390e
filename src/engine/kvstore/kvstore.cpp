#include "kvstore/kvstore.h"

#include <algorithm>

#include "base/error.h"
#include "kvstore/local_store.h"

namespace mx {

std::shared_ptr<KVStore> make_kvstore(const std::string& type) {
  const std::vector<std::string> local = {"local", "device", "local_update_cpu",
                                          "local_allreduce_cpu", "local_allreduce_device"};
  if (std::find(local.begin(), local.end(), type) != local.end()) {
    return std::make_shared<LocalStore>();
  }
  if (type == "nccl" || type.rfind("dist_", 0) == 0) {
    fail(ErrorKind::kUnsupported, "The key-value store \"", type,
         "\" is not supported. Use \"local\", which works within one process.");
  }
  fail(ErrorKind::kArgument, "The type of a key-value store must be one of ", quoted_list(local),
       ", not \"", type, "\".", suggest(type, local));
}

}  // namespace mx
