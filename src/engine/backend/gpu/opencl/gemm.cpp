#include "backend/gpu/opencl/gemm.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace mx::gpu::opencl {
namespace {

CLBlastTranspose transposition(bool is_transposed) {
  return is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

size_t size(int64_t value) { return static_cast<size_t>(value); }
cl_mem memory(Address address) { return static_cast<cl_mem>(address.buffer); }

bool takes_temp_buffer(const Gemm& gemm) {
  return gemm.batch == 1 && gemm.dtype == DType::kFloat32;
}

/// Past its reach, CLBlast would use the wrong memory without a word.
void require_reach(size_t end_bytes) {
  if (end_bytes <= Products::kReachableBytes) return;
  fail(ErrorKind::kUnsupported,
       "With OpenCL, a matrix product cannot reach beyond the first 8 GiB of an array. Use a "
       "smaller array or batch.");
}

/// From an operand's first element to just past its last. It is stored as [rows, columns], or as
/// their transpose.
size_t span_bytes(const Gemm& gemm, Gemm::Strides strides, int64_t rows, int64_t columns,
                  bool is_transposed) {
  if (is_transposed) std::swap(rows, columns);
  return size_of(gemm.dtype) *
         size((gemm.batch - 1) * strides.matrix + (rows - 1) * strides.row + columns);
}

}  // namespace

class Products::Product final : public Kernel {
 public:
  Product(Products& owner, const Gemm& gemm) : owner_(owner), gemm_(gemm) {}

  void run(const KernelArgs& args) override {
    const Gemm& g = gemm_;
    const Address a = args.inputs[0];
    const Address b = args.inputs[1];
    const Address c = args.outputs[0];
    require_reach(std::max({a.offset + span_bytes(g, g.a, g.m, g.k, g.transpose_a),
                            b.offset + span_bytes(g, g.b, g.k, g.n, g.transpose_b),
                            c.offset + span_bytes(g, g.c, g.m, g.n, false)}));
    const CLBlastTranspose ta = transposition(g.transpose_a);
    const CLBlastTranspose tb = transposition(g.transpose_b);
    const float beta = g.accumulates ? 1.0f : 0.0f;
    const auto start = [&](Address address) { return address.offset / size_of(g.dtype); };
    const auto run_batch = [&](auto routine) {
      return routine(CLBlastLayoutRowMajor, ta, tb, size(g.m), size(g.n), size(g.k), 1.0f,
                     memory(a), start(a), size(g.a.row), size(g.a.matrix), memory(b), start(b),
                     size(g.b.row), size(g.b.matrix), beta, memory(c), start(c), size(g.c.row),
                     size(g.c.matrix), size(g.batch), &owner_.queue_, nullptr);
    };
    CLBlastStatusCode status = CLBlastSuccess;
    if (takes_temp_buffer(g)) {
      status = api().CLBlastSgemmWithTempBuffer(
          CLBlastLayoutRowMajor, ta, tb, size(g.m), size(g.n), size(g.k), 1.0f, memory(a), start(a),
          size(g.a.row), memory(b), start(b), size(g.b.row), beta, memory(c), start(c),
          size(g.c.row), &owner_.queue_, nullptr, static_cast<cl_mem>(owner_.padded_));
    } else {
      status = g.dtype == DType::kFloat64 ? run_batch(api().CLBlastDgemmStridedBatched)
                                          : run_batch(api().CLBlastSgemmStridedBatched);
    }
    check(status, "multiply matrices with CLBlast");
  }

 private:
  Products& owner_;
  Gemm gemm_;
};

std::unique_ptr<Kernel> Products::prepare(const Gemm& gemm) {
  if (takes_temp_buffer(gemm)) {
    // Offsets are not known yet, and any but 0 needs the most room.
    size_t bytes = 0;
    check(api().CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, transposition(gemm.transpose_a),
                                           transposition(gemm.transpose_b), size(gemm.m),
                                           size(gemm.n), size(gemm.k), 1, size(gemm.a.row), 1,
                                           size(gemm.b.row), 1, size(gemm.c.row), &queue_, &bytes),
          "plan a matrix product with CLBlast");
    require_reach(bytes);
    reserve(bytes);
  }
  return std::make_unique<Product>(*this, gemm);
}

void Products::reserve(size_t bytes) {
  if (bytes <= padded_bytes_) return;
  void* larger = runtime_.allocate(bytes);
  if (larger == nullptr) check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "multiply matrices");
  if (padded_ != nullptr) runtime_.release(padded_);
  padded_ = larger;
  padded_bytes_ = bytes;
}

}  // namespace mx::gpu::opencl
