#include "fuzz/mutate.h"

namespace mx::fuzz {

const std::vector<std::string>& dictionary() {
  // clang-format off
  static const std::vector<std::string> words = {
      "0", "1", "2", "3", "5", "33", "-1", "-2", "-3", "-4", "0.5", "1e-30", "1e300", "nan", "inf",
      "65536", "2147483647", "2147483648", "-2147483648", "4294967296", "281474976710656",
      "-281474976710656", "None", "True", "False", "()", "(0,0)", "(1,3)", "(-1,-1)", "(None,-1)",
      "(3,1,2)", "(1,1,1,1,1)", "(2147483647,2147483647)", "(4294967296,4294967296)"};
  // clang-format on
  return words;
}

void mutate(std::string& bytes, const std::array<uint32_t, 4>& bits) {
  if (bytes.empty()) return;
  const size_t at = bits[1] % bytes.size();
  const size_t length = 1 + bits[2] % 8;
  const std::string& word = dictionary()[bits[3] % dictionary().size()];
  const size_t number = bytes.find_first_of("0123456789", at);
  const size_t line = bytes.find('\n', at);
  if (bits[0] % 3 == 0 && number != std::string::npos) {
    bytes.replace(number, bytes.find_first_not_of("0123456789.", number) - number, word);
  } else if (bits[0] % 3 == 1 && line != std::string::npos) {
    bytes.replace(line + 1, bytes.find('\n', line + 1) - (line + 1), word);
  } else if (bits[3] % 4 == 0) {
    bytes.erase(at, length);
  } else if (bits[3] % 4 == 1) {
    bytes.insert(at, bytes.substr(at, length));
  } else {
    bytes[at] = static_cast<char>(bits[2]);
  }
}

}  // namespace mx::fuzz
