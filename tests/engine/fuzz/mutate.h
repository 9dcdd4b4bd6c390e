#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace mx::fuzz {

/// Words that random bytes would take long to spell: mostly numbers at the edges of their types.
const std::vector<std::string>& dictionary();

/// Makes one change, chosen by `bits`: a number or a line becomes a word of the dictionary, a
/// stretch is removed or doubled, or a byte changes.
void mutate(std::string& bytes, const std::array<uint32_t, 4>& bits);

}  // namespace mx::fuzz
