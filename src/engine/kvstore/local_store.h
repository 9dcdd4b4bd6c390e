#pragma once

#include <map>

#include "kvstore/kvstore.h"

namespace mx {

/// A store within one process. A value stays on the device that it was initialised from.
class LocalStore final : public KVStore {
 public:
  void init(Key key, const NDArray& value) override;
  void push(Key key, const std::vector<NDArray>& parts, const Updater& update) override;
  void pull(Key key, const std::vector<NDArray>& destinations) override;

 private:
  /// The key's value, having checked that the arrays have its shape.
  const NDArray& value_for(Key key, const std::vector<NDArray>& arrays) const;

  std::map<Key, NDArray> values_;
};

}  // namespace mx
