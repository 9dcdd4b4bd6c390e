#include "io/row_lender.h"

namespace mx {

RowLender::~RowLender() {
  try {
    for (const auto& [first, entry] : loans_) {
      if (const auto loan = entry.lock()) *loan = loan->copy_to(loan->context());
    }
  } catch (...) {
    // Without memory for copies, the other loans stay right, and keep the source.
    return;
  }
}

std::shared_ptr<const NDArray> RowLender::lend(int64_t first) {
  std::weak_ptr<NDArray>& entry = loans_[first];
  std::shared_ptr<NDArray> loan = entry.lock();
  if (!loan) entry = loan = std::make_shared<NDArray>(source_.rows(first, first + batch_size_));
  return loan;
}

}  // namespace mx
