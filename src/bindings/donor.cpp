#include "bindings/donor.h"

#include <algorithm>
#include <utility>

#include "bindings/objects.h"

namespace mx::r {
namespace {

/// The arrays among some leaves.
class ArraySet {
 public:
  ArraySet(const std::vector<SEXP>& leaves, size_t begin, size_t end) : members_(end - begin) {
    for (size_t i = begin; i < end; ++i) members_[i - begin] = contents_of(leaves.at(i));
    std::sort(members_.begin(), members_.end());
  }

  bool has(const std::shared_ptr<ArrayContents>& array) const {
    return array && std::binary_search(members_.begin(), members_.end(), array);
  }

 private:
  std::vector<std::shared_ptr<ArrayContents>> members_;
};

}  // namespace

void Donor::take_back(const Recording& recording, const std::vector<SEXP>& leaves, size_t begin,
                      size_t end) {
  const ArraySet first(leaves, begin, end);
  Arrays returned = std::exchange(results_, {});
  const auto stayed_away = [&](const auto& result) { return !first.has(result.lock()); };
  returned.erase(std::remove_if(returned.begin(), returned.end(), stayed_away), returned.end());
  const Arrays sources = std::exchange(sources_, std::move(returned));
  if (sources_.empty()) return;

  const ArraySet given(leaves, 0, leaves.size());
  for (const auto& source : sources) {
    const auto contents = source.lock();
    // One that this call reads is still wanted, as a target network is.
    if (contents && !given.has(contents) && !recording.has_read(contents->own)) *contents = {};
  }
}

SEXP Donor::hand_out(std::vector<NDArray> results) {
  results_.reserve(results.size());
  return make_list(results.size(), [&](size_t i) {
    // Small ones are not packed, so that a script fares alike on small and large models.
    SEXP array = to_r(std::move(results[i]));
    results_.emplace_back(contents_of(array));
    return array;
  });
}

}  // namespace mx::r
