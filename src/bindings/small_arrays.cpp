#include "bindings/small_arrays.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

// The bytes are `list(dim, type, elements)` in R's serialisation format 2, which section 1.8 of
// "R Internals" describes. Calling serialize() would take longer than a small operator does.

namespace mx::r {
namespace {

constexpr size_t kSmallBytes = 4096;

constexpr std::string_view kFormat = "X\n";
/// R 2.3.0, the oldest that reads the format.
constexpr size_t kReader = 0x020300;
constexpr size_t kAsciiCharacters = CHARSXP | 1 << 18;
constexpr size_t kWord = 4;
/// Before the rank, between the extents and the length of the type's name, and after that name.
constexpr size_t kWordsBeforeRank = 6;
constexpr size_t kWordsBeforeName = 3;
constexpr size_t kWordsAfterName = 2;

Rbyte* put_words(Rbyte* at, std::initializer_list<size_t> words) {
  for (const size_t word : words) {
    for (int shift = 24; shift >= 0; shift -= 8) *at++ = static_cast<Rbyte>(word >> shift);
  }
  return at;
}

size_t take_word(const Rbyte*& at) {
  size_t word = 0;
  for (size_t i = 0; i < kWord; ++i) word = word << 8 | *at++;
  return word;
}

}  // namespace

bool is_small(const NDArray& array) {
  return !array.shape().empty() && array.size() > 0 && array.bytes() <= kSmallBytes;
}

SEXP pack_small(const NDArray& array) {
  const Shape& shape = array.shape();
  const std::string& name = name_of(array.dtype());
  const size_t words = kWordsBeforeRank + 1 + shape.size() + kWordsBeforeName + 1 + kWordsAfterName;
  const size_t length = kFormat.size() + words * kWord + name.size() + array.bytes();
  SEXP packed = Rf_allocVector(RAWSXP, static_cast<R_xlen_t>(length));
  Rbyte* at = std::copy(kFormat.begin(), kFormat.end(), RAW(packed));
  at = put_words(at, {2, kReader, kReader, VECSXP, 3, INTSXP, shape.size()});
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    at = put_words(at, {static_cast<size_t>(*extent)});
  }
  at = put_words(at, {STRSXP, 1, kAsciiCharacters, name.size()});
  at = put_words(std::copy(name.begin(), name.end(), at), {RAWSXP, array.bytes()});
  array.device().download(at, array.address_to_read(), array.bytes());
  return packed;
}

TensorType type_of_small(SEXP packed) {
  const Rbyte* at = RAW(packed) + kFormat.size() + kWordsBeforeRank * kWord;
  Shape shape(take_word(at));
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    *extent = static_cast<int64_t>(take_word(at));
  }
  at += kWordsBeforeName * kWord;
  const size_t length = take_word(at);
  const std::vector<std::string>& names = dtype_names();
  const auto name = std::find(names.begin(), names.end(),
                              std::string_view(reinterpret_cast<const char*>(at), length));
  return {std::move(shape), static_cast<DType>(name - names.begin())};
}

NDArray unpack_small(SEXP packed) {
  TensorType type = type_of_small(packed);
  // The allocation may collect, and the caller's handle keeps the bytes through that.
  NDArray array = NDArray::empty(std::move(type.shape), {}, type.dtype);
  const size_t bytes = array.bytes();
  array.device().upload(array.address(), RAW(packed) + XLENGTH(packed) - bytes, bytes);
  return array;
}

}  // namespace mx::r
