#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mx::r {

/// For each of the names of an R vector, its place among `expected`, which is at least as long.
///
/// If all the names that it has are expected ones, they decide, and unnamed elements take the
/// places that are left. Names that mean nothing here leave the order as it is. Throws for an
/// expected name that is given twice, or is out of place among such names.
std::vector<size_t> places_by_name(const std::vector<std::string>& given,
                                   const std::vector<std::string>& expected, std::string_view arg);

[[noreturn]] void reject_repeated_name(const std::string& name, std::string_view arg);

}  // namespace mx::r
