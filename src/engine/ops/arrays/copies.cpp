// Operators that give an input back as it is.

#include "ops/registry.h"

namespace mx {
namespace {

struct StorageParams {
  std::string storage;
};

Tensor keep_dense(const StorageParams& p, Call& call) {
  if (p.storage != "default") {
    fail(ErrorKind::kUnsupported, "`stype` is \"", p.storage,
         "\", but sparse storage is left out of this package.");
  }
  return call[0];
}

Tensor first_input(const NoParams&, Call& call) { return call[0]; }

}  // namespace

void declare_copies(Registry& ops) {
  ops.add("_copy", "Copies an array.")
      .alias("identity")
      .same_shapes()
      .typing(Typing::kOwn)
      .define(first_input);

  ops.add("_copyto", "Copies an array into `out`.")
      .same_shapes()
      .typing(Typing::kOwn)
      .define(first_input);

  ops.add("_identity_with_attr_like_rhs", "Copies an array, whose dim is that of another.")
      .inputs({{"lhs", "The array to copy."}, {"rhs", "An array of the same dim."}})
      .same_shapes()
      .typing(Typing::kOwn)
      .define(first_input);

  ops.add<StorageParams>("cast_storage",
                         "Copies an array. All arrays here are dense, so the sparse kinds of "
                         "storage are refused.")
      .param("stype", &StorageParams::storage, one_of({"default", "csr", "row_sparse"}).required(),
             "The kind of storage.")
      .same_shapes()
      .typing(Typing::kOwn)
      .define(keep_dense);
}

}  // namespace mx
