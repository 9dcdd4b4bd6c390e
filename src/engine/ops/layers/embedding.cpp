// Operators that look values up by position.

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct EmbeddingParams {
  int64_t entries = 0;
  int64_t width = 0;
  DType dtype = DType::kFloat32;
};

void embedding_shapes(const EmbeddingParams& p, ShapeQuery& query) {
  query.require(1, {p.entries, p.width},
                text("`output_dim` is ", p.width, " and `input_dim` is ", p.entries));
}

Tensor embedding(const EmbeddingParams& p, Call& call) {
  warn_if_outside(call[0], 0, p.entries);
  const Tensor vectors = take(call[1], call[0], 0);
  // MXNet's default must not round weights of another type.
  return p.dtype == DType::kFloat32 ? vectors : cast(vectors, p.dtype);
}

}  // namespace

void declare_embedding(Registry& ops) {
  using P = EmbeddingParams;
  ops.add<P>("Embedding",
             "Looks up a learnt vector for each index. Index `i` gives `weight[, i + 1]`, so the "
             "result has dim `c(output_dim, dim(data))`. An index out of range is clipped, with a "
             "warning.")
      .inputs({index_input("data", "Indices from 0 to `input_dim - 1`."),
               {"weight", "A matrix of dim `c(output_dim, input_dim)`."}})
      .param("input_dim", &P::entries, count_from(1).required(),
             "The number of different indices, such as the size of a vocabulary.")
      .param("output_dim", &P::width, count_from(1).required(), "The length of each vector.")
      .param("dtype", &P::dtype, one_of(dtype_names()),
             "The type of the result. The default keeps that of `weight`.")
      .ignored_param("sparse_grad", ParamKind::kBool)
      .shapes(embedding_shapes)
      .typing(Typing::kOwn)
      .define(embedding);
}

}  // namespace mx
