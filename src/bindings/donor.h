#pragma once

#include <memory>
#include <vector>

#include "bindings/array_contents.h"
#include "bindings/recording.h"

namespace mx::r {

/// Frees the old weights of a loop such as `p <- step(p)`, for mx.compile(donate = TRUE). R would
/// take hundreds of steps to collect them, and each step would write to memory that no cache holds.
///
/// Arguments are freed only when their results come back. Freeing them as the call ends would lose
/// both to an interrupt that came before the assignment.
class Donor {
 public:
  /// Before a run on `leaves`, of which those from `begin` up to `end` are the first argument.
  void take_back(const Recording& recording, const std::vector<SEXP>& leaves, size_t begin,
                 size_t end);
  /// After it. Gives a list of MXNDArrays.
  SEXP hand_out(std::vector<NDArray> results);

 private:
  using Arrays = std::vector<std::weak_ptr<ArrayContents>>;

  Arrays results_;
  /// The earlier results that they were computed from.
  Arrays sources_;
};

inline const Handle<Donor> kDonor({"MXDonorHandle"}, "a compiled function");

}  // namespace mx::r
