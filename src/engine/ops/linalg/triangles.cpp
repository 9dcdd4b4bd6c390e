// The linalg operators that pack a diagonal or a triangle into a vector, and unpack it.

#include <cmath>
#include <cstdlib>
#include <utility>

#include "ops/common.h"
#include "ops/linalg/operands.h"

namespace mx {
namespace {

/// A triangle is copied a row at a time. Matrices this large take 64 GB.
constexpr int64_t kLongestTriangle = int64_t{1} << 17;

struct PartParams {
  int64_t offset = 0;
  bool lower = true;
};

/// Evenly spaced elements of a matrix. A part is a list of these, packed one after another.
struct Run {
  int64_t start;
  int64_t stride;
  int64_t length;
};
using Part = std::vector<Run>;

Part diagonal_part(int64_t side, int64_t offset) {
  return {{offset >= 0 ? offset : -offset * side, side + 1, side - std::abs(offset)}};
}

/// A lower triangle goes by rows, and an upper one by columns.
Part triangle_part(int64_t side, const PartParams& p) {
  const bool is_lower = p.offset == 0 ? p.lower : p.offset < 0;
  const int64_t skipped = std::abs(p.offset);
  if (side - skipped > kLongestTriangle) {
    fail(ErrorKind::kMemory, "A triangle can have at most ", kLongestTriangle, " rows.");
  }
  Part part;
  for (int64_t i = skipped; i < side; ++i) {
    part.push_back({is_lower ? i * side : i, is_lower ? 1 : side, i - skipped + 1});
  }
  return part;
}

int64_t length_of(const Part& part) {
  int64_t length = 0;
  for (const Run& run : part) length += run.length;
  return length;
}

/// From `count` matrices to as many vectors.
Rearrange packing(const Part& part, int64_t count, int64_t side) {
  const int64_t length = length_of(part);
  Rearrange copies;
  int64_t packed = 0;
  for (const Run& run : part) {
    copies.pieces.push_back(
        {{count, run.length}, {0, run.start, {side * side, run.stride}}, {0, packed, {length, 1}}});
    packed += run.length;
  }
  return copies;
}

Tensor pack(Tensor a, const Part& part) {
  const Rearrange copies = packing(part, element_count(stack_shape(a, {})), a.dim(-1));
  return a.builder().emit(copies, {a}, {{stack_shape(a, {length_of(part)}), a.dtype()}})[0];
}

Tensor unpack(Tensor vectors, const Part& part, int64_t side) {
  Shape shape = vectors.shape();
  shape.back() = side;
  shape.push_back(side);
  Rearrange copies = packing(part, vectors.size() / vectors.dim(-1), side);
  for (Rearrange::Piece& piece : copies.pieces) std::swap(piece.from, piece.to);
  return vectors.builder().emit(std::move(copies), {vectors}, {{shape, vectors.dtype()}})[0];
}

int64_t side_around(Tensor a, int64_t offset) {
  const int64_t side = square_side("A", a);
  if (std::abs(offset) >= side) {
    fail(ErrorKind::kArgument, "`offset` is ", offset, ", but a matrix of ", side,
         " rows has diagonals from ", 1 - side, " to ", side - 1, ".");
  }
  return side;
}

/// Of a matrix whose diagonal at `offset` has this length.
int64_t side_for(int64_t length, int64_t offset) {
  const int64_t side = length + std::abs(offset);
  element_count({side, side});
  return side;
}

Tensor extract_diagonal(const PartParams& p, Call& call) {
  return pack(call[0], diagonal_part(side_around(call[0], p.offset), p.offset));
}

Tensor make_diagonal(const PartParams& p, Call& call) {
  const int64_t side = side_for(call[0].dim(-1), p.offset);
  return unpack(call[0], diagonal_part(side, p.offset), side);
}

Tensor extract_triangle(const PartParams& p, Call& call) {
  return pack(call[0], triangle_part(side_around(call[0], p.offset), p));
}

Tensor make_triangle(const PartParams& p, Call& call) {
  const int64_t length = call[0].dim(-1);
  const auto rows = static_cast<int64_t>(std::sqrt(2 * static_cast<double>(length)));
  if (rows * (rows + 1) / 2 != length) {
    fail(ErrorKind::kShape, "`A` has dim ", call[0].shape(), ", but ", length,
         " elements do not fill a triangle, as 1, 3, 6 or 10 do.");
  }
  const int64_t side = side_for(rows, p.offset);
  return unpack(call[0], triangle_part(side, p), side);
}

Tensor sum_log_diagonal(const NoParams& /*p*/, Call& call) {
  const Tensor diagonal = pack(call[0], diagonal_part(square_side("A", call[0]), 0));
  return reshape(sum(apply(Fn::log, diagonal), {-1}), stack_shape(call[0], {}));
}

Declaration<PartParams> with_offset(Declaration<PartParams> op) {
  return op
      .param("offset", &PartParams::offset, any_value(),
             "Which diagonal: 0 is the main one, and in R's view positive ones lie below it.")
      .typing(Typing::kOwn);
}

Declaration<PartParams> with_triangle(Declaration<PartParams> op) {
  return op
      .param("offset", &PartParams::offset, any_value(),
             "The diagonal where the triangle starts. In R's view a positive one gives a lower "
             "triangle, and a negative one an upper.")
      .param("lower", &PartParams::lower, any_value(),
             "With no `offset`, whether it is the engine's lower triangle, which is R's upper one.")
      .typing(Typing::kOwn);
}

}  // namespace

void declare_linalg_triangles(Registry& ops) {
  constexpr const char* kVectors = "A vector, or a stack of them.";

  with_offset(add_linalg<PartParams>(ops, "extractdiag", "A diagonal of each matrix, as a vector."))
      .define(extract_diagonal);

  with_offset(add_linalg<PartParams>(
                  ops, "makediag", "Makes each vector a diagonal of a matrix of zeros.", kVectors))
      .define(make_diagonal);

  with_triangle(add_linalg<PartParams>(ops, "extracttrian",
                                       "A triangle of each matrix, as a vector. R's upper triangle "
                                       "is read by columns, and its lower one by rows."))
      .define(extract_triangle);

  with_triangle(add_linalg<PartParams>(ops, "maketrian",
                                       "Makes each vector a triangle of a matrix of zeros. It "
                                       "undoes `linalg_extracttrian`.",
                                       kVectors))
      .define(make_triangle);

  add_linalg(ops, "sumlogdiag", "The sum of the logarithms of each matrix's diagonal.")
      .define(sum_log_diagonal);
}

}  // namespace mx
