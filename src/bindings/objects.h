#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/handle.h"
#include "bindings/values.h"
#include "graph/node_table.h"
#include "graph/symbol.h"
#include "io/data_iterator.h"
#include "runtime/ndarray.h"

// The engine's objects to and from R.

namespace mx::r {

/// The memory of a vector. A compact sequence such as 1:n allocates here.
const void* data_of(SEXP vector);
/// The values of numbers with a class, which can give their memory another meaning.
SEXP plain(SEXP numbers, std::string_view arg);

bool is_ndarray(SEXP value);
/// The very array behind an MXNDArray, for writing to.
const NDArray& unwrap_ndarray(SEXP value, std::string_view arg);
/// The same for a caller that leaves its contents alone, which a trace need not know of.
const NDArray& peek_ndarray(SEXP value, std::string_view arg);
/// Its contents, for a caller that neither writes to them nor keeps them. They may be a copy, or a
/// part of an iterator's data.
NDArray read_ndarray(SEXP value, std::string_view arg);
/// Its contents, for a caller that may write to them, and then calls keep_written().
NDArray draft_of_ndarray(SEXP value, std::string_view arg);
void keep_written(SEXP value, const NDArray& array);
/// These two leave the contents alone too.
TensorType type_of_ndarray(SEXP value, std::string_view arg);
Context context_of_ndarray(SEXP value, std::string_view arg);
/// An MXNDArray as it is, wherever it lives, or a float32 copy of an R array on `context`.
NDArray as_ndarray(SEXP value, std::string_view arg, Context context = default_context());
/// The same, with the terms of read_ndarray().
NDArray read_as_ndarray(SEXP value, std::string_view arg, Context context);
/// From a list, or NULL. With `allow_null`, a NULL element gives an undefined array.
std::vector<NDArray> as_ndarrays(SEXP list, std::string_view arg, bool allow_null = false,
                                 Context context = default_context());
/// Copies an R array for which is_numeric() holds into an array of the same size. NA becomes NaN.
void write_values(SEXP values, const NDArray& destination);

/// An MXNDArray that shares the memory, or NULL for an undefined array.
SEXP to_r(NDArray array);
SEXP to_r(const std::vector<NDArray>& arrays);
/// For a new array that nothing else shares, and that may therefore be copied.
SEXP result_to_r(NDArray array);
SEXP results_to_r(const std::vector<NDArray>& arrays);
/// For memory that must only be read. The MXNDArray takes a copy when anything asks for more.
SEXP loan_to_r(std::shared_ptr<const NDArray> loan);
SEXP to_r(const std::vector<NDArray>& arrays, const std::vector<std::string>& names);
/// A copy as an R array of doubles or logical values, or as a plain vector if there is one
/// dimension.
SEXP values_to_r(const NDArray& array);

bool is_symbol(SEXP value);
const Symbol& as_symbol(SEXP value, std::string_view arg);
SEXP to_r(Symbol symbol);
/// From a list of dims, named by variable. NULLs are left out.
std::map<std::string, Shape> as_named_shapes(SEXP list, std::string_view arg);

/// A graph as the nested lists that a symbol file's JSON parses to.
NodeTable as_node_table(SEXP document);
/// A graph as columns, which R can turn into JSON without a loop over nodes.
SEXP to_r(const NodeTable& table);

/// A source of batches that C++ can drive without R.
inline const Handle<DataIterator> kIteratorHandle({"MXIteratorHandle"}, "a data iterator");

}  // namespace mx::r
