#include "bindings/name_matching.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/error.h"

namespace mx::r {

std::vector<size_t> places_by_name(const std::vector<std::string>& given,
                                   const std::vector<std::string>& expected, std::string_view arg) {
  std::vector<size_t> places(given.size());
  std::iota(places.begin(), places.end(), 0);
  const auto is_in_place = [&](size_t i) { return given[i].empty() || given[i] == expected.at(i); };
  if (std::all_of(places.begin(), places.end(), is_in_place)) return places;

  std::unordered_map<std::string_view, size_t> place_of;
  for (size_t i = 0; i < expected.size(); ++i) place_of.emplace(expected[i], i);
  std::vector<bool> is_taken(expected.size());
  std::string foreign;
  std::string misplaced;
  for (size_t i = 0; i < given.size(); ++i) {
    const auto found = place_of.find(given[i]);
    if (found == place_of.end()) {
      if (foreign.empty()) foreign = given[i];
      continue;
    }
    if (is_taken[found->second]) reject_repeated_name(given[i], arg);
    is_taken[found->second] = true;
    places[i] = found->second;
    if (misplaced.empty() && places[i] != i) misplaced = given[i];
  }
  if (misplaced.empty()) return places;
  if (!foreign.empty()) {
    fail(ErrorKind::kArgument, "`", arg, "` cannot be matched by name, since the symbol has no \"",
         foreign, "\", or by position, since \"", misplaced, "\" is out of place. The symbol has ",
         quoted_list(expected), ".", suggest(foreign, expected));
  }
  size_t next = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].empty()) continue;
    while (is_taken[next]) ++next;
    places[i] = next++;
  }
  return places;
}

void reject_repeated_name(const std::string& name, std::string_view arg) {
  fail(ErrorKind::kArgument, "\"", name, "\" is given twice in `", arg, "`.");
}

}  // namespace mx::r
