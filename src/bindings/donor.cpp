#include "bindings/donor.h"

#include <set>
#include <utility>

#include "bindings/objects.h"

namespace mx::r {

void Donor::take_back(const Recording& recording, const std::vector<SEXP>& leaves, size_t begin,
                      size_t end) {
  std::set<const ArrayContents*> in_first;
  for (size_t i = begin; i < end; ++i) in_first.insert(contents_of(leaves.at(i)).get());
  Arrays returned;
  for (const auto& result : std::exchange(results_, {})) {
    if (!result.expired() && in_first.count(result.lock().get()) > 0) returned.push_back(result);
  }
  const Arrays sources = std::exchange(sources_, std::move(returned));
  if (sources_.empty()) return;

  std::set<const ArrayContents*> given;
  for (SEXP leaf : leaves) given.insert(contents_of(leaf).get());
  for (const auto& source : sources) {
    const auto contents = source.lock();
    // One that this call reads is still wanted, as a target network is.
    if (contents && contents->own && given.count(contents.get()) == 0 &&
        !recording.has_captured(contents->own)) {
      *contents = {};
    }
  }
}

SEXP Donor::hand_out(const std::vector<NDArray>& results) {
  // Small ones are not packed, so that a script fares alike on small and large models.
  const Protected arrays(to_r(results));
  for (SEXP array : as_list(arrays, "results")) results_.emplace_back(contents_of(array));
  return arrays;
}

}  // namespace mx::r
